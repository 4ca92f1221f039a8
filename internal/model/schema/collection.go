package schema

import (
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/fastcty"
)

// The functions here accept a value of any shape, where cty's methods panic.

func isPresent(v cty.Value) bool { return v.IsKnown() && !v.IsNull() }

func isIterable(v cty.Value) bool { return isPresent(v) && v.CanIterateElements() }

func isSequence(t cty.Type) bool { return t.IsListType() || t.IsTupleType() }

func isKeyed(t cty.Type) bool { return t.IsMapType() || t.IsObjectType() }

func hasAttribute(v cty.Value, name string) bool {
	return isPresent(v) && v.Type().IsObjectType() && v.Type().HasAttribute(name)
}

// elements returns what v holds.
func elements(v cty.Value) []cty.Value {
	if !isIterable(v) {
		return nil
	}
	return fastcty.ValueSlice(v)
}

// lookup returns the element of a list, tuple, map or object at a known key.
func lookup(v, key cty.Value) (cty.Value, bool) {
	switch t := v.Type(); {
	case !isPresent(v):
	case t.IsObjectType():
		if key.Type() == cty.String && t.HasAttribute(key.AsString()) {
			return v.GetAttr(key.AsString()), true
		}
	case t.IsMapType() || isSequence(t):
		if v.HasIndex(key).True() {
			return v.Index(key), true
		}
	}
	return cty.NullVal(cty.DynamicPseudoType), false
}

// stepInto extends the path of container to one of its elements. The result
// shares memory with path.
func stepInto(path cty.Path, container, key cty.Value) cty.Path {
	if container.Type().IsObjectType() {
		return stepTo(path, key.AsString())
	}
	return append(path, cty.IndexStep{Key: key})
}

func stepTo(path cty.Path, name string) cty.Path {
	return append(path, cty.GetAttrStep{Name: name})
}

// editElements passes each element of v through change.
func editElements(v cty.Value, change func(key, element cty.Value) (cty.Value, bool)) (cty.Value, bool) {
	if !isIterable(v) {
		return v, false
	}
	var keys, values []cty.Value
	anyChanged := false
	for key, element := range fastcty.Elements(v) {
		element, changed := change(key, element)
		keys, values, anyChanged = append(keys, key), append(values, element), anyChanged || changed
	}
	if !anyChanged {
		return v, false
	}
	if !isKeyed(v.Type()) {
		return sequenceLike(v.Type(), values), true
	}
	byKey := make(map[string]cty.Value, len(keys))
	for i, key := range keys {
		byKey[key.AsString()] = values[i]
	}
	return keyedLike(v.Type(), byKey), true
}

// sequenceLike builds a list or set if t is one and the values, of which there
// must be some, agree in type. Otherwise it builds a tuple.
func sequenceLike(t cty.Type, values []cty.Value) cty.Value {
	switch {
	case t.IsTupleType() || !fastcty.CanListVal(values):
		return cty.TupleVal(values)
	case t.IsSetType():
		return fastcty.SetVal(values)
	default:
		return cty.ListVal(values)
	}
}

// keyedLike builds a map if t is one and the values agree in type. Otherwise it builds an object.
func keyedLike(t cty.Type, values map[string]cty.Value) cty.Value {
	switch {
	case t.IsMapType() && len(values) == 0:
		return cty.MapValEmpty(t.ElementType())
	case t.IsMapType() && cty.CanMapVal(values):
		return cty.MapVal(values)
	default:
		return cty.ObjectVal(values)
	}
}
