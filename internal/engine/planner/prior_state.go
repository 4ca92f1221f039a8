package planner

import (
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/fastcty"
	"loam/internal/base/mark"
	"loam/internal/engine/analysis"
	"loam/internal/engine/core"
	"loam/internal/engine/moves"
	"loam/internal/lang/eval"
	"loam/internal/model/plan"
	"loam/internal/model/schema"
	"loam/internal/model/state"
)

// priorState builds the state that the apply will start from, by upgrading and refreshing the stored objects.
type priorState struct {
	session *core.Session
	moved   moves.Result
	// objects holds the stored objects after the moves, and byBlock the same by their blocks. Neither map changes.
	objects map[addr.Object]*storedObject
	byBlock map[addr.ConfigResource][]*storedObject
	// reads reports whether an object is read from its provider when it is loaded, or taken as stored.
	reads func(addr.Object) bool
	// unread counts the objects that -refresh=changed took as stored.
	unread int
	// pool is for the objects' values, which the plan keeps to its end.
	pool fastcty.Pool

	mu    sync.Mutex
	state *state.State
	drift []*plan.Change
}

// storedObject is one object of the state, at the address that the moves gave it.
type storedObject struct {
	at       addr.Object
	previous addr.Instance
	// record is kept as the prior state has it, or as it was last seen if the object is gone.
	record *state.Object
	// imported is set if this plan imports the object.
	imported *importTarget

	// loaded is set once current is the object as client now sees it, or that has failed.
	loaded, failed bool
	current        core.Object
	client         *core.Client
	// lastSeen is the stored value of an object that is gone.
	lastSeen cty.Value
}

// newPriorState takes over start, and changes it.
func newPriorState(j *job, start *state.State) *priorState {
	s := &priorState{
		session: j.session, moved: j.moved, state: start, reads: func(addr.Object) bool { return !j.header.SkipRefresh },
		objects: make(map[addr.Object]*storedObject, len(start.Objects)), byBlock: map[addr.ConfigResource][]*storedObject{},
	}
	for _, at := range start.Addresses() {
		o := &storedObject{at: at, previous: at.Instance, record: start.Objects[at]}
		if from, ok := j.moved.From[at.Instance]; ok {
			o.previous = from
		}
		s.objects[at] = o
		s.byBlock[at.Config()] = append(s.byBlock[at.Config()], o)
	}
	return s
}

// provider is the provider instance for an object that is not planned as a
// declared instance: that of its block if it still has one, or else its own.
func (o *storedObject) provider(program *eval.Program) addr.ProviderInstance {
	r := program.Resources[o.at.Config()]
	switch {
	case r == nil:
		return o.record.Provider
	case r.ProviderKey == nil:
		return addr.ProviderInstance{ProviderConfig: r.Provider.Addr}
	default:
		return addr.ProviderInstance{ProviderConfig: r.Provider.Addr, Key: o.record.Provider.Key}
	}
}

// providerNode is the block of that provider, or nil if the configuration lacks it.
func (o *storedObject) providerNode(program *eval.Program) *eval.Provider {
	return program.Providers[o.provider(program).ProviderConfig]
}

// providersOf lists the provider nodes of managed objects.
func providersOf(program *eval.Program, objects []*storedObject) (ids []int) {
	for _, o := range objects {
		if node := o.providerNode(program); node != nil && o.at.Mode == addr.Managed {
			ids = append(ids, node.ID)
		}
	}
	return slices.Compact(ids)
}

// set puts a record in the state; nil removes it.
func (s *priorState) set(at addr.Object, record *state.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if record == nil {
		delete(s.state.Objects, at)
	} else {
		s.state.Objects[at] = record
	}
}

func (s *priorState) apply(edit state.Edit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.Apply(edit)
}

// noteDrift records how a current object differs from what was stored, or that it moved.
func (s *priorState) noteDrift(o *storedObject, stored core.Object) {
	drift := &plan.Change{
		Addr: o.at, Previous: o.previous, Provider: o.client.Addr,
		Action: plan.NoOp, Before: stored.PlanValue(), After: o.current.PlanValue(),
	}
	if !o.current.Exists() {
		drift.Action = plan.Delete
	} else if !schema.Equal(stored.Value, o.current.Value) || s.reads(o.at) && gainsSecrets(o.record, o.current) {
		drift.Action = plan.Update
	}
	if drift.Matters() && o.at.Deposed == "" {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.drift = append(s.drift, drift)
	}
}

// gainsSecrets reports whether the state lacks marks that the object's schema asks for, which counts as drift.
func gainsSecrets(record *state.Object, current core.Object) bool {
	return len(mark.Union(record.Sensitive, current.Sensitive)) > len(record.Sensitive)
}

// noteUnreadMoves records the moves of objects that a partial plan leaves out, since the state takes those all the same.
func (s *priorState) noteUnreadMoves(a *analysis.Result) {
	if !a.Selection.Partial() {
		return
	}
	for _, o := range s.objects {
		if o.loaded || o.previous == o.at.Instance || o.at.Mode != addr.Managed || o.at.Deposed != "" {
			continue
		}
		shape := a.Program.Schemas.Resource(o.record.Provider.Provider, o.at.Resource)
		if shape == nil {
			continue
		}
		if stored, err := core.Decode(o.at.Type, shape, o.record); err == nil {
			s.drift = append(s.drift, &plan.Change{
				Addr: o.at, Previous: o.previous, Provider: o.record.Provider,
				Action: plan.NoOp, Before: stored.PlanValue(), After: stored.PlanValue(),
			})
		}
	}
}

// forgetDriftAndMoves keeps out of a destroy's plan how the objects came to be as they are.
func (s *priorState) forgetDriftAndMoves() {
	s.drift = nil
	for _, o := range s.objects {
		o.previous = o.at.Instance
	}
}
