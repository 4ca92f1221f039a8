package schema

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/zclconf/go-cty/cty"
)

// cty scans the JSON of a nested type again at each level, and some of AWS's are
// large and deep. So the usual kinds are read and written here, in one pass.

var (
	primitiveTypes  = map[string]cty.Type{`"string"`: cty.String, `"number"`: cty.Number, `"bool"`: cty.Bool}
	collectionTypes = map[string]func(cty.Type) cty.Type{`"list"`: cty.List, `"set"`: cty.Set, `"map"`: cty.Map}
)

// ParseType reads the JSON form of a type, in which providers declare theirs.
func ParseType(data []byte) (t cty.Type, err error) {
	if t, ok := primitiveTypes[string(data)]; ok {
		return t, nil
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(data))
	if t, ok := readUsualType(d); ok && d.InputOffset() == int64(len(data)) {
		return t, nil
	}
	// cty panics on an optional attribute that its object lacks.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("invalid type: %v", cause)
		}
	}()
	err = t.UnmarshalJSON(data)
	return t, err
}

func readUsualType(d *jsontext.Decoder) (t cty.Type, ok bool) {
	nested := skipToken(d, '[')
	kind, err := d.ReadValue()
	switch collect := collectionTypes[string(kind)]; {
	case err != nil:
	case !nested:
		t, ok = primitiveTypes[string(kind)]
		return t, ok
	case collect != nil:
		t, ok = readUsualType(d)
		t = collect(t)
	case string(kind) == `"object"` && skipToken(d, '{'):
		t, ok = readObjectType(d)
	}
	return t, ok && skipToken(d, ']')
}

func readObjectType(d *jsontext.Decoder) (t cty.Type, ok bool) {
	attributes := map[string]cty.Type{}
	for !skipToken(d, '}') {
		token, err := d.ReadToken()
		if err != nil {
			return t, false
		}
		name := token.String()
		if attributes[name], ok = readUsualType(d); !ok {
			return t, false
		}
	}
	return cty.Object(attributes), true
}

// skipToken reads the next token if it is of a kind.
func skipToken(d *jsontext.Decoder, kind jsontext.Kind) bool {
	if d.PeekKind() != kind {
		return false
	}
	_, err := d.ReadToken()
	return err == nil
}

// MarshalType returns the JSON form of a type.
func MarshalType(t cty.Type) ([]byte, error) { return appendType(nil, t) }

// appendType appends the JSON form of a type.
func appendType(data []byte, t cty.Type) (_ []byte, err error) {
	switch {
	case t.IsListType():
		data, err = appendType(append(data, `["list",`...), t.ElementType())
	case t.IsSetType():
		data, err = appendType(append(data, `["set",`...), t.ElementType())
	case t.IsObjectType() && len(t.OptionalAttributes()) == 0:
		data, err = appendAttributeTypes(append(data, `["object",`...), t.AttributeTypes())
	default:
		whole, err := t.MarshalJSON()
		return append(data, whole...), err
	}
	return append(data, ']'), err
}

func appendAttributeTypes(data []byte, attributes map[string]cty.Type) (_ []byte, err error) {
	data = append(data, '{')
	for i, name := range slices.Sorted(maps.Keys(attributes)) {
		if i > 0 {
			data = append(data, ',')
		}
		if data, err = jsontext.AppendQuote(data, name); err != nil {
			return nil, err
		}
		if data, err = appendType(append(data, ':'), attributes[name]); err != nil {
			return nil, err
		}
	}
	return append(data, '}'), nil
}
