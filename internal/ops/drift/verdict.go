package drift

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/fastcty"
	"loam/internal/engine/planeval"
	"loam/internal/model/attrpath"
	"loam/internal/model/plan"
	"loam/internal/model/schema"
)

// Verdict says what kind of drift a finding is.
type Verdict string

// The verdicts.
const (
	Gone     Verdict = "gone"
	Reverted Verdict = "reverted"
	// Unmanaged drift is of an argument that the configuration leaves unset, so no apply would undo it.
	Unmanaged Verdict = "unmanaged"
	// Computed drift is of a value that no configuration can set.
	Computed Verdict = "computed"
	// Accepted drift is of an argument whose new value the configuration asks for by now.
	Accepted           Verdict = "accepted"
	IgnoredByLifecycle Verdict = "ignore_changes"
	IgnoredByRule      Verdict = "ignore_drift"
	// Unchecked is for an object whose provider now looks in another place, so that nothing is known of its drift.
	Unchecked Verdict = "unchecked"

	// noDrift is for a value that the provider has only put in another form.
	noDrift Verdict = ""
)

// Matters reports whether somebody should act on drift of this kind.
func (v Verdict) Matters() bool { return v == Gone || v == Reverted || v == Unmanaged }

// change is the drift in one part of an object.
type change struct {
	object
	path                      cty.Path
	before, after, configured cty.Value
	// readOnly is set if nothing differs that a configuration could set.
	readOnly bool
}

func (c change) verdict() Verdict {
	switch {
	case c.IgnoresChanges(c.path) && (!c.readOnly || !c.Block.Config.IgnoreAllChanges):
		return IgnoredByLifecycle
	case c.isReverted():
		return Reverted
	case attrpath.DifferOnlyIn(c.ignored, c.Expected, c.Prior(), c.path):
		return IgnoredByRule
	case c.readOnly:
		return Computed
	default:
		return c.verdictOnWhatStays()
	}
}

// isReverted reports whether an apply would undo the drift, whatever else the edits of the configuration ask for.
func (c change) isReverted() bool {
	keepsObject := c.Change != nil && (c.Action() == plan.NoOp || c.Action() == plan.Update)
	if planned := attrpath.Get(c.Planned(), c.path); keepsObject && fastcty.IsWhollyKnown(planned) {
		return !attrpath.Equal(c.after, planned) && (!c.readOnly || attrpath.Equal(c.before, planned))
	}
	return !c.readOnly && !c.isLeftToProvider() && !attrpath.Satisfies(c.after, c.configured)
}

// verdictOnWhatStays is for an argument that an apply would leave as it is now.
func (c change) verdictOnWhatStays() Verdict {
	wasAsConfigured, isAsConfigured := attrpath.Satisfies(c.before, c.configured), attrpath.Satisfies(c.after, c.configured)
	switch {
	case c.isLeftToProvider():
		return Unmanaged
	case wasAsConfigured && isAsConfigured: // What changed is unset inside a block.
		return Unmanaged
	case isAsConfigured:
		return Accepted
	case c.configured.IsNull() || countElements(c.before) != countElements(c.after): // The provider overlooks the difference.
		return Unmanaged
	case wasAsConfigured: // The provider takes both forms for what the configuration says.
		return noDrift
	case c.after.Type().IsPrimitiveType(): // It is the provider's form of what the configuration says by now.
		return Accepted
	default:
		return Unmanaged
	}
}

// isLeftToProvider reports whether the configuration says nothing about the value, and the provider may decide it.
// A schema does not say which blocks a provider may decide, so that is taken to be all that are not written.
func (c change) isLeftToProvider() bool {
	if holder, _, _ := c.shape.AttributeAt(c.path); holder == nil {
		return c.configured.IsNull() || schema.IsZero(attrpath.Unmarked(c.configured))
	}
	return c.configured.IsNull() && c.isComputed()
}

// countElements counts the elements of all the collections in a value.
func countElements(v cty.Value) (n int) {
	for _, part := range cty.DeepValues(attrpath.Unmarked(v)) {
		if part.Type().IsCollectionType() {
			n += attrpath.Length(part)
		}
	}
	return n
}

func (c change) isComputed() bool { return c.shape.IsComputed(c.path) }

// copies lists the entries of computed maps that only repeat the change of an entry in a configurable one, as "all tags" repeat "tags".
func (c change) copies() []cty.Path {
	if c.isComputed() {
		return nil
	}
	return slices.DeleteFunc(planeval.ComputedTwins(c.shape.Block, c.path), func(twin cty.Path) bool {
		return !attrpath.Equal(attrpath.Get(c.Expected, twin), c.before) || !attrpath.Equal(attrpath.Get(c.Prior(), twin), c.after)
	})
}
