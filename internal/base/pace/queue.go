package pace

import (
	"context"
	"time"
)

// ticket is one attempt at a call.
type ticket struct {
	Call
	lane *Lane
	kind *kind
	// first is the earlier attempt, if this one repeats it.
	first    *ticket
	admitted chan struct{}

	// These are set when it is admitted. A level is how many calls were then under way, itself included.
	number, laneLevel, groupLevel int

	// These are set when it has ended. Doubted says that its outcome does not count yet.
	outcome Outcome
	doubted bool
	// shared is set if the doubt is counted in Shared.doubts.
	shared bool
}

// run waits for a place, and makes the call unless ctx is cancelled by then.
func (l *Lane) run(ctx context.Context, t *ticket) bool {
	l.enqueue(t)
	<-t.admitted
	cancelled, start := ctx.Err() != nil, time.Now()
	if !cancelled {
		t.outcome = t.Do()
	}
	took := time.Since(start)

	p := l.pacer
	p.mu.Lock()
	defer p.mu.Unlock()
	if !cancelled {
		l.judge(t, took)
	}
	if t.Probe != nil {
		l.reading--
	}
	l.running--
	l.group.running--
	if p.running--; p.running == 0 && p.drained != nil {
		close(p.drained)
		p.drained = nil
	}
	p.admit(l.group)
	return !cancelled
}

func (l *Lane) enqueue(t *ticket) {
	l.pacer.mu.Lock()
	defer l.pacer.mu.Unlock()
	if l.kinds[t.Kind] == nil {
		l.kinds[t.Kind] = &kind{}
	}
	t.kind, t.admitted = l.kinds[t.Kind], make(chan struct{})
	switch {
	case t.first != nil:
		l.group.repeats = append(l.group.repeats, t)
		l.countExtra()
	case t.Probe != nil:
		l.reads = append(l.reads, t)
		l.stats.Reads++
	default:
		l.others = append(l.others, t)
	}
	l.pacer.admit(l.group)
}

// admit starts all the calls of a group that have a place.
func (p *Pacer) admit(g *group) {
	for p.trials == 0 {
		queue := g.nextQueue()
		if queue == nil || (*queue)[0].Probe != nil && !p.takeTurn(g) {
			return
		}
		t := (*queue)[0]
		(*queue)[0], *queue = nil, (*queue)[1:]
		l := t.lane
		l.running++
		g.running++
		p.running++
		p.started++
		t.number, t.laneLevel, t.groupLevel = p.started, l.running, g.running
		if t.Probe != nil {
			l.reading++
			l.stats.Peak = max(l.stats.Peak, l.reading)
		}
		if g.running > Base {
			g.lastRaised = t.number
		}
		if p.running > Base {
			p.shared.raised.Store(true)
		}
		close(t.admitted)
	}
}

// nextQueue returns the queue whose first call may start, or nil. Repeats go first, and then the lane with the fewest calls under way.
func (g *group) nextQueue() *[]*ticket {
	limit := g.size()
	if g.repeating > 0 {
		limit = min(limit, Base)
	}
	var next *Lane
	for _, l := range g.lanes {
		waits := len(l.reads)+len(l.others) > 0 && l.running < l.size()
		if waits && (next == nil || l.running < next.running) {
			next = l
		}
	}
	// Slow lanes that fill the group's window do not hold up an idle one.
	if next != nil && next.running == 0 && g.repeating == 0 && limit >= Base {
		limit = max(limit, min(g.highest(), g.ceiling, limit+max(1, g.allowance())))
	}
	switch {
	case g.running >= limit:
		return nil
	case len(g.repeats) > 0:
		return &g.repeats
	case next == nil:
		return nil
	case len(next.others) > 0:
		return &next.others
	default:
		return &next.reads
	}
}

// takeTurn reports whether a read may start now, and otherwise sets a timer. Above Base, starts are spread
// over half a round trip, so that few are sent between a cloud's first refusal and the news of it.
func (p *Pacer) takeTurn(g *group) bool {
	// Timers fire late, so this much lost time may be made up.
	const slack = 2 * time.Millisecond
	now := time.Now()
	if g.running < Base {
		return true
	}
	if !now.Before(g.nextRead) {
		gap := time.Duration(g.latency.mean / g.limit / 2)
		g.nextRead = now.Add(gap - min(now.Sub(g.nextRead), slack))
		return true
	}
	if !g.sleeping {
		g.sleeping = true
		time.AfterFunc(g.nextRead.Sub(now), func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			g.sleeping = false
			p.admit(g)
		})
	}
	return false
}
