package pace

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"loam/internal/base/notice"
)

const (
	objects = 1500
	latency = 200 * time.Millisecond
)

func TestMain(m *testing.M) {
	notice.Output = io.Discard
	m.Run()
}

// atBase is how long some reads take at the base limit.
func atBase(c *cloud, reads int) time.Duration { return c.latency * time.Duration(reads) / Base }

// wantAllRead checks that every call succeeded, with at most 5% more calls.
func wantAllRead(t *testing.T, r *run, c *cloud, calls int) {
	t.Helper()
	if r.outcomes[Good] != calls || c.calls > calls*105/100 {
		t.Errorf("%d calls had the outcomes %v, and the cloud got %d", calls, r.outcomes, c.calls)
	}
}

// readAll reads from a cloud, and returns how many times as fast as at the base limit that was.
func readAll(t *testing.T, c *cloud) (r *run, speed float64) {
	r = newRun()
	l := r.read(t.Context(), "p", c, objects)
	speed = float64(atBase(c, objects)) / float64(r.wait())
	t.Logf("%.1f times as fast, with %d calls: %+v", speed, c.calls, l.Stats())
	return r, speed
}

// forSeeds runs a test with a fake clock, for each of some seeds.
func forSeeds(t *testing.T, test func(t *testing.T, between func(low, high int) int)) {
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			synctest.Test(t, func(t *testing.T) { test(t, func(low, high int) int { return low + random.IntN(high-low+1) }) })
		})
	}
}

const seeds = 12

func someCloud(between func(low, high int) int) *cloud {
	return &cloud{latency: time.Duration(between(60, 900)) * time.Millisecond, jitter: float64(between(0, 30)) / 100}
}

func TestReadsSpeedUpWhileTheCloudKeepsUp(t *testing.T) {
	forSeeds(t, func(t *testing.T, between func(int, int) int) {
		c := someCloud(between)
		r, speed := readAll(t, c)
		if r.outcomes[Good] != objects || c.calls != objects || speed < 5 {
			t.Errorf("%.1f times as fast, with %d calls and the outcomes %v", speed, c.calls, r.outcomes)
		}
	})
}

func TestReadsFallBackWhenTheCloudQueues(t *testing.T) {
	forSeeds(t, func(t *testing.T, between func(int, int) int) {
		c := someCloud(between)
		c.servers, c.jitter = between(2, 30), 0
		r, speed := readAll(t, c)
		wantAllRead(t, r, c, objects)
		if best := float64(c.servers) / Base; speed < 0.8*best || c.peak > 4*max(c.servers, Base) {
			t.Errorf("%d servers had up to %d calls, and were %.1f times as fast", c.servers, c.peak, speed)
		}
	})
}

func TestRefusedReadsAreRepeatedAndTheLimitStaysBelow(t *testing.T) {
	forSeeds(t, func(t *testing.T, between func(int, int) int) {
		c := someCloud(between)
		c.most, c.refusalTakes = between(Base, 60), c.latency*time.Duration(between(0, 10))/10
		c.refusal = []Outcome{Failed, Failed, Gone, Warned}[between(0, 3)]
		r, speed := readAll(t, c)
		wantAllRead(t, r, c, objects)
		if speed < 0.75 {
			t.Errorf("%.1f times as fast", speed)
		}
	})
}

func TestReadsSettleCloseToWhatTheCloudTakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cloud{latency: latency, most: 24}
		r, speed := readAll(t, c)
		wantAllRead(t, r, c, objects)
		if speed < 2 {
			t.Errorf("%.1f times as fast", speed)
		}
	})
}

// punishing gives a cloud a bucket that a plan at the base limit never empties.
func punishing(c *cloud, between func(int, int) int) *cloud {
	perSecond := float64(Base*time.Second) / float64(c.latency) * float64(between(110, 400)) / 100
	c.bucket, c.penalty = rate.NewLimiter(rate.Limit(perSecond), between(2*Base, 400)), time.Duration(between(0, 60))*time.Second
	c.refusalTakes = c.latency * time.Duration(between(0, 10)) / 100
	return c
}

func TestAPenaltyIsWaitedOut(t *testing.T) {
	forSeeds(t, func(t *testing.T, between func(int, int) int) {
		c := punishing(someCloud(between), between)
		c.refusal = []Outcome{Failed, Failed, Gone}[between(0, 2)]
		r, _ := readAll(t, c)
		wantAllRead(t, r, c, objects)
	})
}

func TestAPenaltyFailsNoOtherCallThatItHits(t *testing.T) {
	forSeeds(t, func(t *testing.T, between func(int, int) int) {
		const dataSources = 60
		c, r := punishing(someCloud(between), between), newRun()
		first := r.read(t.Context(), "p", c, objects/3)
		r.read(t.Context(), "p", c, objects/3)
		r.read(t.Context(), "p", c, objects/3)
		for _, l := range []*Lane{first, r.lane("another provider")} {
			r.group.Go(func() {
				for range dataSources / 2 {
					r.call(t.Context(), l, c, 0, false)
				}
			})
		}
		r.wait()
		wantAllRead(t, r, c, objects+dataSources)
	})
}

func TestABucketThatIsSlowerThanTheBaseLimitStillSuffices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// At the base limit, the plan ends just before the bucket is empty.
		c := &cloud{latency: latency, bucket: rate.NewLimiter(20, 950)}
		r, _ := readAll(t, c)
		wantAllRead(t, r, c, objects)
	})
}

func TestConfigurationsThatShareAnAllowanceFindItTogether(t *testing.T) {
	forSeeds(t, func(t *testing.T, between func(int, int) int) {
		c, r := someCloud(between), newRun()
		c.most = between(Base, 60)
		lanes := []int{2, 5, 30}[between(0, 2)]
		for range lanes {
			r.read(t.Context(), "p", c, objects/lanes)
		}
		r.wait()
		wantAllRead(t, r, c, objects)
	})
}

func TestTrueFailuresCountSoonAndCostLittle(t *testing.T) {
	for _, outcome := range []Outcome{Failed, Gone, Warned} {
		for _, every := range []int{1, 3, 50, 700} {
			synctest.Test(t, func(t *testing.T) {
				c := &cloud{latency: latency, truth: func(object int) Outcome {
					if object%every == every-1 {
						return outcome
					}
					return Good
				}}
				r, speed := readAll(t, c)
				if r.outcomes[outcome] != objects/every || c.calls > objects*105/100 || speed < 0.6 {
					t.Errorf("with %d for every %d: the outcomes are %v, after %d calls, %.1f times as fast", outcome, every, r.outcomes, c.calls, speed)
				}
			})
		}
	}
}

func TestACloudThatNeverRecoversFailsThePlanInTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, r := &cloud{latency: latency, bucket: rate.NewLimiter(0, 300), penalty: time.Hour}, newRun()
		r.read(t.Context(), "p", c, objects)
		if took := r.wait(); r.outcomes[Failed] != objects-300 || took > 3*time.Minute {
			t.Errorf("the outcomes are %v after %s", r.outcomes, took)
		}
	})
}

func TestAnInterruptEndsTheWaitForACloud(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		c, r := &cloud{latency: latency, bucket: rate.NewLimiter(0, 300), penalty: time.Hour}, newRun()
		r.read(ctx, "p", c, objects)
		if took := r.wait(); r.outcomes[Failed] > 0 || took > 11*time.Second {
			t.Errorf("the outcomes are %v after %s", r.outcomes, took)
		}
	})
}

func TestASlowCloudDoesNotHoldUpAnother(t *testing.T) {
	for _, provider := range []string{"p", "another"} {
		synctest.Test(t, func(t *testing.T) {
			r := newRun()
			r.read(t.Context(), provider, &cloud{latency: time.Minute}, 50)
			synctest.Wait()
			quick := r.read(t.Context(), "p", &cloud{latency: latency}, objects)
			if r.wait(); r.took[quick] > 6*time.Second {
				t.Errorf("beside a slow configuration of %s, the reads took %s", provider, r.took[quick])
			}
		})
	}
}

func TestAProviderThatIsShortOfCPUGetsNoMoreCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, r := &cloud{latency: latency}, newRun()
		l := r.pacer.NewLane("p", func() bool { return true })
		r.pacer.Expect("p", objects)
		for object := range objects {
			r.group.Go(func() { r.call(t.Context(), l, c, object, true) })
		}
		if r.wait(); c.peak != Base {
			t.Errorf("it got %d calls at once", c.peak)
		}
	})
}

func TestAPenaltyFailsNoPlanThatBeginsDuringIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cloud{latency: latency, bucket: rate.NewLimiter(100, 100), penalty: 30 * time.Second}
		first, second := newRun(), newRun()
		second.pacer = New(first.pacer.shared)
		first.read(t.Context(), "p", c, objects)
		time.Sleep(10 * time.Second)
		second.read(t.Context(), "p", c, 20)
		first.wait()
		if second.wait(); first.outcomes[Good] != objects || second.outcomes[Good] != 20 {
			t.Errorf("the outcomes are %v and %v", first.outcomes, second.outcomes)
		}
	})
}
