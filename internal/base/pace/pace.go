// Package pace finds how many reads a cloud takes at once, as congestion control does for a network.
//
// A Pacer has a group for each provider, and in that a Lane for each of its configurations. Both have a window
// (window.go), which rises while answers stay quick and falls when they slow down. Calls wait for a place in both
// (queue.go). An answer that the raised limit may have caused is checked before it counts (repeat.go).
package pace

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Base is the limit at which reads begin, and at which a cloud's answers are believed.
	Base = 10
	// Max is the highest limit.
	Max = 256
)

// Outcome is how a call ended.
type Outcome uint8

// The outcomes. An overloaded cloud may cause Warned, Gone and Failed.
const (
	Good Outcome = iota
	Warned
	Gone
	Failed
	// Broken is a failure that no repeat could mend.
	Broken
)

// Call is a request that changes nothing, and so may be made again.
type Call struct {
	// Kind names the calls that take about equally long, and that one part of the cloud answers.
	Kind string
	// Do makes the call, and keeps its answer.
	Do func() Outcome
	// Probe makes the call and drops its answer. It is set only for reads of stored objects, which alone raise the limit.
	Probe func() Outcome
}

// Shared joins the pacers whose calls may reach one cloud at the same time. Its zero value is ready for use.
type Shared struct {
	// raised is set once any of them has had more than Base calls under way.
	raised atomic.Bool
	// doubts counts the calls that are being repeated by pacers which have a probe.
	doubts atomic.Int64
}

// Pacer paces the calls of one plan. It and its lanes are safe for concurrent use.
type Pacer struct {
	shared *Shared
	// trial holds a token while a call is on trial.
	trial chan struct{}

	mu      sync.Mutex
	groups  map[string]*group
	running int
	// started numbers the calls.
	started int
	// trials counts the calls that are on trial or wait for that. While there are any, no other call starts.
	trials int
	// drained, unless it is nil, is closed when no call is running any more.
	drained chan struct{}
	// probe is that of the last good read.
	probe func() Outcome
	// gaveUp is set if the cloud did not recover. Every answer then counts.
	gaveUp bool
}

// New returns a pacer.
func New(shared *Shared) *Pacer {
	return &Pacer{shared: shared, trial: make(chan struct{}, 1), groups: map[string]*group{}}
}

// Raised reports whether more calls than Base have ever been under way at once.
func (p *Pacer) Raised() bool { return p.shared.raised.Load() }

// group is the lanes of one provider, which may share a cloud's allowance.
type group struct {
	window
	lanes []*Lane
	// expected is how many reads there will be, and extra how many calls were made beyond those asked for.
	expected, extra int
	// repeating counts the calls whose first answer did not count, and repeats holds those of them that wait for a place.
	repeating int
	repeats   []*ticket
	// lastRaised is the number of the last call that started while Base others were running.
	lastRaised int
	latency    average
	// nextRead is the earliest start of the next read. A timer is waiting for it if sleeping is set.
	nextRead time.Time
	sleeping bool
}

func (p *Pacer) group(provider string) *group {
	if p.groups[provider] == nil {
		p.groups[provider] = &group{window: newWindow()}
	}
	return p.groups[provider]
}

// Expect announces more reads of a provider. The reads that a rise may waste are kept to a small share of all.
func (p *Pacer) Expect(provider string, reads int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.group(provider).expected += reads
}

// allowance is how many reads may be wasted: 4% of all. It is the most that a limit rises before the cloud has answered.
func (g *group) allowance() int { return g.expected / 25 }

// highest is the limit that the group's size and its waste so far permit. The calls under way may waste some more.
func (g *group) highest() int {
	if g.extra > g.allowance()*3/4 {
		return Base
	}
	return min(Base+g.expected/8, Max)
}

// Lane paces the calls of one provider configuration.
type Lane struct {
	pacer *Pacer
	group *group
	// shortOfCPU reports whether the provider is using all the CPU that it can get.
	shortOfCPU func() bool

	window
	// reading counts the reads among the calls that are running.
	reading int
	// reads and others hold the calls that wait for a place.
	reads, others []*ticket
	kinds         map[string]*kind
	// probe is that of the last good read.
	probe func() Outcome
	stats Stats
}

// kind is what a lane knows of the calls of one Kind.
type kind struct {
	baseline baseline
	// probe is that of the last good read.
	probe func() Outcome
	// confirmed holds the outcomes that these calls have had in a cloud that was not overloaded.
	confirmed [Broken + 1]bool
}

// Stats is what a lane has done.
type Stats struct {
	// Reads counts the reads that were asked for, and Repeats the calls beyond those asked for.
	Reads, Repeats int
	// Peak is the most reads that were under way at once, and Limit the present limit.
	Peak, Limit int
}

// NewLane adds a lane for a configuration of a provider.
func (p *Pacer) NewLane(provider string, shortOfCPU func() bool) *Lane {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := &Lane{pacer: p, group: p.group(provider), shortOfCPU: shortOfCPU, window: newWindow(), kinds: map[string]*kind{}}
	l.group.lanes = append(l.group.lanes, l)
	return l
}

// Stats may be called at any time.
func (l *Lane) Stats() Stats {
	l.pacer.mu.Lock()
	defer l.pacer.mu.Unlock()
	stats := l.stats
	stats.Limit = min(l.size(), l.group.size())
	return stats
}

// StayAtBase keeps the limit of the lane's provider from rising above Base again.
func (l *Lane) StayAtBase() {
	l.pacer.mu.Lock()
	defer l.pacer.mu.Unlock()
	l.group.ceiling = min(l.group.ceiling, Base)
}

// Do makes a call when there is a place for it, and again while its answer may be due to the raised limit.
// The last answer is the one that counts. It returns false if ctx was cancelled before there was such an answer.
func (l *Lane) Do(ctx context.Context, call Call) bool {
	t := &ticket{Call: call, lane: l}
	if !l.run(ctx, t) {
		return false
	}
	return !t.doubted || l.repeat(ctx, t)
}

// learn adjusts the windows to a good read.
func (l *Lane) learn(t *ticket, took time.Duration) {
	// More calls at once gain nothing if answers are this quick.
	const instant = 10 * time.Millisecond
	g := l.group
	g.latency.add(float64(took), 16)
	s := sample{number: t.number, level: t.laneLevel, slowdown: t.kind.baseline.slowdown(took, t.groupLevel <= Base)}
	rise := g.allowance()
	if g.latency.mean < float64(instant) || l.shortOfCPU() {
		rise = 0
	}
	l.adjust(s, l.pacer.started, rise, g.highest())
	if s.level > Base { // The lane's own window answers for the delay.
		s.slowdown = 1
	}
	s.level = t.groupLevel
	g.adjust(s, l.pacer.started, rise, g.highest())
}
