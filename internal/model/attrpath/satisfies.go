package attrpath

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/fastcty"
	"loam/internal/model/schema"
)

// Satisfies reports whether an attribute is as configured. Inside it, what is not set may be anything.
func Satisfies(actual, configured cty.Value) bool {
	return actual.IsNull() == configured.IsNull() && covers(Unmarked(actual), Unmarked(configured))
}

func covers(actual, configured cty.Value) bool {
	t, u := configured.Type(), actual.Type()
	switch {
	case configured.IsNull() || schema.Equal(actual, configured):
		return true
	case !configured.IsKnown() || !actual.IsKnown():
		return configured.IsKnown() == actual.IsKnown()
	case actual.IsNull() || !configured.CanIterateElements() || !actual.CanIterateElements():
		return false
	case actual.LengthInt() != configured.LengthInt() || t.IsSetType() != u.IsSetType():
		return false
	case t.IsSetType():
		return (t.ElementType().IsObjectType() || !fastcty.IsWhollyKnown(configured)) && coversSet(fastcty.ValueSlice(actual), fastcty.ValueSlice(configured))
	}
	for key, inner := range configured.Elements() {
		if !covers(Element(actual, cty.IndexStep{Key: key}), inner) {
			return false
		}
	}
	return true
}

// coversSet looks for each configured element only among those that have the same texts.
func coversSet(actual, configured []cty.Value) bool {
	texts := sharedTexts(configured)
	unused := map[string][]cty.Value{}
	for _, element := range actual {
		key := texts(element)
		unused[key] = append(unused[key], element)
	}
	for _, inner := range configured {
		key := texts(inner)
		candidates := unused[key]
		i := slices.IndexFunc(candidates, func(actual cty.Value) bool { return covers(actual, inner) })
		if i < 0 {
			return false
		}
		candidates[i] = candidates[0]
		unused[key] = candidates[1:]
	}
	return true
}

// sharedTexts returns a function that joins those string attributes of an object which all of objects set.
func sharedTexts(objects []cty.Value) func(cty.Value) string {
	text := func(object cty.Value, name string) (string, bool) {
		if v := Get(object, cty.GetAttrPath(name)); v.Type() == cty.String && v.IsKnown() && !v.IsNull() {
			return v.AsString(), true
		}
		return "", false
	}
	var names []string
	if len(objects) > 0 && objects[0].Type().IsObjectType() {
		for name := range objects[0].Type().AttributeTypes() {
			if !slices.ContainsFunc(objects, func(object cty.Value) bool { _, ok := text(object, name); return !ok }) {
				names = append(names, name)
			}
		}
	}
	return func(object cty.Value) (joined string) {
		for _, name := range names {
			part, _ := text(object, name)
			joined += part + "\x00"
		}
		return joined
	}
}
