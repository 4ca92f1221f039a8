// Package processes runs the providers of one session. A provider configuration gets its process when it
// has work, and loses it when no more is expected (work.go). Together they stay within a bound on memory (room.go).
// Callers never hold a process: they call a handle, which finds or starts one for each call (handle.go).
package processes

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/pace"
	"loam/internal/provider"
)

// Options is what a pool needs.
type Options struct {
	Factories provider.Factories
	// Megabytes bounds the memory of the processes, and MaxActive the number of those that have work.
	Megabytes, MaxActive int
	// KeepOne keeps the last process of each provider, for the calls that need no configuration.
	KeepOne bool
	// Pacer, unless it is nil, paces the calls that change nothing.
	Pacer *pace.Pacer
	// LogCalls makes every provider log its calls.
	LogCalls bool
	// Skipped is the error of a call that is not made, for a reason that is reported elsewhere.
	Skipped func() hcl.Diagnostics
}

// Pool owns the processes. It is safe for concurrent use.
type Pool struct {
	Options
	// interrupt is cancelled when the providers are to stop. Their calls get ctx, which is never cancelled.
	interrupt, ctx context.Context
	unwatch        func() bool
	closing        sync.WaitGroup

	mu sync.Mutex
	// changed is signalled when there may be room for another process.
	changed sync.Cond
	running []*process
	// ending is the memory of the processes that are on their way out.
	ending         int
	configurations map[addr.ProviderInstance]*Configuration
	// work counts the work that is expected. An address without a key stands for all the instances of its block.
	work map[addr.ProviderInstance]int
	// diags are those of configuring providers, until they are taken.
	diags hcl.Diagnostics
}

// process is a provider that is starting or has started.
type process struct {
	source    addr.Provider
	megabytes int
	// started waits until the process runs.
	started func() (provider.Provider, hcl.Diagnostics)

	// The rest is guarded by the pool's lock. A spare process has no owner yet.
	owner *Configuration
	// configured waits until it has its owner's configuration.
	configured func() (provider.Provider, hcl.Diagnostics)
	cpuTime    func() time.Duration
	// users counts the calls and holds. Resting is set by the timer once there has been none for a while.
	users   int
	resting bool
	timer   *time.Timer
	// done is set when its owner's work has ended, and broken if it is of no more use.
	done, broken bool
	// pinned is set once it has opened an ephemeral resource, such as a tunnel, which lives in it.
	pinned bool
}

// New returns a pool whose providers are asked to stop once ctx is cancelled. It must be closed.
func New(ctx context.Context, options Options) *Pool {
	p := &Pool{
		Options: options, interrupt: ctx, ctx: context.WithoutCancel(ctx),
		configurations: map[addr.ProviderInstance]*Configuration{}, work: map[addr.ProviderInstance]int{},
	}
	p.changed.L = &p.mu
	p.unwatch = context.AfterFunc(ctx, p.stopAll)
	return p
}

// Warm starts a process of a provider ahead of need, unless it has one or there is no room. It does not wait.
func (p *Pool) Warm(source addr.Provider) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.anyOf(source) == nil && len(p.running) < p.MaxActive && p.fits(p.megabytesOf(source)) {
		p.rest(p.start(source))
	}
}

// Unconfigured returns a provider for the calls that need no configuration.
func (p *Pool) Unconfigured(source addr.Provider) (provider.Provider, hcl.Diagnostics) {
	h := handle{pool: p, source: source}
	return h, h.once(func(provider.Provider) hcl.Diagnostics { return nil }).diags
}

// anyOf returns the oldest process of a provider that can be used, or nil.
func (p *Pool) anyOf(source addr.Provider) *process {
	return p.find(func(one *process) bool { return one.source == source && !one.broken })
}

func (p *Pool) find(fits func(*process) bool) *process {
	if i := slices.IndexFunc(p.running, fits); i >= 0 {
		return p.running[i]
	}
	return nil
}

func (p *Pool) start(source addr.Provider) *process {
	one := &process{source: source, megabytes: p.megabytesOf(source)}
	one.started = sync.OnceValues(func() (provider.Provider, hcl.Diagnostics) { return p.launch(one) })
	p.running = append(p.running, one)
	go one.started() //nolint:errcheck // whoever needs the process gets the diagnostics
	return one
}

func (p *Pool) launch(one *process) (provider.Provider, hcl.Diagnostics) {
	factory := p.Factories[one.source]
	if factory == nil {
		return nil, diag.Errorf(diag.Nowhere, "Provider not installed", "The provider %s is needed. Run \"loam init\".", one.source)
	}
	running, diags := factory.Start(p.interrupt)
	if diags.HasErrors() && p.interrupt.Err() != nil {
		return nil, p.Skipped()
	}
	if measured, ok := running.(provider.Measured); ok {
		p.mu.Lock()
		one.cpuTime = measured.CPUTime
		p.mu.Unlock()
	}
	if p.LogCalls && !diags.HasErrors() {
		running = provider.WithLogging(running, one.source)
	}
	return running, diags
}

// end takes a process that is not in use out of the pool, and closes it in the background.
func (p *Pool) end(one *process) {
	p.running = slices.DeleteFunc(p.running, func(other *process) bool { return other == one })
	if one.owner != nil && one.owner.process == one {
		one.owner.process = nil
	}
	if one.timer != nil {
		one.timer.Stop()
	}
	p.ending += one.megabytes
	p.closing.Go(func() {
		if running, diags := one.started(); !diags.HasErrors() {
			running.Close()
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.ending -= one.megabytes
		p.changed.Broadcast()
	})
}

// Pause ends the processes that have no ephemeral resource open. None may be in use. Later calls start new ones.
func (p *Pool) Pause() { p.endAll(func(one *process) bool { return !one.pinned }) }

// Close ends every process. None may be in use.
func (p *Pool) Close() {
	p.unwatch()
	p.endAll(func(*process) bool { return true })
}

func (p *Pool) endAll(chosen func(*process) bool) {
	p.mu.Lock()
	for one := p.find(chosen); one != nil; one = p.find(chosen) {
		p.end(one)
	}
	p.mu.Unlock()
	p.closing.Wait()
}

func (p *Pool) stopAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, one := range p.running {
		go func() {
			if running, diags := one.started(); !diags.HasErrors() {
				running.Stop(p.ctx)
			}
		}()
	}
}
