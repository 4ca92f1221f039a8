package engine_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/diag"
	"loam/internal/model/plan"
	"loam/internal/model/rule"
	"loam/internal/provider"
	"loam/internal/testing/enginetest"
	"loam/internal/testing/fakeprovider"
)

// farCloud is the fake provider with processes that take memory, and calls that take time. It needs a fake clock.
type farCloud struct {
	*fakeprovider.Cloud
	// crashAbove, unless it is zero, is the most reads that a process survives at once.
	crashAbove int

	mu sync.Mutex
	// now, peak and total count processes, reads and changes.
	now, peak, total map[string]int
}

const farMegabytes, farLatency = 100, time.Second

// withFarCloud runs a test in which the cloud's calls are slow, once text has been applied.
func withFarCloud(t *testing.T, text string, test func(*testing.T, *enginetest.Harness, *farCloud)) {
	synctest.Test(t, func(t *testing.T) {
		h := enginetest.New(t)
		h.Converge(text)
		c := &farCloud{Cloud: h.Cloud, now: map[string]int{}, peak: map[string]int{}, total: map[string]int{}}
		h.Engine.Providers[fakeprovider.Source] = c
		test(t, h, c)
		if c.now["process"] != 0 {
			t.Errorf("%d processes are left", c.now["process"])
		}
	})
}

func (c *farCloud) count(what string, by int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now[what] += by
	c.total[what] += max(by, 0)
	c.peak[what] = max(c.peak[what], c.now[what])
	return c.now[what]
}

func (c *farCloud) wait(what string) (atOnce int) {
	defer c.count(what, -1)
	defer time.Sleep(farLatency)
	return c.count(what, 1)
}

func (c *farCloud) Megabytes() int { return farMegabytes }

func (c *farCloud) Start(ctx context.Context) (provider.Provider, hcl.Diagnostics) {
	running, diags := c.Cloud.Start(ctx)
	c.count("process", 1)
	return &farProcess{Provider: running, cloud: c, crashed: make(chan struct{})}, diags
}

type farProcess struct {
	provider.Provider
	cloud   *farCloud
	crash   sync.Once
	crashed chan struct{}
}

func (p *farProcess) Close() { p.cloud.count("process", -1) }

func (p *farProcess) Configure(_ context.Context, config cty.Value) hcl.Diagnostics {
	if config.GetAttr("setting").RawEquals(cty.StringVal("wrong")) {
		return diag.Errorf(diag.Nowhere, "Wrong setting", "The test asked for this failure.")
	}
	return nil
}

func (p *farProcess) Read(ctx context.Context, prior provider.Object, meta cty.Value) (provider.Object, hcl.Diagnostics) {
	if atOnce := p.cloud.wait("read"); p.cloud.crashAbove > 0 && atOnce > p.cloud.crashAbove {
		p.crash.Do(func() { close(p.crashed) })
	}
	select {
	case <-p.crashed:
		return provider.Object{}, diag.Errorf(diag.Nowhere, provider.Crashed, "It had too much to do.")
	default:
		return p.Provider.Read(ctx, prior, meta)
	}
}

func (p *farProcess) ReadData(ctx context.Context, typeName string, config, meta cty.Value) (cty.Value, hcl.Diagnostics) {
	p.cloud.wait("data")
	return p.Provider.ReadData(ctx, typeName, config, meta)
}

func (p *farProcess) Apply(ctx context.Context, req provider.ApplyRequest) (provider.Result, hcl.Diagnostics) {
	p.cloud.wait("change")
	return p.Provider.Apply(ctx, req)
}

// repeated joins the texts for the numbers below n.
func repeated(n int, text func(i int) string) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(text(i))
	}
	return all.String()
}

// aliases has a thing under each of n provider configurations. With chained, each refers to the one before.
func aliases(n int, chained bool) string {
	return repeated(n, func(i int) string {
		lines := []string{fmt.Sprint("provider = fake.a", i)}
		if chained && i > 0 {
			lines = append(lines, fmt.Sprintf("value = fake_thing.t%d.id", i-1))
		}
		return fmt.Sprintf("provider \"fake\" { alias = \"a%d\" }\n", i) + thing(fmt.Sprint("t", i), lines...)
	})
}

// regions has a thing under each of n instances of one provider block.
func regions(n int) string {
	return fmt.Sprintf("locals { keys = toset([for i in range(%d) : tostring(i)]) }\n", n) +
		"provider \"fake\" {\nalias = \"each\"\nfor_each = local.keys\n}\n" + thing("t", "for_each = local.keys", "provider = fake.each[each.key]")
}

func TestEveryKindOfPlanReadsAboveTen(t *testing.T) {
	const n = 300
	counted := thing("a", fmt.Sprint("count = ", n))
	for name, c := range map[string]struct {
		before, after string
		options       plan.Options
	}{
		"instances":       {counted, counted, plan.Options{}},
		"blocks":          {before: repeated(n, func(i int) string { return thing(fmt.Sprint("t", i)) })},
		"orphans":         {counted, thing("b"), plan.Options{}},
		"destroy":         {counted, counted, plan.Options{Mode: plan.Destroy}},
		"refresh only":    {counted, counted, plan.Options{Mode: plan.RefreshOnly}},
		"refresh changed": {counted, thing("a", fmt.Sprint("count = ", n), `value = "new"`), plan.Options{RefreshChanged: true}},
		"provider key": {before: "provider \"fake\" {\nalias = \"each\"\nfor_each = toset([\"k\"])\n}\n" +
			thing("a", fmt.Sprint("count = ", n), `provider = fake.each["k"]`)},
	} {
		t.Run(name, func(t *testing.T) {
			withFarCloud(t, c.before, func(t *testing.T, h *enginetest.Harness, cloud *farCloud) {
				if c.after == "" {
					c.after = c.before
				}
				_, diags := h.Plan(c.after, c.options)
				h.Check(diags)
				if cloud.peak["read"] < 40 || cloud.total["read"] != n || cloud.total["process"] != 1 {
					t.Errorf("the peaks are %v, and the totals %v", cloud.peak, cloud.total)
				}
			})
		})
	}
}

func TestWhatBoundsReadsAndChanges(t *testing.T) {
	limit := func(provider, resourceType string, reads, changes int) rule.Set {
		return rule.Set{{Kind: rule.Limit, Provider: provider, ResourceType: resourceType, Reads: reads, Changes: changes}}
	}
	for name, c := range map[string]struct {
		parallelism          int
		rules                rule.Set
		reads, data, changes int
	}{
		"nothing":          {reads: 35, data: 10, changes: 10},
		"-parallelism=10":  {parallelism: 10, reads: 10, data: 10, changes: 10},
		"-parallelism=1":   {parallelism: 1, reads: 1, data: 1, changes: 1},
		"a provider":       {rules: limit("fake", "*", 15, 2), reads: 15, data: 10, changes: 2},
		"a type":           {rules: limit("*", "fake_*", 3, 1), reads: 3, data: 3, changes: 1},
		"another provider": {rules: limit("fake.west", "*", 3, 1), reads: 35, data: 10, changes: 10},
	} {
		t.Run(name, func(t *testing.T) {
			withFarCloud(t, thing("a", "count = 200"), func(t *testing.T, h *enginetest.Harness, cloud *farCloud) {
				h.Engine.Parallelism, h.Engine.Rules = c.parallelism, c.rules
				h.Converge(thing("a", "count = 200", `value = "new"`) + "data \"fake_thing\" \"d\" {\ncount = 30\nname = fake_thing.a[0].name\n}")
				if cloud.peak["read"] != c.reads || cloud.peak["data"] != c.data || cloud.peak["change"] != c.changes {
					t.Errorf("the peaks are %v", cloud.peak)
				}
			})
		})
	}
}

func TestChangesThatWaitForALimitHoldUpNoOthers(t *testing.T) {
	withFarCloud(t, "", func(t *testing.T, h *enginetest.Harness, cloud *farCloud) {
		h.Engine.Rules = rule.Set{{Kind: rule.Limit, Provider: "fake.slow", ResourceType: "*", Changes: 1}}
		time.AfterFunc(farLatency*3/2, func() {
			if atOnce := cloud.count("change", 0); atOnce != 10 {
				t.Errorf("only %d changes are under way", atOnce)
			}
		})
		h.Converge(`provider "fake" { alias = "slow" }` + "\n" + thing("a", "count = 60", "provider = fake.slow") + thing("b", "count = 40"))
	})
}

func TestACrashUnderTheRaisedLimitFailsNoPlan(t *testing.T) {
	text := thing("a", "count = 300")
	withFarCloud(t, text, func(t *testing.T, h *enginetest.Harness, cloud *farCloud) {
		cloud.crashAbove = 10
		p, diags := h.Plan(text, plan.Options{})
		h.Check(diags)
		if p.HasChanges() || cloud.total["process"] < 2 {
			t.Errorf("the plan has changes, or nothing crashed: %v", cloud.total)
		}
	})
}

func TestProcessesStayWithinTheirBoundsAndStartOnce(t *testing.T) {
	const n = 30
	for shape, text := range map[string]string{"aliases": aliases(n, false), "for_each": regions(n)} {
		for name, c := range map[string]struct{ parallelism, megabytes, peak int }{
			"ample memory":       {megabytes: 100 * farMegabytes, peak: n},
			"memory for four":    {megabytes: 4 * farMegabytes, peak: 4},
			"memory for none":    {megabytes: 1, peak: 1},
			"-parallelism=2":     {parallelism: 2, megabytes: 2 * farMegabytes, peak: 2},
			"the least of both":  {parallelism: 1, megabytes: 1, peak: 1},
			"-parallelism alone": {parallelism: 1, megabytes: 100 * farMegabytes},
		} {
			t.Run(shape+", "+name, func(t *testing.T) {
				withFarCloud(t, text, func(t *testing.T, h *enginetest.Harness, cloud *farCloud) {
					h.Engine.Parallelism, h.Engine.Megabytes = c.parallelism, c.megabytes
					_, diags := h.Plan(text, plan.Options{})
					h.Check(diags)
					// Where memory does not decide, a process may start while another is still closing.
					if peak := cloud.peak["process"]; peak > max(c.peak, 3*c.parallelism) || peak < c.peak || cloud.total["process"] != n {
						t.Errorf("the peaks are %v, and the totals %v", cloud.peak, cloud.total)
					}
				})
			})
		}
	}
}

func TestAProviderRunsOnlyWhileItHasWork(t *testing.T) {
	withFarCloud(t, "", func(t *testing.T, h *enginetest.Harness, cloud *farCloud) {
		p, diags := h.Plan(aliases(12, true), plan.Options{})
		h.Check(diags)
		clear(cloud.peak)
		clear(cloud.total)
		h.Check(h.Apply(p))
		if cloud.peak["process"] > 2 || cloud.total["process"] != 12 {
			t.Errorf("the peaks are %v, and the totals %v", cloud.peak, cloud.total)
		}
	})
}

func TestProvidersThatWaitForEachOtherFinishInAnyMemory(t *testing.T) {
	// Each configuration has work early and late, and the last is configured from a resource.
	text := aliases(3, true) + repeated(3, func(i int) string {
		return thing(fmt.Sprint("late", i), fmt.Sprint("provider = fake.a", i), "value = fake_thing.t2.id")
	}) + `provider "fake" { setting = fake_thing.late0.id }` + "\n" + thing("last")
	for _, parallelism := range []int{0, 1} {
		withFarCloud(t, "", func(t *testing.T, h *enginetest.Harness, cloud *farCloud) {
			h.Engine.Parallelism, h.Engine.Megabytes = parallelism, 1
			h.Converge(text)
			h.Converge(text)
			p, diags := h.Plan(text, plan.Options{Mode: plan.Destroy})
			h.Check(diags)
			h.Check(h.Apply(p))
			if cloud.peak["process"] != 1 || cloud.total["change"] != 14 {
				t.Errorf("the peaks are %v, and the totals %v", cloud.peak, cloud.total)
			}
		})
	}
}

func TestAWrongSettingIsReportedOnceEvenWithoutWork(t *testing.T) {
	for _, count := range []string{"count = 0", "count = 20"} {
		withFarCloud(t, "", func(t *testing.T, h *enginetest.Harness, _ *farCloud) {
			p, diags := h.Plan(`provider "fake" { setting = "wrong" }`+"\n"+thing("a", count)+thing("b", count), plan.Options{})
			if len(diags) != 1 || errorsIn(diags) != "Wrong setting" || diags[0].Subject == nil || !p.Errored {
				t.Errorf("with %s, the diagnostics are %v", count, diags.Errs())
			}
		})
	}
}
