package schema

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/fastcty"
)

// Equal reports whether a.Equals(b) is known and true, in one pass over the
// values where cty makes several at every level.
func Equal(a, b cty.Value) bool {
	if a.IsNull() || b.IsNull() {
		return a.IsNull() && b.IsNull()
	}
	return comparison{}.same(a, b) && fastcty.SameType(a.Type(), b.Type())
}

// equalIgnoringUnknowns is equality in which any unknown value matches any other, and nulls
// and empty collections match whatever their types.
func equalIgnoringUnknowns(a, b cty.Value) bool { return comparison{unknownsMatch: true}.same(a, b) }

type comparison struct{ unknownsMatch bool }

func (c comparison) same(a, b cty.Value) bool {
	switch t, u := a.Type(), b.Type(); {
	case !a.IsKnown() || !b.IsKnown():
		return c.unknownsMatch && a.IsKnown() == b.IsKnown()
	case a.IsNull() || b.IsNull():
		return a.IsNull() && b.IsNull()
	case t == cty.String:
		return u == cty.String && a.AsString() == b.AsString()
	case t == cty.Bool:
		return u == cty.Bool && a == b
	case t == cty.Number && u == cty.Number && a.AsBigFloat().IsInt():
		return a.AsBigFloat().Cmp(b.AsBigFloat()) == 0
	case t.IsObjectType() && u.IsObjectType():
		return c.sameAttributes(a, b)
	case t.IsSetType() && u.IsSetType():
		return a.LengthInt() == b.LengthInt() && c.sameInAnyOrder(elements(a), elements(b))
	case isSequence(t) && isSequence(u):
		return a.LengthInt() == b.LengthInt() && slices.EqualFunc(elements(a), elements(b), c.same)
	case isKeyed(t) && isKeyed(u):
		return c.sameEntries(a, b)
	default:
		return !a.CanIterateElements() && a.RawEquals(b)
	}
}

func (c comparison) sameAttributes(a, b cty.Value) bool {
	for name := range a.Type().AttributeTypes() {
		if !b.Type().HasAttribute(name) || !c.same(a.GetAttr(name), b.GetAttr(name)) {
			return false
		}
	}
	return a.LengthInt() == b.LengthInt()
}

func (c comparison) sameEntries(a, b cty.Value) bool {
	if a.LengthInt() != b.LengthInt() {
		return false
	}
	for key, element := range a.Elements() {
		if other, ok := lookup(b, key); !ok || !c.same(element, other) {
			return false
		}
	}
	return true
}

// sameInAnyOrder compares the elements of two sets of one size. Equal sets
// nearly always iterate in the same order, which spares the hashing.
func (c comparison) sameInAnyOrder(a, b []cty.Value) bool {
	for len(a) > 0 && c.same(a[0], b[0]) {
		a, b = a[1:], b[1:]
	}
	if len(a) <= 1 {
		return len(a) == 0
	}
	unused := newSetMatcher(b)
	for _, element := range a {
		matches := func(other cty.Value) bool { return c.same(element, other) }
		if _, ok := unused.take(element, wholeValue, matches); !ok {
			return false
		}
	}
	return true
}
