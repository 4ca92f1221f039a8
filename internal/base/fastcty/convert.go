package fastcty

import (
	"math"
	"math/big"
	"strconv"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// Convert returns what convert.Convert does, but turns tuples and objects into
// lists, sets and maps in linear time, at any depth. It refuses a string that would become a number past the limit.
func Convert(v cty.Value, ty cty.Type) (cty.Value, error) {
	if ty == cty.DynamicPseudoType || SameType(v.Type(), ty.WithoutOptionalAttributesDeep()) {
		return v, nil
	}
	if err := checkNumerals(v, ty); err != nil {
		return cty.NilVal, err
	}
	if Enabled() {
		if result, ok := TryConvert(v, ty); ok {
			return result, nil
		}
	}
	return convert.Convert(v, ty)
}

// Unify returns the type that convert.UnifyUnsafe does, in linear time if there is one.
func Unify(types []cty.Type) cty.Type {
	if Enabled() {
		if ty, ok := TryUnify(types); ok {
			return ty
		}
	}
	ty, _ := convert.UnifyUnsafe(types)
	return ty
}

// TryConvert is the fast path of Convert alone. It returns false if the conversion fails or it is unsure.
func TryConvert(v cty.Value, to cty.Type) (cty.Value, bool) {
	from := v.Type()
	if to == cty.DynamicPseudoType || from.Equals(to) {
		return v, true
	}
	var result cty.Value
	var ok bool
	plain, _ := v.Unmark()
	switch {
	case from == cty.Number && to == cty.String && IsPresent(plain):
		result, ok = numberText(plain), true
	case !IsPresent(plain) || !plain.CanIterateElements() || plain.LengthInt() == 0:
		return convertStock(v, to)
	case from.IsTupleType() && (to.IsListType() || to.IsSetType()), IsMapLike(from) && to.IsMapType():
		result, ok = toCollection(plain, to)
	case from.IsObjectType() && to.IsObjectType():
		result, ok = toObject(plain, to)
	default:
		return convertStock(v, to)
	}
	return result.WithSameMarks(v), ok
}

// numberText spares small whole numbers, such as count.index, a search for the shortest form of 512 bits.
func numberText(v cty.Value) cty.Value {
	number := v.AsBigFloat()
	if n, accuracy := number.Int64(); accuracy == big.Exact && n > 0 && n < math.MaxInt32 {
		return cty.StringVal(strconv.FormatInt(n, 10))
	}
	return cty.StringVal(number.Text('f', -1))
}

func convertStock(v cty.Value, to cty.Type) (cty.Value, bool) {
	conversion := convert.GetConversionUnsafe(v.Type(), to)
	if conversion == nil {
		return cty.NilVal, false
	}
	result, err := conversion(v)
	return result, err == nil
}

// plainNull drops the marks of a null, as cty does on the way into an object or set.
func plainNull(v cty.Value) cty.Value {
	if v.IsNull() {
		return cty.NullVal(v.Type().WithoutOptionalAttributesDeep())
	}
	return v
}

func toObject(v cty.Value, to cty.Type) (cty.Value, bool) {
	attributes := make(map[string]cty.Value, len(to.AttributeTypes()))
	for name, ty := range to.AttributeTypes() {
		attribute, ok := cty.NullVal(ty), to.AttributeOptional(name)
		if v.Type().HasAttribute(name) {
			attribute, ok = TryConvert(v.GetAttr(name), ty)
		}
		if !ok {
			return cty.NilVal, false
		}
		attributes[name] = plainNull(attribute)
	}
	return cty.ObjectVal(attributes), true
}

func toCollection(v cty.Value, to cty.Type) (cty.Value, bool) {
	ty, ok := elementTarget(v.Type(), to)
	var keys, elements []cty.Value
	for key, element := range v.Elements() {
		keys, elements = append(keys, key), append(elements, element)
	}
	if !ok || !convertEach(elements, ty) {
		return cty.NilVal, false
	}
	// A target with "any" inside can leave the elements with different types.
	if types := distinctTypes(TypesOf(elements)); len(types) > 1 {
		if to.IsListType() || to.IsMapType() && (ty.IsCollectionType() || ty.IsObjectType()) {
			ty, ok = TryUnify(types)
			if !ok || v.Type().IsMapType() || !convertEach(elements, ty) {
				return cty.NilVal, false
			}
		}
		if !cty.CanListVal(elements) {
			return cty.NilVal, false
		}
	}
	return collect(to, keys, elements), true
}

// elementTarget returns the type to which each element is converted.
func elementTarget(from, to cty.Type) (cty.Type, bool) {
	if to.ElementType() != cty.DynamicPseudoType || from.IsMapType() {
		return to.ElementType(), true
	}
	members := distinctTypes(memberTypes(from))
	ty, ok := TryUnify(members)
	return ty, ok && (ty != cty.DynamicPseudoType || len(members) == 1 || to.IsMapType())
}

func convertEach(values []cty.Value, to cty.Type) bool {
	for i, v := range values {
		converted, ok := TryConvert(v, to)
		if !ok {
			return false
		}
		values[i] = converted
	}
	return true
}

// collect builds a collection of the same kind as like.
func collect(like cty.Type, keys, elements []cty.Value) cty.Value {
	switch {
	case like.IsListType():
		return cty.ListVal(elements)
	case like.IsSetType():
		for i, element := range elements {
			elements[i] = plainNull(element)
		}
		return SetVal(elements)
	}
	return cty.MapVal(byKey(keys, elements))
}

func byKey(keys, elements []cty.Value) map[string]cty.Value {
	entries := make(map[string]cty.Value, len(keys))
	for i, key := range keys {
		entries[key.AsString()] = elements[i]
	}
	return entries
}

// TryConvertBranch converts the chosen result of a conditional to the type that it has in common with the other result.
func TryConvertBranch(v cty.Value, other, unified cty.Type) (cty.Value, bool) {
	if !convertsDirectly(v, other, unified) {
		return cty.NilVal, false
	}
	return TryConvert(v, unified)
}

// convertsDirectly reports whether cty takes v to the unified type in one step.
// A tuple that meets a list, or an object that meets a map, goes by way of a
// collection of its own members, which can change the result.
func convertsDirectly(v cty.Value, other, unified cty.Type) bool {
	if ty := v.Type(); !other.IsListType() && !other.IsMapType() || !ty.IsTupleType() && !ty.IsObjectType() {
		return true
	}
	members := distinctTypes(memberTypes(v.Type()))
	own, ok := TryUnify(members)
	switch {
	case len(members) == 0:
		return true
	case !ok || !unified.IsCollectionType():
		return false
	}
	return own.Equals(unified.ElementType()) ||
		len(members) == 1 && IsPresent(v) && !unified.HasDynamicTypes() && !v.ContainsMarked()
}

// UniformAsList turns a tuple of one type into a list, which a function need not TryUnify.
func UniformAsList(v cty.Value) cty.Value {
	tuple, marks := v.Unmark()
	if !IsPresent(tuple) || !tuple.Type().IsTupleType() || len(distinctTypes(memberTypes(tuple.Type()))) != 1 {
		return v
	}
	return cty.ListVal(tuple.AsValueSlice()).WithMarks(marks)
}
