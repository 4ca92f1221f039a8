package pace

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// cloud is a simulated API, for a test with a fake clock. Each limit is off at zero.
type cloud struct {
	latency time.Duration
	// jitter is the standard deviation of the logarithm of the latency.
	jitter float64
	// servers is how many calls it works on at once. Others queue.
	servers int
	// most is how many calls it takes at once. It refuses others.
	most int
	// It refuses a call that finds the bucket empty, and then all for the time of the penalty.
	bucket  *rate.Limiter
	penalty time.Duration
	// A refusal is Failed unless refusal is set, and takes refusalTakes.
	refusal      Outcome
	refusalTakes time.Duration
	// truth gives the outcome for an object, unless it is nil.
	truth func(object int) Outcome

	mu                   sync.Mutex
	random               *rand.Rand
	free                 []time.Time
	punishedUntil        time.Time
	calls, running, peak int
}

func (c *cloud) call(object int) Outcome {
	takes, refused := c.admit()
	time.Sleep(takes)
	c.mu.Lock()
	defer c.mu.Unlock()
	if refused && c.refusal != Good {
		return c.refusal
	} else if refused {
		return Failed
	}
	c.running--
	if c.truth != nil {
		return c.truth(object)
	}
	return Good
}

func (c *cloud) admit() (takes time.Duration, refused bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	c.calls++
	if c.bucket != nil && !now.Before(c.punishedUntil) && !c.bucket.Allow() {
		c.punishedUntil = now.Add(c.penalty + 1)
	}
	if now.Before(c.punishedUntil) || c.most > 0 && c.running >= c.most {
		return c.refusalTakes + time.Millisecond, true
	}
	c.running++
	c.peak = max(c.peak, c.running)
	if c.random == nil {
		c.random, c.free = rand.New(rand.NewPCG(uint64(c.latency), 1)), make([]time.Time, c.servers)
	}
	takes = time.Duration(float64(c.latency) * math.Exp(c.jitter*c.random.NormFloat64()))
	if c.servers > 0 { // The servers take turns.
		first := &c.free[c.calls%c.servers]
		takes += max(0, first.Sub(now))
		*first = now.Add(takes)
	}
	return takes, false
}

// run is some calls through a pacer.
type run struct {
	pacer *Pacer
	began time.Time
	group sync.WaitGroup

	mu sync.Mutex
	// outcomes counts the answers that counted.
	outcomes map[Outcome]int
	// took is the time until the last answer of each lane.
	took map[*Lane]time.Duration
}

func newRun() *run {
	return &run{pacer: New(new(Shared)), began: time.Now(), outcomes: map[Outcome]int{}, took: map[*Lane]time.Duration{}}
}

func (r *run) lane(provider string) *Lane {
	return r.pacer.NewLane(provider, func() bool { return false })
}

// read starts to read some objects of a provider in a new lane.
func (r *run) read(ctx context.Context, provider string, c *cloud, objects int) *Lane {
	l := r.lane(provider)
	r.pacer.Expect(provider, objects)
	for object := range objects {
		r.group.Go(func() { r.call(ctx, l, c, object, true) })
	}
	return l
}

func (r *run) call(ctx context.Context, l *Lane, c *cloud, object int, stored bool) {
	var last Outcome
	call := Call{Kind: "data", Do: func() Outcome {
		last = c.call(object)
		return last
	}}
	if stored {
		call.Kind, call.Probe = "object", func() Outcome { return c.call(object) }
	}
	made := l.Do(ctx, call)
	r.mu.Lock()
	defer r.mu.Unlock()
	if made {
		r.outcomes[last]++
	}
	r.took[l] = time.Since(r.began)
}

// wait returns the time that all took. It leaves no timer of the pacer behind.
func (r *run) wait() time.Duration {
	r.group.Wait()
	defer time.Sleep(time.Minute)
	return time.Since(r.began)
}
