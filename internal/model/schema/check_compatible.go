package schema

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/fastcty"
)

// CheckCompatible returns the ways in which actual, a final plan or the result
// of an apply, departs from what was known in planned. The errors are
// cty.PathErrors that quote no values.
func (b *Block) CheckCompatible(planned, actual cty.Value) []error {
	var found violations
	found.checkObjectKept(b, planned, actual, newPath())
	return found
}

// compatibilityCheck checks that actual has every value that planned knew.
type compatibilityCheck func(f *violations, planned, actual cty.Value, path cty.Path)

// checkPresenceKept reports whether both values have contents to compare.
func (f *violations) checkPresenceKept(planned, actual cty.Value, path cty.Path) bool {
	switch {
	case !planned.IsKnown():
	case !actual.IsKnown():
		f.add(path, "was known in the plan, but is now unknown")
	case planned.IsNull() && !actual.IsNull():
		f.add(path, "was null in the plan, but now has a value")
	case actual.IsNull() && !planned.IsNull():
		f.add(path, "had a value in the plan, but is now null")
	default:
		return !planned.IsNull()
	}
	return false
}

func (f *violations) checkObjectKept(b *Block, planned, actual cty.Value, path cty.Path) {
	if !f.checkPresenceKept(planned, actual, path) {
		return
	}
	for _, m := range b.members().all {
		before, after := m.in(planned), m.in(actual)
		switch {
		case before.IsNull() && after.IsNull():
		case m.attr == nil:
			f.checkBlocksKept(m.nested, before, after, stepTo(path, m.name))
		case !fastcty.Conforms(after.Type(), before.Type()):
			f.add(stepTo(path, m.name), "no longer has the planned type")
		default:
			count := len(*f)
			f.checkValueKept(before, after, stepTo(path, m.name))
			f.mergeIfSensitive(count, m, path)
		}
	}
}

func (f *violations) checkBlocksKept(n *Nested, planned, actual cty.Value, path cty.Path) {
	if n.isSingle() {
		f.checkObjectKept(n.Block, planned, actual, path)
	} else if isIterable(planned) && isIterable(actual) {
		f.checkElementsKept(planned, actual, path, func(f *violations, planned, actual cty.Value, path cty.Path) {
			f.checkObjectKept(n.Block, planned, actual, path)
		})
	}
}

func (f *violations) checkValueKept(planned, actual cty.Value, path cty.Path) {
	switch {
	case planned.Type() == cty.DynamicPseudoType:
	case !planned.IsKnown():
		if included := planned.Range().Includes(actual); included.IsKnown() && included.False() {
			f.add(path, "is outside the range of values that the plan allowed")
		}
	case !f.checkPresenceKept(planned, actual, path):
	case isIterable(planned) && isIterable(actual):
		f.checkElementsKept(planned, actual, path, (*violations).checkValueKept)
	case !equalIgnoringUnknowns(planned, actual):
		f.add(path, "differs from the planned value")
	}
}

func (f *violations) checkElementsKept(planned, actual cty.Value, path cty.Path, check compatibilityCheck) {
	want, got := planned.LengthInt(), actual.LengthInt()
	// A set shrinks when unknown elements turn out to be equal.
	isSet := planned.Type().IsSetType()
	switch {
	case got > want, got < want && !isSet:
		f.add(path, "has %d elements, but the plan had %d", got, want)
	case isSet:
		f.checkSetKept(elements(planned), elements(actual), path, check)
	default:
		for key, before := range planned.Elements() {
			if after, ok := lookup(actual, key); ok {
				check(f, before, after, stepInto(path, planned, key))
			} else {
				f.add(stepInto(path, planned, key), "was in the plan, but is now gone")
			}
		}
	}
}

// checkSetKept checks that each element of either set has a counterpart in the other.
func (f *violations) checkSetKept(planned, actual []cty.Value, path cty.Path, check compatibilityCheck) {
	results := newSetMatcher(actual)
	for _, before := range planned {
		found := false
		for _, i := range results.candidates(before, knownParts(before)) {
			if found && results.used[i] {
				continue
			}
			var differences violations
			if check(&differences, before, actual[i], path); differences == nil {
				found, results.used[i] = true, true
			}
		}
		if !found {
			f.add(path, "has lost an element that was in the plan")
			return
		}
	}
	if slices.Contains(results.used, false) {
		f.add(path, "has an element that was not in the plan")
	}
}

// knownParts looks at the parts that are settled in planned, down through objects and lists.
func knownParts(planned cty.Value) partialHash {
	t := planned.Type()
	if fastcty.IsWhollyKnown(planned) && !t.HasDynamicTypes() {
		return wholeValue
	}
	if !isPresent(planned) || !t.IsObjectType() && !isSequence(t) {
		return partialHash{"?", func(cty.Value) uint64 { return 0 }}
	}
	var keys []cty.Value
	var parts []partialHash
	var name strings.Builder
	for key, element := range planned.Elements() {
		part := knownParts(element)
		keys, parts = append(keys, key), append(parts, part)
		if t.IsObjectType() {
			name.WriteString(key.AsString())
		}
		name.WriteString("(" + part.name + ")")
	}
	return partialHash{name.String(), func(v cty.Value) uint64 {
		var hash uint64
		for i, key := range keys {
			element, _ := lookup(v, key)
			hash = hashEntry("", hash+parts[i].hash(element))
		}
		return hash
	}}
}
