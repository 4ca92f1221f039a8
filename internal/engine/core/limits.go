package core

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/pace"
	"loam/internal/base/timing"
	"loam/internal/model/rule"
)

// Workers is how many goroutines keep every slot full while others evaluate or wait for the journal.
func (s *Session) Workers() int { return 2 * s.Parallelism }

// InSlot runs one provider operation within the limit of -parallelism, unless the run is stopping.
func (s *Session) InSlot(operation func() hcl.Diagnostics) hcl.Diagnostics {
	return s.within(s.slots, operation)
}

// InDataSlot is InSlot for a data source or an import. Without -parallelism, a slow one does not hold up the planning of others.
func (s *Session) InDataSlot(operation func() hcl.Diagnostics) hcl.Diagnostics {
	return s.within(s.dataSlots, operation)
}

// InReadSlot is InSlot for the refresh of a stored object. Without -parallelism it needs no slot, since its calls are paced.
func (s *Session) InReadSlot(operation func() hcl.Diagnostics) hcl.Diagnostics {
	return s.within(s.readSlots, operation)
}

func (s *Session) within(free slots, operation func() hcl.Diagnostics) hcl.Diagnostics {
	free.take()
	defer free.release()
	if s.Stopping() {
		return Skipped()
	}
	return operation()
}

// slots holds a token for each operation under way. Nil is no limit.
type slots chan struct{}

func (s slots) take() {
	if s != nil {
		s <- struct{}{}
	}
}

func (s slots) release() {
	if s != nil {
		<-s
	}
}

// ExpectRead announces the read of a stored object. The more there are, the higher their pace may rise.
func (s *Session) ExpectRead(source addr.Provider) {
	if s.pacer != nil {
		s.pacer.Expect(source.String(), 1)
	}
}

// recordPace adds to the timings what the pace of reads came to.
func (s *Session) recordPace() {
	for _, c := range s.processes.Configurations() {
		if stats := c.Pace(); s.timings != nil && stats.Reads > 0 {
			s.timings.AddPace(timing.Pace{Provider: c.Addr().String(), Reads: stats.Reads, Repeats: stats.Repeats, Peak: stats.Peak, Limit: stats.Limit})
		}
	}
}

// limit is one number of a limit rule in loam.hcl.
type limit struct {
	rule.Rule
	forReads bool
	free     slots
}

// limits is in the order in which slots are taken.
type limits []limit

func newLimits(rules rule.Set) (all limits) {
	for _, r := range rules.Of(rule.Limit) {
		if r.Reads > 0 {
			all = append(all, limit{r, true, make(slots, r.Reads)})
		}
		if r.Changes > 0 {
			all = append(all, limit{r, false, make(slots, r.Changes)})
		}
	}
	return all
}

func (l limit) covers(w Work) bool {
	return l.forReads == w.Reads && l.Limits(w.Provider.ProviderConfig, w.Type)
}

// tightest returns the slots of the lowest limit on some work, or nil.
func (all limits) tightest(w Work) (least slots) {
	for _, l := range all {
		if l.covers(w) && (least == nil || cap(l.free) < cap(least)) {
			least = l.free
		}
	}
	return least
}

// mostReads is how many goroutines some reads can keep busy.
func (all limits) mostReads(w Work) int {
	if free := all.tightest(w); free != nil {
		return min(cap(free), pace.Max) + 1
	}
	return 2 * pace.Max
}

// Limit waits until the rules of loam.hcl allow some work. A change takes this before its Hold and its slot, and a read after them.
func (s *Session) Limit(w Work) (release func()) {
	taken := slices.DeleteFunc(slices.Clone(s.limits), func(l limit) bool { return !l.covers(w) })
	for _, l := range taken {
		l.free.take()
	}
	return func() {
		for _, l := range taken {
			l.free.release()
		}
	}
}
