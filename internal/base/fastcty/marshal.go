package fastcty

import (
	"encoding/json"
	"strconv"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// Marshal returns what ctyjson.Marshal does, which walks the whole type and sorts each set.
func Marshal(v cty.Value, ty cty.Type) ([]byte, error) {
	var out jsonWriter
	if Enabled() && Conforms(v.Type(), ty) && out.value(v, ty) {
		return out, nil
	}
	return ctyjson.Marshal(v, ty)
}

type jsonWriter []byte

func (w *jsonWriter) value(v cty.Value, ty cty.Type) bool {
	switch {
	case v.IsMarked() || !v.IsKnown():
		return false
	case ty == cty.DynamicPseudoType:
	case v.IsNull():
		*w = append(*w, "null"...)
		return true
	case ty == cty.String:
		return w.add(json.Marshal(v.AsString()))
	case ty == cty.Bool:
		*w = strconv.AppendBool(*w, isTrue(v))
		return true
	case ty == cty.Number:
		if n, ok := wholeNumber(v.AsBigFloat()); ok && isShort(n) {
			*w = strconv.AppendInt(*w, n, 10)
			return true
		}
	case IsSequence(ty):
		return w.elements(v, ty, '[', ']')
	case IsMapLike(ty):
		return w.elements(v, ty, '{', '}')
	}
	return w.add(ctyjson.Marshal(v, ty))
}

// isShort reports whether even a float32 has every digit of n. cty writes only the digits that a number's precision needs.
func isShort(n int64) bool { return -1<<24 < n && n < 1<<24 }

func (w *jsonWriter) add(data []byte, err error) bool {
	*w = append(*w, data...)
	return err == nil
}

func (w *jsonWriter) elements(v cty.Value, ty cty.Type, start, end byte) bool {
	*w = append(*w, start)
	position := 0
	for name, element := range members(v) {
		if position > 0 {
			*w = append(*w, ',')
		}
		if IsMapLike(ty) {
			w.add(json.Marshal(name)) // A string always has a JSON form.
			*w = append(*w, ':')
		}
		if !w.value(element, memberType(ty, name, position)) {
			return false
		}
		position++
	}
	*w = append(*w, end)
	return true
}

// memberType is the type of an element with a name or position, or cty.NilType if ty has no such element.
func memberType(ty cty.Type, name string, position int) cty.Type {
	switch {
	case ty.IsCollectionType():
		return ty.ElementType()
	case ty.IsObjectType():
		return ty.AttributeTypes()[name]
	case position < ty.Length():
		return ty.TupleElementType(position)
	}
	return cty.NilType
}
