package core

import (
	"sync"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/pace"
	"loam/internal/engine/processes"
)

// StartProvider starts, ahead of need, the first process of a provider. It does not wait.
func (s *Session) StartProvider(source addr.Provider) {
	if !s.OnDemand {
		s.processes.Warm(source)
	}
}

// KeepProvider says that a provider configuration has work besides its tasks, so its process is not to end before done is called.
// An address without a key stands for all the instances of its block.
func (s *Session) KeepProvider(at addr.ProviderInstance) (done func()) {
	s.processes.Expect(at)
	return func() { s.processes.Done(at) }
}

// Pause ends the providers' processes while none of the session's tasks is running. The next task that needs one starts it again.
func (s *Session) Pause() { s.processes.Pause() }

// Hold waits for room for the process of a provider instance, and keeps that until release is called. Holds must not be nested.
func (w *Walk) Hold(at addr.ProviderInstance) (release func()) {
	if c := w.Clients.find(at); c != nil && c.configuration != nil {
		return c.configuration.Hold()
	}
	return func() {}
}

// checkUnusedProviders configures the providers that turned out to have no work, so that errors in their settings are reported too.
func (s *Session) checkUnusedProviders() {
	_ = Each(s.Workers(), s.processes.Configurations(), func(c *processes.Configuration) hcl.Diagnostics {
		if c.Checked() || s.Stopping() {
			return nil
		}
		defer c.Hold()()
		return c.Check() // The pool keeps the diagnostics.
	})
}

// EachWithProvider is Each for items that call providers. Those of one provider instance are done together, under a Hold.
// Work says which that is, and whether the item reads a stored object.
func EachWithProvider[T any](w *Walk, items []T, work func(T) Work, do func(T) hcl.Diagnostics) hcl.Diagnostics {
	type group struct {
		Work
		items []T
	}
	var groups []*group
	byProvider := map[addr.ProviderInstance]*group{}
	for _, item := range items {
		next := work(item)
		g := byProvider[next.Provider]
		if g == nil {
			g = &group{Work: next}
			byProvider[next.Provider], groups = g, append(groups, g)
		}
		g.Reads, g.items = g.Reads || next.Reads, append(g.items, item)
	}
	return Each(pace.Max, groups, func(g *group) hcl.Diagnostics {
		defer w.Hold(g.Provider)()
		c := w.Clients.find(g.Provider)
		if !g.Reads || w.Session.pacer == nil || c == nil || c.configuration == nil {
			return Each(w.Session.Parallelism, g.items, do)
		}
		return eachRead(c, min(len(g.items), w.Session.limits.mostReads(g.Work)), g.items, do)
	})
}

// eachRead is Each on as many goroutines as keep up with the pace of a client's reads, and at most on most.
// Beyond the first few, they are counted for all the client's blocks together.
func eachRead[T any](c *Client, most int, items []T, do func(T) hcl.Diagnostics) hcl.Diagnostics {
	var all collector
	var group sync.WaitGroup
	var next, workers atomic.Int64
	var work func()
	work = func() {
		for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
			have := workers.Load()
			wanted := have < int64(most) && (have < pace.Base || c.readers.Load() < int64(2*c.configuration.Pace().Limit))
			if wanted && workers.CompareAndSwap(have, have+1) {
				c.readers.Add(1)
				group.Go(func() {
					defer c.readers.Add(-1)
					work()
				})
			}
			all.add(do(items[i]))
		}
	}
	workers.Store(1)
	work()
	group.Wait()
	return all.diags
}
