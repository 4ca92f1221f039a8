package fastcty

import (
	"iter"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// Elements yields what v.Elements does, but sorts a set only the first time.
func Elements(v cty.Value) iter.Seq2[cty.Value, cty.Value] {
	if !isSlowSet(v) {
		return v.Elements()
	}
	return func(yield func(cty.Value, cty.Value) bool) {
		for _, element := range inOrder(v) {
			if !yield(element, element) {
				return
			}
		}
	}
}

// ValueSlice returns what v.AsValueSlice does, but sorts a set only the first time.
func ValueSlice(v cty.Value) []cty.Value {
	if isSlowSet(v) {
		return slices.Clone(inOrder(v))
	}
	return v.AsValueSlice()
}

// members yields the elements of v in order, with their names if it is a map or an object.
func members(v cty.Value) iter.Seq2[string, cty.Value] {
	return func(yield func(string, cty.Value) bool) {
		switch ty := v.Type(); {
		case v.LengthInt() == 0:
		case ty.IsObjectType():
			for _, name := range slices.Sorted(maps.Keys(ty.AttributeTypes())) {
				if !yield(name, v.GetAttr(name)) {
					return
				}
			}
		default:
			for key, element := range Elements(v) {
				name := ""
				if ty.IsMapType() {
					name = key.AsString()
				}
				if !yield(name, element) {
					return
				}
			}
		}
	}
}

// AnyPart reports whether v, or a part of it at any depth, passes a test. It visits the parts in no fixed order.
func AnyPart(v cty.Value, test func(cty.Value) bool) bool {
	if test(v) {
		return true
	}
	v, _ = v.Unmark()
	return AnyElement(v, func(element cty.Value) bool { return AnyPart(element, test) })
}

// AnyElement reports whether v has an element or attribute that passes a test. It visits them in no fixed order.
func AnyElement(v cty.Value, test func(cty.Value) bool) bool {
	switch {
	case !v.CanIterateElements() || !IsPresent(v) || v.LengthInt() == 0:
	case v.Type().IsObjectType():
		for name := range v.Type().AttributeTypes() {
			if test(v.GetAttr(name)) {
				return true
			}
		}
	default:
		for _, element := range Elements(v) {
			if test(element) {
				return true
			}
		}
	}
	return false
}

// IsWhollyKnown returns what v.IsWhollyKnown does.
func IsWhollyKnown(v cty.Value) bool {
	if !Enabled() {
		return v.IsWhollyKnown()
	}
	return !AnyPart(v, func(part cty.Value) bool { return !part.IsKnown() })
}

// ContainsMarked returns what v.ContainsMarked does. It does not look into a set, which carries the marks of its elements itself.
func ContainsMarked(v cty.Value) bool {
	if !Enabled() {
		return v.ContainsMarked()
	}
	return v.IsMarked() || !v.Type().IsSetType() && AnyElement(v, ContainsMarked)
}

// HasMarkDeep returns what v.HasMarkDeep does, likewise.
func HasMarkDeep(v cty.Value, mark any) bool {
	if !Enabled() {
		return v.HasMarkDeep(mark)
	}
	plain, _ := v.Unmark()
	return v.HasMark(mark) || !v.Type().IsSetType() && AnyElement(plain, func(element cty.Value) bool { return HasMarkDeep(element, mark) })
}
