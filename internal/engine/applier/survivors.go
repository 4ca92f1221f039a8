package applier

import (
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/sleep"
	"loam/internal/engine/core"
	"loam/internal/engine/schedule"
	"loam/internal/model/plan"
)

// Two objects in the state can be one in the cloud: a create may take over the name of an object that is
// deleted afterwards, as under create_before_destroy. The delete then removes both. So an apply ends by
// reading again each object that one of its deletes may have hit.

// visibilityDelay is how long a new object may take to show up in a cloud that is eventually consistent.
const visibilityDelay = 2 * time.Second

// deleteLog tells which objects of an apply a delete may have hit.
type deleteLog struct {
	// expected holds the namespaces in which the plan deletes anything.
	expected map[schedule.Namespace]bool

	mu sync.Mutex
	// counts holds how many deletes have ended in each namespace, and ids the ids of their objects.
	counts map[schedule.Namespace]int
	ids    map[objectID]bool
	writes map[addr.Instance]loggedWrite
}

type objectID struct {
	provider     addr.ProviderInstance
	typeName, id string
}

func priorID(change *plan.Change) objectID {
	return objectID{change.Provider, change.Addr.Type, core.StringAttribute(change.Before.Value, "id")}
}

type loggedWrite struct {
	made core.Object
	// deletesBefore is the count of its namespace when the call began.
	deletesBefore int
}

func newDeleteLog(changes []*plan.Change) *deleteLog {
	l := &deleteLog{
		expected: map[schedule.Namespace]bool{}, counts: map[schedule.Namespace]int{}, ids: map[objectID]bool{}, writes: map[addr.Instance]loggedWrite{},
	}
	for _, change := range changes {
		if change.Action.Deletes() {
			l.expected[schedule.NamespaceOf(change)] = true
		}
	}
	return l
}

func (l *deleteLog) count(change *plan.Change) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts[schedule.NamespaceOf(change)]
}

func (l *deleteLog) deleted(change *plan.Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts[schedule.NamespaceOf(change)]++
	if id := priorID(change); id.id != "" {
		l.ids[id] = true
	}
}

// wrote reports whether a delete of this apply may hit the object.
func (l *deleteLog) wrote(change *plan.Change, made core.Object, deletesBefore int) bool {
	if !l.expected[schedule.NamespaceOf(change)] {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writes[change.Addr.Instance] = loggedWrite{made, deletesBefore}
	return true
}

// survivor is an object that should have outlived a delete.
type survivor struct {
	change *plan.Change
	object core.Object
	// gone is what the last read of it found.
	gone bool
}

// survivors lists the objects that were created before a delete in their namespace ended, and the others that have the id of a deleted one.
func (a *applier) survivors() (found []*survivor) {
	log := a.deletes
	for _, change := range a.plan.Changes {
		deletes := log.counts[schedule.NamespaceOf(change)]
		if deletes == 0 || change.Addr.Deposed != "" || change.Addr.Mode != addr.Managed {
			continue
		}
		write, written := log.writes[change.Addr.Instance]
		sharesID := log.ids[priorID(change)]
		switch {
		case written && change.Action != plan.Update:
			if write.deletesBefore < deletes {
				found = append(found, &survivor{change: change, object: write.made})
			}
		case written && sharesID:
			found = append(found, &survivor{change: change, object: write.made})
		case change.Action == plan.NoOp && sharesID && a.plan.Prior.Objects[change.Addr] != nil:
			found = append(found, &survivor{change: change, object: a.priorObject(change)})
		}
	}
	return found
}

// checkSurvivors fails the apply if a delete has removed an object that should exist.
// The object stays in the state, in case it is only slow to appear: the next refresh decides.
func (a *applier) checkSurvivors() hcl.Diagnostics {
	missing, diags := a.findMissing(a.survivors())
	if len(missing) > 0 && sleep.For(a.session.Interrupt, visibilityDelay) {
		var more hcl.Diagnostics
		missing, more = a.findMissing(missing)
		diags = append(diags, more...)
	}
	for _, s := range missing {
		at := s.change.Addr
		diags = append(diags, core.Locate(diag.Errorf(a.session.Program.Resources[at.Config()].Range, "A delete removed an object that should exist",
			"%s is gone after this apply deleted another %s. The two probably had one name, and so were one object in the cloud. "+
				"Apply again to create it. To prevent this, use a moved block for a rename, and give an object "+
				"with create_before_destroy a new name whenever it is replaced.", at, at.Type), nil, at)...)
	}
	return diags
}

// findMissing reads objects again. One that cannot be read is not missing, and gives a warning.
func (a *applier) findMissing(all []*survivor) ([]*survivor, hcl.Diagnostics) {
	work := func(s *survivor) core.Work { return core.Work{Provider: s.change.Provider} }
	diags := core.EachWithProvider(a.walk, all, work, func(s *survivor) hcl.Diagnostics {
		s.gone = false
		at := s.change.Addr
		c, diags := a.walk.Clients.For(s.change.Provider, at, diag.Nowhere)
		meta, more := a.walk.ProviderMeta(a.session.Program.Resources[at.Config()])
		diags = append(diags, more...)
		if diags.HasErrors() {
			return diags
		}
		return a.session.InSlot(func() hcl.Diagnostics {
			defer a.session.Limit(c.Reading(at.Type))()
			found, diags := c.Read(a.session.CallContext(at.Instance), s.object.Object, meta)
			if diags.HasErrors() {
				return diag.AsWarnings(core.Locate(diags, nil, at))
			}
			s.gone = found.Value.IsNull()
			return nil
		})
	})
	return slices.DeleteFunc(all, func(s *survivor) bool { return !s.gone }), diags
}
