package processes

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/pace"
	"loam/internal/provider"
)

// maxCrashes is how often a configuration gets a new process after a crash that the raised limit may have caused.
const maxCrashes = 4

// handle is a provider.Provider that finds a process for each call. Its methods are in calls.go.
type handle struct {
	pool   *Pool
	source addr.Provider
	// configuration is nil if any process of the provider will do.
	configuration *Configuration
}

// request is one call to a running provider. It keeps any result itself.
type request func(provider.Provider) hcl.Diagnostics

// answer is how a request ended.
type answer struct {
	diags hcl.Diagnostics
	// final is set if the request cannot be made again.
	final bool
}

func (a answer) outcome() pace.Outcome {
	failed := slices.ContainsFunc(a.diags, func(d *hcl.Diagnostic) bool {
		_, deferred := d.Extra.(provider.Deferral)
		return d.Severity == hcl.DiagError && !deferred
	})
	switch {
	case failed && a.final:
		return pace.Broken
	case failed:
		return pace.Failed
	default:
		return pace.Good
	}
}

func crashed(diags hcl.Diagnostics) bool {
	return slices.ContainsFunc(diags, func(d *hcl.Diagnostic) bool { return d.Summary == provider.Crashed })
}

// acquire returns a process that is in use, and the function that waits for it to be ready. It returns nil if the configuration has failed.
func (h handle) acquire() (one *process, ready func() (provider.Provider, hcl.Diagnostics)) {
	p, c := h.pool, h.configuration
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case c == nil:
		if one = p.anyOf(h.source); one == nil {
			p.makeRoom(p.megabytesOf(h.source))
			one = p.start(h.source)
		}
		ready = one.started
	case c.failed:
		return nil, nil
	default:
		if c.process == nil && p.spareOf(h.source) == nil {
			p.makeRoom(p.megabytesOf(h.source))
		}
		one = c.ownProcess()
		ready = one.configured
	}
	p.use(one)
	return one, ready
}

// once makes a request.
func (h handle) once(do request) answer {
	p := h.pool
	one, ready := h.acquire()
	if one == nil {
		return answer{p.Skipped(), true}
	}
	running, diags := ready()
	if !diags.HasErrors() {
		diags = do(running)
	}
	p.mu.Lock()
	replaced := crashed(diags) && p.replace(one)
	owner := one.owner
	p.release(one)
	p.mu.Unlock()
	if replaced {
		owner.lane.StayAtBase()
	}
	return answer{slices.Clip(diags), crashed(diags) && !replaced}
}

// replace drops a process that has crashed, if that may be due to the raised limit and nothing lived in it.
func (p *Pool) replace(one *process) bool {
	c := one.owner
	switch {
	case c == nil || c.lane == nil || !p.Pacer.Raised() || one.pinned:
		return false
	case c.process != one:
		return true
	case c.crashes == maxCrashes:
		return false
	}
	c.crashes++
	c.process, one.broken = nil, true
	return true
}

// paced makes a call that changes nothing, at the configuration's pace.
func (h handle) paced(call pace.Call) (made bool) {
	c := h.configuration
	if c == nil || c.lane == nil {
		call.Do()
		return true
	}
	// The first process is configured beforehand, since that is a paced call too.
	return !c.Check().HasErrors() && c.lane.Do(h.pool.interrupt, call)
}

// remote makes a request that may reach the cloud, and so may be refused for the load.
func (h handle) remote(kind string, do request) hcl.Diagnostics {
	return h.repeatIf(hcl.Diagnostics.HasErrors, kind, do)
}

// local makes a request that the provider answers by itself, so that only a crash can be due to the load.
func (h handle) local(do request) hcl.Diagnostics { return h.repeatIf(crashed, "local", do) }

func (h handle) repeatIf(suspect func(hcl.Diagnostics) bool, kind string, do request) hcl.Diagnostics {
	var last answer
	made := h.paced(pace.Call{Kind: kind, Do: func() pace.Outcome {
		if last = h.once(do); !suspect(last.diags) {
			return pace.Good
		}
		return last.outcome()
	}})
	if !made {
		return h.pool.Skipped()
	}
	return last.diags
}
