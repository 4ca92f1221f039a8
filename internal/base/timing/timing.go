// Package timing records where a command's time goes. The recorder travels in
// the context, and without one nothing is done. It holds names and addresses, never values.
package timing

import (
	"context"
	"sync"
	"time"
)

// Owner is who the time of a span belongs to.
type Owner string

// The owners besides providers. The engine's spans are phases, and hold those of the others.
const (
	Engine       Owner = "engine"
	Backend      Owner = "backend"
	Provisioners Owner = "provisioners"
	Person       Owner = "waiting for an answer"
)

// Provider is the owner of one provider's calls.
func Provider(name string) Owner { return Owner("provider " + name) }

// Span is one piece of work. Start counts from the beginning of the command.
type Span struct {
	Owner Owner
	// Name is the kind of work, and Subject the address that it concerns, if any.
	Name, Subject string
	Start, Took   time.Duration
}

// End is when the work was over.
func (s Span) End() time.Duration { return s.Start + s.Took }

// Title is the name and the subject.
func (s Span) Title() string {
	if s.Name == "" || s.Subject == "" {
		return s.Name + s.Subject
	}
	return s.Name + " " + s.Subject
}

// Recorder gathers spans. Its methods are safe for concurrent use.
type Recorder struct {
	began time.Time

	mu          sync.Mutex
	spans, path []Span
	paces       []Pace
}

type recorderKey struct{}

// Record returns a context in which work is recorded.
func Record(ctx context.Context) (context.Context, *Recorder) {
	r := &Recorder{began: time.Now()}
	return context.WithValue(ctx, recorderKey{}, r), r
}

// From returns the context's recorder, or nil.
func From(ctx context.Context) *Recorder {
	r, _ := ctx.Value(recorderKey{}).(*Recorder)
	return r
}

// Start begins a span, if the context has a recorder.
func Start(ctx context.Context, owner Owner, name string) (end func()) {
	if r := From(ctx); r != nil {
		return r.Start(owner, name, "")
	}
	return func() {}
}

// Start begins a span.
func (r *Recorder) Start(owner Owner, name, subject string) (end func()) {
	start := r.Now()
	return func() {
		span := Span{owner, name, subject, start, r.Now() - start}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.spans = append(r.spans, span)
	}
}

// Now is the time since the command began.
func (r *Recorder) Now() time.Duration { return time.Since(r.began) }

// ExtendPath adds steps to the end of the critical path.
func (r *Recorder) ExtendPath(steps ...Span) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.path = append(r.path, steps...)
}

// Pace is what the reads of one provider configuration came to in one plan.
type Pace struct {
	Provider string `json:"provider"`
	// Repeats counts the calls that were made again, or to see whether the cloud had recovered.
	Reads   int `json:"reads"`
	Repeats int `json:"repeats"`
	// Peak is the most reads that were under way at once, and Limit the limit at the end.
	Peak  int `json:"peak"`
	Limit int `json:"limit"`
}

// AddPace notes the pace of a provider configuration.
func (r *Recorder) AddPace(pace Pace) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.paces = append(r.paces, pace)
}
