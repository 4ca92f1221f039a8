package pace

import (
	"context"
	"time"

	"loam/internal/base/notice"
	"loam/internal/base/sleep"
)

// Once the limit has been raised, an outcome other than Good may be the cloud's answer to that, even much later.
// Such a call is repeated at the base limit. If that does not help, it goes on trial: all other calls stop, and it is made
// between two probes, which are reads that have succeeded before. Its outcome counts only if both still succeed.

// longestWait is the last of the waits for a cloud to recover, which double from a second. They add up to about two minutes.
// The user is told before noticeWait.
const longestWait, noticeWait = 64 * time.Second, 4 * time.Second

// judge decides whether the outcome of a call counts, and adjusts the windows.
func (l *Lane) judge(t *ticket, took time.Duration) {
	p, g := l.pacer, l.group
	// A failed or missing object is not taken on trust just because another of its kind was.
	pressed := t.first == nil && g.lastRaised >= t.number && t.outcome != Warned
	suspect := t.outcome != Good && t.outcome != Broken && p.Raised() && !p.gaveUp
	t.doubted = suspect && (pressed || !t.kind.confirmed[t.outcome])
	switch {
	case t.doubted && t.first != nil:
		p.trials++
	case t.doubted:
		g.repeating++
		if t.shared = p.probe != nil; t.shared {
			p.shared.doubts.Add(1)
		}
		if t.outcome == Failed {
			g.limit = 1
		}
	default:
		t.kind.confirmed[t.outcome] = true
		if t.first != nil && t.outcome == Good {
			l.refused(t.first)
		}
		g.lift(t.number)
		if g.limit < Base {
			g.limit++
		} else if t.Probe != nil && t.outcome <= Warned {
			l.learn(t, took)
		}
		if t.Probe != nil && (t.outcome == Good || t.outcome == Warned && t.kind.probe == nil) {
			t.kind.probe, l.probe, p.probe = t.Probe, t.Probe, t.Probe
		}
	}
}

// refused lowers a ceiling, since a call has turned out to have failed only for the load.
func (l *Lane) refused(t *ticket) {
	switch g := l.group; {
	case t.laneLevel > Base:
		l.refuse(t.number, t.laneLevel, l.pacer.started)
	case t.number <= l.refusedAt:
	case t.groupLevel <= Base && t.number > g.refusedAt && g.ceiling <= Base: // The raised limit has used up an allowance that refills slowly.
		g.sink(l.pacer.started)
	default:
		g.refuse(t.number, t.groupLevel, l.pacer.started)
	}
}

func (l *Lane) countExtra() {
	l.group.extra++
	l.stats.Repeats++
}

// repeat makes a doubted call until its outcome counts. It returns false if ctx was cancelled first.
func (l *Lane) repeat(ctx context.Context, first *ticket) bool {
	p, again := l.pacer, &ticket{Call: first.Call, lane: l, first: first}
	settled := l.run(ctx, again) && (!again.doubted || l.try(ctx, again))
	p.mu.Lock()
	defer p.mu.Unlock()
	l.group.repeating--
	if first.shared {
		p.shared.doubts.Add(-1)
	}
	if again.doubted {
		p.trials--
	}
	for _, g := range p.groups {
		p.admit(g)
	}
	return settled
}

// try holds the trial of a call that was repeated in vain.
func (l *Lane) try(ctx context.Context, t *ticket) bool {
	p := l.pacer
	p.trial <- struct{}{}
	defer func() { <-p.trial }()
	p.drain()
	// From here on no call is running, so only this goroutine changes what outcomes have taught.
	if p.gaveUp || t.kind.confirmed[t.outcome] {
		return true
	}
	for wait := time.Second; ctx.Err() == nil; wait *= 2 {
		if l.hear(t) {
			return true
		}
		l.retreat(wait == time.Second)
		if wait > longestWait {
			p.gaveUp = true
			return true
		}
		if wait == noticeWait {
			notice.Printf("A cloud refuses reads that it answered before, perhaps because there were too many. Waiting for up to two minutes.")
		}
		sleep.For(ctx, wait)
	}
	return false
}

func (p *Pacer) drain() {
	p.mu.Lock()
	drained := make(chan struct{})
	if p.running == 0 {
		close(drained)
	} else {
		p.drained = drained
	}
	p.mu.Unlock()
	<-drained
}

// hear makes a call between two probes, and reports whether its outcome counts.
func (l *Lane) hear(t *ticket) bool {
	extra := func(call func() Outcome) Outcome {
		l.pacer.mu.Lock()
		l.countExtra()
		l.pacer.mu.Unlock()
		return call()
	}
	healthy := func() bool {
		for _, probe := range []func() Outcome{t.kind.probe, l.probe, l.pacer.probe} {
			if probe != nil {
				outcome := extra(probe)
				return outcome == Good || outcome == Broken || outcome == Warned && (t.outcome != Warned || t.kind.probe == nil)
			}
		}
		return l.pacer.shared.doubts.Load() == 0 // Without a probe, trust those who have one.
	}
	if !healthy() {
		return false
	}
	if t.outcome = extra(t.Do); t.outcome == Good {
		l.pacer.mu.Lock()
		defer l.pacer.mu.Unlock()
		l.refused(t.first)
		return true
	}
	t.kind.confirmed[t.outcome] = healthy()
	return t.kind.confirmed[t.outcome]
}

// retreat is for a cloud that refuses even a single call: it punishes bursts, or its allowance is used up.
// No provider goes above Base again. If the lane's own was there already when the trouble began, it goes lower.
func (l *Lane) retreat(begins bool) {
	p := l.pacer
	p.mu.Lock()
	defer p.mu.Unlock()
	if g := l.group; begins && g.ceiling <= Base {
		g.sink(p.started)
	}
	for _, g := range p.groups {
		g.ceiling, g.limit = min(g.ceiling, Base), 1
	}
}
