package fastcty

import (
	"maps"
	"reflect"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// The types of some AWS blocks have hundreds of thousands of parts. A value shares nearly all
// of them with its schema, so the functions here do not descend into an object type that both sides share.

// SameType returns what t.Equals(u) does.
func SameType(t, u cty.Type) bool {
	if !Enabled() {
		return t.Equals(u)
	}
	return matchParts(t, u, SameType) && (!t.IsObjectType() || maps.Equal(t.OptionalAttributes(), u.OptionalAttributes()))
}

// Conforms reports whether given.TestConformance(want) finds nothing wrong.
func Conforms(given, want cty.Type) bool {
	if !Enabled() {
		return given.TestConformance(want) == nil
	}
	return want == cty.DynamicPseudoType || matchParts(given, want, Conforms)
}

// matchParts reports whether two types are of one kind, and their parts match.
func matchParts(t, u cty.Type, match func(t, u cty.Type) bool) bool {
	switch {
	case t.IsObjectType() && u.IsObjectType():
		ours, theirs := t.AttributeTypes(), u.AttributeTypes()
		return reflect.ValueOf(ours).Pointer() == reflect.ValueOf(theirs).Pointer() || maps.EqualFunc(ours, theirs, match)
	case t.IsTupleType() && u.IsTupleType():
		ours, theirs := t.TupleElementTypes(), u.TupleElementTypes()
		return len(ours) > 0 && len(ours) == len(theirs) && &ours[0] == &theirs[0] || slices.EqualFunc(ours, theirs, match)
	case t.IsListType() && u.IsListType(), t.IsSetType() && u.IsSetType(), t.IsMapType() && u.IsMapType():
		return match(t.ElementType(), u.ElementType())
	default:
		return t.Equals(u)
	}
}

// CanListVal returns what cty.CanListVal does.
func CanListVal(values []cty.Value) bool {
	first := cty.DynamicPseudoType
	for _, v := range values {
		if first == cty.DynamicPseudoType {
			first = v.Type()
		} else if v.Type() != cty.DynamicPseudoType && !SameType(first, v.Type()) {
			return false
		}
	}
	return true
}
