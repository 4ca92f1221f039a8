package fastcty

import (
	"bytes"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// Unmarshal returns what ctyjson.Unmarshal does, which starts a decoder for each value and reads it again at every level.
func Unmarshal(data []byte, ty cty.Type) (cty.Value, error) {
	if Enabled() {
		if v, ok := readValue(jsontext.NewDecoder(bytes.NewBuffer(data)), ty); ok {
			return v, nil
		}
	}
	return ctyjson.Unmarshal(data, ty)
}

// readValue returns false unless the JSON has just the form that cty writes.
func readValue(in *jsontext.Decoder, ty cty.Type) (cty.Value, bool) {
	if ty == cty.DynamicPseudoType && in.PeekKind() == '{' {
		return readDynamic(in)
	}
	token, err := in.ReadToken()
	kind := token.Kind()
	switch {
	case err != nil:
	case kind == 'n':
		return cty.NullVal(ty), true
	case kind == '"' && ty == cty.String:
		return cty.StringVal(token.String()), true
	case kind == '0' && ty == cty.Number:
		v, err := cty.ParseNumberVal(token.String())
		return v, err == nil
	case (kind == 't' || kind == 'f') && ty == cty.Bool:
		return cty.BoolVal(token.Bool()), true
	case kind == '[' && IsSequence(ty):
		return readSequence(in, ty)
	case kind == '{' && IsMapLike(ty):
		return readEntries(in, ty)
	}
	return cty.NilVal, false
}

func readSequence(in *jsontext.Decoder, ty cty.Type) (cty.Value, bool) {
	var elements []cty.Value
	for in.PeekKind() != ']' {
		member := memberType(ty, "", len(elements))
		if member == cty.NilType {
			return cty.NilVal, false
		}
		element, ok := readValue(in, member)
		if !ok {
			return cty.NilVal, false
		}
		elements = append(elements, element)
	}
	if _, err := in.ReadToken(); err != nil || ty.IsTupleType() && len(elements) < ty.Length() {
		return cty.NilVal, false
	}
	return sequenceOf(ty, elements), true
}

// sequenceOf builds a list, set or tuple of the same kind as ty.
func sequenceOf(ty cty.Type, elements []cty.Value) cty.Value {
	switch {
	case !ty.IsSetType():
		return SequenceLike(ty, elements)
	case len(elements) == 0:
		return cty.SetValEmpty(ty.ElementType())
	}
	return SetVal(elements)
}

func readEntries(in *jsontext.Decoder, ty cty.Type) (cty.Value, bool) {
	entries := map[string]cty.Value{}
	for in.PeekKind() != '}' {
		token, err := in.ReadToken()
		if err != nil {
			return cty.NilVal, false
		}
		name := token.String()
		member := memberType(ty, name, 0)
		ok := member != cty.NilType
		if ok {
			entries[name], ok = readValue(in, member)
		}
		if !ok {
			return cty.NilVal, false
		}
	}
	if _, err := in.ReadToken(); err != nil {
		return cty.NilVal, false
	}
	if ty.IsObjectType() {
		for name, member := range ty.AttributeTypes() {
			if _, given := entries[name]; !given {
				entries[name] = cty.NullVal(member)
			}
		}
	}
	return entriesOf(ty, entries), true
}

// entriesOf builds a map or object of the same kind as ty.
func entriesOf(ty cty.Type, entries map[string]cty.Value) cty.Value {
	switch {
	case ty.IsObjectType():
		return cty.ObjectVal(entries)
	case len(entries) == 0:
		return cty.MapValEmpty(ty.ElementType())
	}
	return cty.MapVal(entries)
}

// readDynamic reads a value that has its type beside it.
func readDynamic(in *jsontext.Decoder) (cty.Value, bool) {
	var typed struct {
		Value jsontext.Value `json:"value"`
		Type  jsontext.Value `json:"type"`
	}
	if jsonv2.UnmarshalDecode(in, &typed, jsonv2.RejectUnknownMembers(true)) != nil {
		return cty.NilVal, false
	}
	ty := parseType(typed.Type)
	if ty == cty.NilType {
		return cty.NilVal, false
	}
	return readValue(jsontext.NewDecoder(bytes.NewBuffer(typed.Value)), ty)
}
