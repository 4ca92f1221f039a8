package processes

import (
	"slices"

	"loam/internal/base/addr"
)

// Expect announces a piece of work for a provider configuration, whose process then stays for as long as there is room.
// An address without a key stands for all the instances of its block.
func (p *Pool) Expect(at addr.ProviderInstance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.work[at]++
}

// Done takes back one Expect. After the last, the process ends.
func (p *Pool) Done(at addr.ProviderInstance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.work[at]--; p.work[at] > 0 {
		return
	}
	for _, one := range p.running {
		if c := one.owner; c != nil && c.at.ProviderConfig == at.ProviderConfig && !p.expects(c.at, 0) {
			one.done = true
		}
	}
	p.endFinished()
}

// expects reports whether an instance has work, beyond some pieces that were announced for its whole block.
func (p *Pool) expects(at addr.ProviderInstance, beyond int) bool {
	return p.work[at] > 0 || p.work[addr.ProviderInstance{ProviderConfig: at.ProviderConfig}] > beyond
}

// Hold waits until there is room for the configuration's process, starts it, and keeps it until release is called.
// The caller must hold no other process, nor anything that the holder of one may wait for. Calls outside a hold never
// wait for room, and so may exceed the bound.
func (c *Configuration) Hold() (release func()) {
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	for c.process == nil && !c.failed && p.spareOf(c.source) == nil && p.interrupt.Err() == nil && !p.makeRoom(p.megabytesOf(c.source)) {
		p.changed.Wait()
	}
	if c.failed || p.interrupt.Err() != nil {
		return func() {}
	}
	one := c.ownProcess()
	p.use(one)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		// The one piece of work that an instance's block may have left is that of the holder.
		one.done = !p.expects(c.at, 1)
		p.release(one)
	}
}

// endFinished ends the processes that nobody needs any more.
func (p *Pool) endFinished() {
	for one := p.find(p.isFinished); one != nil; one = p.find(p.isFinished) {
		p.end(one)
	}
}

func (p *Pool) isFinished(one *process) bool {
	if one.users > 0 || one.pinned {
		return false
	}
	if !one.done || one.megabytes == 0 || p.expects(one.owner.at, 1) {
		return one.broken
	}
	return one.broken || !p.KeepOne || slices.ContainsFunc(p.running, func(other *process) bool { return other != one && other.source == one.source })
}

// pin keeps the process of a configuration, which may be nil, until the pool is closed.
func (p *Pool) pin(c *Configuration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c != nil && c.process != nil {
		c.process.pinned = true
	}
}
