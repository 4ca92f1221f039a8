package applier

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"loam/internal/base/addr"
	"loam/internal/base/environ"
	"loam/internal/base/fastcty"
	"loam/internal/engine/analysis"
	"loam/internal/engine/fingerprint"
	"loam/internal/model/plan"
	"loam/internal/model/state"
)

// history notes in the state which objects and outputs match the inputs of this apply.
// Those that it leaves out, or fails to change, keep the note of an earlier one.
type history struct {
	plan *plan.Plan
	env  environ.Env
	// id is empty, and first nil, if the apply notes nothing.
	id string
	// first has the inputs, and all that the plan found to match them.
	first *state.HistoryEdit
	// unknownOutputs holds the root outputs whose values the plan does not have.
	unknownOutputs map[string]bool
	partial        bool
}

func newHistory(p *plan.Plan, selection analysis.Selection, env environ.Env) history {
	h := history{plan: p, env: env, unknownOutputs: map[string]bool{}, partial: selection.Partial() || len(p.Deferred) > 0}
	if p.Inputs == nil {
		return h
	}
	first := &state.HistoryEdit{}
	if p.HasChanges() {
		first.Inputs = fingerprint.Provisional(p, env)
	} else {
		first.Inputs = fingerprint.Settle(p.Inputs, p.Prior, env)
	}
	for _, change := range p.Changes {
		if change.Action == plan.NoOp && change.Addr.Deposed == "" {
			first.Objects = append(first.Objects, state.Address(change.Addr))
		}
	}
	for at := range p.Prior.Objects {
		if at.Mode == addr.Data && p.Deferred[at.Config()] == "" && selection.Has(at.Instance) {
			first.Objects = append(first.Objects, state.Address(at))
		}
	}
	for _, change := range p.Outputs {
		if !fastcty.IsWhollyKnown(change.After) {
			h.unknownOutputs[change.Name] = true
		} else if !change.After.IsNull() {
			first.Outputs = append(first.Outputs, change.Name)
		}
	}
	if p.HasChanges() || h.correctsAny(first) || !p.Prior.Equal(p.Stored) {
		h.id = applyID(p, first.Inputs)
		first.By, h.first = h.id, first
	}
	return h
}

// correctsAny reports whether the state says, of anything in an edit, that it was applied with other inputs.
// Only that is a reason to write a state in which nothing else changes: to have no note at all is none.
func (h history) correctsAny(edit *state.HistoryEdit) bool {
	stored := h.plan.Prior
	applies := map[string]bool{}
	for _, at := range edit.Objects {
		if object := stored.Objects[addr.Object(at)]; object != nil {
			applies[object.Applied.By] = true
		}
	}
	for _, name := range edit.Outputs {
		applies[stored.History.Outputs[name]] = true
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(applies)), func(id string) bool {
		earlier, ok := stored.History.Inputs[id]
		return ok && (!earlier.Contains(edit.Inputs) || !h.partial && len(earlier) > len(edit.Inputs))
	})
}

// applyID differs between any two applies that write one state.
func applyID(p *plan.Plan, taken state.Fingerprints) string {
	inputs, _ := taken.MarshalText() // It never fails.
	sum := sha256.Sum256(fmt.Append(inputs, p.Stored.Serial, slices.Sorted(maps.Keys(p.Stored.History.Inputs))))
	return base64.RawURLEncoding.EncodeToString(sum[:6])
}

// ofOutput is for a root output that the apply has evaluated.
func (h history) ofOutput(name string) *state.HistoryEdit {
	if h.id == "" || !h.unknownOutputs[name] {
		return nil
	}
	return &state.HistoryEdit{By: h.id, Outputs: []string{name}}
}

// ofUnchanged is for an object whose update turned out to be needless.
func (h history) ofUnchanged(at addr.Object) *state.HistoryEdit {
	if h.id == "" {
		return nil
	}
	return &state.HistoryEdit{By: h.id, Objects: []state.Address{state.Address(at)}}
}

// noteRead gives a data source that the apply has read its note.
func (h history) noteRead(at addr.Instance, record *state.Object) {
	record.Applied = state.AppliedBy(h.id, at)
	if earlier := h.plan.Prior.Objects[at.Current()]; earlier != nil && h.id == "" { // A check reads again in every apply.
		record.KeepApplied(earlier)
	}
}

// last is for the end of the apply, when it is known which texts the state holds.
func (h history) last(written *state.Memory, succeeded bool) *state.HistoryEdit {
	if h.id == "" {
		return nil
	}
	edit := &state.HistoryEdit{By: h.id, Complete: succeeded && !h.partial}
	if h.plan.HasChanges() {
		edit.Inputs = fingerprint.Settle(h.plan.Inputs, written.Snapshot(), h.env)
	}
	return edit
}
