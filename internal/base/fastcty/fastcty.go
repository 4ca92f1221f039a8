// Package fastcty converts, unifies, walks, encodes and decodes values with the results of cty, but in linear time.
// Its fast paths cover only cases that succeed, and leave errors and doubtful cases to cty.
package fastcty

import (
	"slices"
	"sync/atomic"

	"github.com/zclconf/go-cty/cty"
)

var disabled atomic.Bool

// SetEnabled turns the fast paths of this package and of package optimize on or off, for the whole process.
// They are on unless LOAM_FAST_PATHS=off.
func SetEnabled(on bool) { disabled.Store(!on) }

// Enabled reports whether the fast paths are on.
func Enabled() bool { return !disabled.Load() }

// IsPresent reports whether v is known and not null.
func IsPresent(v cty.Value) bool { return v.IsKnown() && !v.IsNull() }

// IsListLike reports whether ty is a list or a tuple.
func IsListLike(ty cty.Type) bool { return ty.IsListType() || ty.IsTupleType() }

// IsMapLike reports whether ty is a map or an object.
func IsMapLike(ty cty.Type) bool { return ty.IsMapType() || ty.IsObjectType() }

// IsSequence reports whether ty is a list, a tuple or a set.
func IsSequence(ty cty.Type) bool { return IsListLike(ty) || ty.IsSetType() }

// SequenceLike returns a list if from is a collection type, and otherwise a tuple.
func SequenceLike(from cty.Type, elements []cty.Value) cty.Value {
	switch {
	case !from.IsCollectionType():
		return cty.TupleVal(elements)
	case len(elements) == 0:
		return cty.ListValEmpty(from.ElementType())
	}
	return cty.ListVal(elements)
}

// TypesOf returns the type of each value.
func TypesOf(values []cty.Value) []cty.Type {
	types := make([]cty.Type, len(values))
	for i, v := range values {
		types[i] = v.Type()
	}
	return types
}

// AllAre reports whether every type passes a test.
func AllAre(types []cty.Type, test func(cty.Type) bool) bool {
	return !slices.ContainsFunc(types, func(ty cty.Type) bool { return !test(ty) })
}
