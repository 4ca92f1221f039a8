package state

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/fastcty"
)

// Baseline holds, by name, the attributes of an object that an apply left otherwise than the object's record has them:
// it changed them through other objects, as a rule changes its group, or the provider only echoed the plan.
// The next refresh that is stored drops the baseline.
type Baseline map[string]SideEffect

// SideEffect is the value of one attribute at the end of an apply. One that may hold a secret has only a digest.
type SideEffect struct {
	Value  json.RawMessage `json:"value,omitzero"`
	Digest string          `json:"digest,omitzero"`
}

// NewSideEffect encodes a value, which has no marks, by the type that its schema gives it.
func NewSideEffect(value cty.Value, t cty.Type, secret bool) (SideEffect, error) {
	encoded, err := fastcty.Marshal(value, t)
	if !secret {
		return SideEffect{Value: encoded}, err
	}
	sum := sha256.Sum256(encoded)
	return SideEffect{Digest: hex.EncodeToString(sum[:16])}, err
}

// Over returns a stored object with the attributes of the baseline. One of which there is only a digest
// is taken from the current object if that matches. Neither object has marks, and both are of the type t.
func (b Baseline) Over(stored, current cty.Value, t cty.Type) cty.Value {
	if len(b) == 0 {
		return stored
	}
	attributes := stored.AsValueMap()
	for name, effect := range b {
		if !t.HasAttribute(name) {
			continue
		}
		if effect.Digest == "" {
			if value, err := fastcty.Unmarshal(effect.Value, t.AttributeType(name)); err == nil {
				attributes[name] = value
			}
		} else if now, err := NewSideEffect(current.GetAttr(name), t.AttributeType(name), true); err == nil && now.Digest == effect.Digest {
			attributes[name] = current.GetAttr(name)
		}
	}
	return cty.ObjectVal(attributes)
}

// Equal reports whether two baselines record the same.
func (b Baseline) Equal(other Baseline) bool {
	return maps.EqualFunc(b, other, func(x, y SideEffect) bool { return x.Digest == y.Digest && sameJSON(x.Value, y.Value) })
}

// baselinesJSON is keyed by instance address.
type baselinesJSON map[string]baselineJSON

// baselineJSON names its object's id for the same reason as owedJSON.
type baselineJSON struct {
	ID         string   `json:"id"`
	Attributes Baseline `json:"attributes"`
}

func (s *State) encodeBaselines() baselinesJSON {
	all := baselinesJSON{}
	for at, object := range s.Objects {
		if len(object.Baseline) > 0 && at.Deposed == "" {
			all[at.Instance.String()] = baselineJSON{object.ID(), object.Baseline}
		}
	}
	return all
}

func (s *State) readBaselines(all baselinesJSON) {
	for address, baseline := range all {
		at, err := addr.ParseInstance(address)
		if object := s.Objects[at.Current()]; err == nil && object != nil && object.ID() == baseline.ID {
			object.Baseline = baseline.Attributes
		}
	}
}
