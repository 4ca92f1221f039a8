package state

import (
	"maps"
	"slices"

	"loam/internal/base/addr"
)

// History holds the inputs of the applies to which something in the state still owes its value.
// After an apply that succeeds in full, that is one apply.
type History struct {
	// Inputs is keyed by the id of an apply. The fingerprints are never changed in place.
	Inputs map[string]Fingerprints
	// Outputs gives the apply that last evaluated each root output.
	Outputs map[string]string
	// Complete is the last apply that left nothing out and did not fail, or is empty.
	Complete string
}

// Applied says when an object last matched its configuration. It is zero if that is not known.
type Applied struct {
	// By is the id of the apply.
	By string `json:"by"`
	// Block is the address that the object's block had then.
	Block string `json:"block"`
	// Refreshed is set if a refresh has changed the object since.
	Refreshed bool `json:"refreshed,omitzero"`
}

// AppliedBy is the note for an object that an apply has just made to match its block.
func AppliedBy(id string, at addr.Instance) Applied {
	if id == "" {
		return Applied{}
	}
	return Applied{By: id, Block: at.Config().String()}
}

// KeepApplied gives the new result of a data source the note of the earlier one, if it is the same.
func (o *Object) KeepApplied(earlier *Object) {
	if sameJSON(o.Attributes, earlier.Attributes) {
		o.Applied = earlier.Applied
	}
}

// HistoryEdit says what an apply has brought up to date without writing it.
type HistoryEdit struct {
	// By is the id of the apply. Its first edit has the Inputs, and its last may have better ones.
	By       string       `json:"by"`
	Inputs   Fingerprints `json:"inputs,omitzero"`
	Objects  []Address    `json:"objects,omitempty"`
	Outputs  []string     `json:"outputs,omitempty"`
	Complete bool         `json:"complete,omitzero"`
}

func (s *State) editHistory(edit *HistoryEdit) {
	h := &s.History
	if h.Inputs == nil {
		h.Inputs, h.Outputs = map[string]Fingerprints{}, map[string]string{}
	}
	if edit.Inputs != nil {
		h.Inputs[edit.By] = edit.Inputs
	}
	for _, at := range edit.Objects {
		if object := s.Objects[addr.Object(at)]; object != nil {
			changed := *object
			changed.Applied = AppliedBy(edit.By, at.Instance)
			s.Objects[addr.Object(at)] = &changed
		}
	}
	for _, name := range edit.Outputs {
		h.Outputs[name] = edit.By
	}
	if edit.Complete {
		h.Complete = edit.By
	}
}

// sameHistory compares what the objects' notes do not hold.
func (s *State) sameHistory(o *State) bool {
	for name := range s.Outputs {
		if s.History.Outputs[name] != o.History.Outputs[name] {
			return false
		}
	}
	return s.Empty() || s.History.Complete == o.History.Complete
}

type historyJSON struct {
	// Serial is the state's. With another, a program that keeps the key without knowing it has written since.
	Serial   uint64 `json:"serial"`
	Complete string `json:"complete,omitzero"`
	// Base is the inputs of one apply, and Applies holds the difference from that for each.
	Base    Fingerprints            `json:"base"`
	Applies map[string]Fingerprints `json:"applies"`
	// Objects and Outputs give the apply of each.
	Objects sharedNote `json:"objects,omitzero"`
	Outputs sharedNote `json:"outputs,omitzero"`
	// Refreshed is not empty for the objects that are so.
	Refreshed sharedNote `json:"refreshed,omitzero"`
	// Blocks has the earlier block of each object that has moved since.
	Blocks sharedNote `json:"blocks,omitzero"`
}

// encodeHistory leaves out the applies that nothing refers to. It returns nil if that is all.
func (s *State) encodeHistory() *historyJSON {
	if len(s.History.Inputs) == 0 || s.Empty() {
		return nil
	}
	outputs := map[string][]string{}
	for name := range s.Outputs {
		by := s.History.Outputs[name]
		outputs[by] = append(outputs[by], name)
	}
	h := &historyJSON{
		Serial: s.Serial, Complete: s.History.Complete, Applies: map[string]Fingerprints{}, Outputs: newSharedNote(outputs),
		Objects: s.shareNote(func(_ addr.Object, o *Object) string { return o.Applied.By }),
		Refreshed: s.shareNote(func(_ addr.Object, o *Object) string {
			if o.Applied.Refreshed {
				return "yes"
			}
			return ""
		}),
		Blocks: s.shareNote(func(at addr.Object, o *Object) string {
			if o.Applied.Block == at.Config().String() {
				return ""
			}
			return o.Applied.Block
		}),
	}
	for _, id := range slices.Concat([]string{h.Complete}, h.Objects.values(), h.Outputs.values()) {
		inputs, ok := s.History.Inputs[id]
		switch {
		case !ok || h.Applies[id] != nil:
		case len(h.Applies) == 0:
			h.Base, h.Applies[id] = inputs, Fingerprints{}
		default:
			h.Applies[id] = inputs.minus(h.Base)
		}
	}
	if len(h.Applies) == 0 {
		return nil
	}
	return h
}

func (s *State) readHistory(h *historyJSON) {
	if h == nil || h.Serial != s.Serial {
		return
	}
	s.History = History{Inputs: map[string]Fingerprints{}, Outputs: map[string]string{}, Complete: h.Complete}
	for id, difference := range h.Applies {
		s.History.Inputs[id] = h.Base.plus(difference)
	}
	ofOutput := h.Outputs.byName()
	for name := range s.Outputs {
		s.History.Outputs[name] = ofOutput(name)
	}
	by, refreshed, earlierBlock := h.Objects.byObject(), h.Refreshed.byObject(), h.Blocks.byObject()
	for at, object := range s.Objects {
		object.Applied = AppliedBy(by(at), at.Instance)
		if block := earlierBlock(at); block != "" {
			object.Applied.Block = block
		}
		object.Applied.Refreshed = refreshed(at) != ""
	}
}

func (h History) clone() History {
	h.Inputs, h.Outputs = maps.Clone(h.Inputs), maps.Clone(h.Outputs)
	return h
}
