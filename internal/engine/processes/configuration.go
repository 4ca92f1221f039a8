package processes

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/machine"
	"loam/internal/base/pace"
	"loam/internal/provider"
)

// Configuration is a provider with its settings. As a provider.Provider, it starts and configures a process when a call needs one.
type Configuration struct {
	handle
	at    addr.ProviderInstance
	value cty.Value
	// locate ties diagnostics to the provider block.
	locate func(hcl.Diagnostics) hcl.Diagnostics
	// lane is nil if calls are not paced. It guards gauge.
	lane  *pace.Lane
	gauge machine.CPUGauge

	// The rest is guarded by the pool's lock. Process is nil while there is none.
	process *process
	// checked is set once the provider has been asked to take the settings, and failed if it did not.
	checked, failed bool
	crashes         int
}

// Configuration returns the one with these settings: that of an earlier walk, if it had the same. It starts nothing.
func (p *Pool) Configuration(at addr.ProviderInstance, value cty.Value, locate func(hcl.Diagnostics) hcl.Diagnostics) *Configuration {
	p.mu.Lock()
	earlier := p.configurations[at]
	usable := earlier != nil && !earlier.failed && earlier.value.RawEquals(value)
	p.mu.Unlock()
	if usable {
		return earlier
	}
	c := &Configuration{at: at, value: value, locate: locate}
	c.handle = handle{pool: p, source: at.Provider, configuration: c}
	if p.Pacer != nil && at.Provider != addr.Builtin {
		c.lane = p.Pacer.NewLane(at.Provider.String(), func() bool { return c.gauge.Saturated(c.cpuTime) })
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.configurations[at] = c
	return c
}

// Configurations lists the latest one of each address.
func (p *Pool) Configurations() []*Configuration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.configurations))
}

// Addr is the configuration's address.
func (c *Configuration) Addr() addr.ProviderInstance { return c.at }

// Pace is what the pacing of its calls has come to. It is zero if they are not paced.
func (c *Configuration) Pace() pace.Stats {
	if c.lane == nil {
		return pace.Stats{}
	}
	return c.lane.Stats()
}

// Checked reports whether the provider has been asked to take the settings.
func (c *Configuration) Checked() bool {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	return c.checked
}

// Check has the provider take the settings, unless it has before. What it says of them is kept for
// TakeDiagnostics, so that it is reported once: the only error that Check returns is that of Skipped.
func (c *Configuration) Check() hcl.Diagnostics {
	c.pool.mu.Lock()
	passed := c.checked && !c.failed
	c.pool.mu.Unlock()
	if passed {
		return nil
	}
	return c.once(func(provider.Provider) hcl.Diagnostics { return nil }).diags
}

// TakeDiagnostics returns what providers have said of their settings since the last call.
func (p *Pool) TakeDiagnostics() hcl.Diagnostics {
	p.mu.Lock()
	defer p.mu.Unlock()
	diags := p.diags
	p.diags = nil
	return diags
}

func (p *Pool) spareOf(source addr.Provider) *process {
	return p.find(func(one *process) bool { return one.source == source && one.owner == nil && !one.broken })
}

// ownProcess gives the configuration a process if it has none. The pool must be locked.
func (c *Configuration) ownProcess() *process {
	if c.process != nil {
		return c.process
	}
	one := c.pool.spareOf(c.source)
	if one == nil {
		one = c.pool.start(c.source)
	}
	one.owner, c.process = c, one
	one.configured = sync.OnceValues(func() (provider.Provider, hcl.Diagnostics) { return c.configure(one) })
	return one
}

func (c *Configuration) configure(one *process) (provider.Provider, hcl.Diagnostics) {
	p, again := c.pool, c.Checked()
	running, diags := one.started()
	if !diags.HasErrors() {
		diags = append(diags, running.ValidateConfig(p.ctx, c.value)...)
	}
	if !diags.HasErrors() {
		diags = append(diags, c.send(running, again)...)
	}
	if c.lane != nil && !again { // No read has begun, so the lane is not using the gauge.
		c.gauge.Start(c.cpuTime())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	one.broken = diags.HasErrors()
	switch {
	case !again:
		c.checked, c.failed = true, one.broken
		p.diags = append(p.diags, c.locate(diags)...)
		if c.failed {
			return nil, p.Skipped()
		}
	case one.broken:
		return nil, c.locate(diags)
	}
	return running, nil
}

// send gives a process the settings. It may log in to a cloud that other configurations have overloaded,
// so the call is paced. That of a later process is not, since a paced call may be waiting for it.
func (c *Configuration) send(running provider.Provider, again bool) (diags hcl.Diagnostics) {
	call := pace.Call{Kind: "configure", Do: func() pace.Outcome {
		diags = running.Configure(c.pool.ctx, c.value)
		return answer{diags: diags, final: crashed(diags)}.outcome()
	}}
	if again || c.lane == nil {
		call.Do()
	} else if !c.lane.Do(c.pool.interrupt, call) {
		return c.pool.Skipped()
	}
	return diags
}

// cpuTime is that of the present process, or zero.
func (c *Configuration) cpuTime() time.Duration {
	c.pool.mu.Lock()
	one := c.process
	measured := one != nil && one.cpuTime != nil
	c.pool.mu.Unlock()
	if !measured {
		return 0
	}
	return one.cpuTime()
}
