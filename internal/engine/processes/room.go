package processes

import (
	"slices"
	"time"

	"loam/internal/base/addr"
	"loam/internal/provider"
)

// restAfter is how long a process must be unused before it gives way to others. The gap between two of its tasks is shorter.
const restAfter = 100 * time.Millisecond

func (p *Pool) megabytesOf(source addr.Provider) int {
	return provider.MegabytesOf(p.Factories[source])
}

// used is the memory of the running processes.
func (p *Pool) used() (megabytes int) {
	for _, one := range p.running {
		megabytes += one.megabytes
	}
	return megabytes
}

func (p *Pool) fits(megabytes int) bool { return p.used()+p.ending+megabytes <= p.Megabytes }

// makeRoom ends resting processes, the largest first, until another one will fit. It reports whether that may start now.
// It says no only while a process is at work or ending, so whoever waits for room is woken.
func (p *Pool) makeRoom(megabytes int) bool {
	if megabytes == 0 {
		return true
	}
	active := 0
	var resting []*process
	for _, one := range p.running {
		switch {
		case one.megabytes == 0:
		case one.resting && !one.pinned:
			resting = append(resting, one)
		case !one.resting && one.owner != nil:
			active++
		}
	}
	if active >= p.MaxActive {
		return false
	}
	slices.SortStableFunc(resting, func(a, b *process) int { return b.megabytes - a.megabytes })
	for _, one := range resting {
		if p.used()+megabytes > p.Megabytes {
			p.end(one)
		}
	}
	return p.fits(megabytes) || active == 0 && p.ending == 0
}

func (p *Pool) use(one *process) {
	one.users++
	one.resting = false
}

func (p *Pool) release(one *process) {
	if one.users--; one.users == 0 {
		p.rest(one)
		p.endFinished()
	}
}

// rest starts the time after which an unused process gives way.
func (p *Pool) rest(one *process) {
	if one.timer != nil {
		one.timer.Reset(restAfter)
		return
	}
	one.timer = time.AfterFunc(restAfter, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		one.resting = one.users == 0
		p.changed.Broadcast()
	})
}
