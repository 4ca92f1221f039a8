package timing

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const slowestCalls = 10

// Report is all that a recorder found.
type Report struct {
	Total time.Duration
	// Shares begins with the engine's: the time in which it waited for nobody else.
	Shares          []Share
	Phases, Slowest []Span
	// Path is the chain of work, each step of which waited for the one before, that ended last.
	Path  []Span
	Paces []Pace

	// spans holds the work of each owner, in the order of its start.
	spans map[Owner][]Span
}

// Share is the time of one owner.
type Share struct {
	Owner Owner
	Calls int
	// Busy is the time in which any of its calls was under way, and Sum that of all the calls together.
	Busy, Sum time.Duration
}

// Report sums up the work that has ended.
func (r *Recorder) Report() *Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	report := &Report{Total: r.Now(), Path: slices.Clone(r.path), spans: map[Owner][]Span{}}
	report.Paces = slices.SortedStableFunc(slices.Values(r.paces), func(a, b Pace) int { return cmp.Compare(a.Provider, b.Provider) })
	var calls []Span
	for _, span := range slices.SortedFunc(slices.Values(r.spans), func(a, b Span) int { return cmp.Compare(a.Start, b.Start) }) {
		report.spans[span.Owner] = append(report.spans[span.Owner], span)
		if span.Owner != Engine {
			calls = append(calls, span)
		}
	}
	alone := report.Total - shareOf(calls).Busy
	report.Phases, report.Shares = report.spans[Engine], []Share{{Owner: Engine, Busy: alone, Sum: alone}}
	for _, owner := range slices.Sorted(maps.Keys(report.spans)) {
		if owner != Engine {
			report.Shares = append(report.Shares, shareOf(report.spans[owner]))
		}
	}
	calls = slices.DeleteFunc(calls, func(s Span) bool { return s.Owner == Person })
	slices.SortStableFunc(calls, func(a, b Span) int { return cmp.Compare(b.Took, a.Took) })
	report.Slowest = calls[:min(len(calls), slowestCalls)]
	return report
}

// shareOf takes spans in the order of their start.
func shareOf(spans []Span) (share Share) {
	var covered time.Duration
	for _, span := range spans {
		share.Owner, share.Calls, share.Sum = span.Owner, share.Calls+1, share.Sum+span.Took
		share.Busy += max(0, span.End()-max(span.Start, covered))
		covered = max(covered, span.End())
	}
	return share
}
