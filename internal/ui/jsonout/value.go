// Package jsonout writes the JSON documents that scripts read: a plan, a
// state, outputs and providers' schemas. It also writes and reads the redacted
// plan, from which a client draws a plan that was made on a server.
package jsonout

import (
	"encoding/json"
	"io"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/fastcty"
)

// stream writes what a json.Encoder does, without first holding all of a large document.
func stream(w io.Writer, document any) error {
	if err := jsonv2.MarshalWrite(w, document, jsonv1.DefaultOptionsV1()); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

// Value encodes v without its type or its marks. Numbers keep every digit. An
// unknown is left out of an object or a map, and is null anywhere else.
func Value(v cty.Value) json.RawMessage { return appendValue(nil, v) }

// Type encodes a type. One that JSON has no form for is given as dynamic.
func Type(ty cty.Type) json.RawMessage {
	if ty != cty.NilType {
		if encoded, err := ty.MarshalJSON(); err == nil {
			return encoded
		}
	}
	return json.RawMessage(`"dynamic"`)
}

// Key encodes an instance key, or gives nil for no key.
func Key(k addr.Key) json.RawMessage {
	switch k.Kind {
	case addr.IntKeys:
		return strconv.AppendInt(nil, int64(k.Int), 10)
	case addr.StringKeys:
		return appendString(nil, k.Str)
	default:
		return nil
	}
}

func appendValue(b []byte, v cty.Value) []byte {
	v, _ = v.Unmark()
	switch ty := v.Type(); {
	case v.IsNull() || !v.IsKnown():
		return append(b, "null"...)
	case ty == cty.String:
		return appendString(b, v.AsString())
	case ty == cty.Number && v.AsBigFloat().IsInf():
		return appendString(b, addr.FormatNumber(v))
	case ty == cty.Number:
		return append(b, addr.FormatNumber(v)...)
	case ty == cty.Bool:
		return strconv.AppendBool(b, v.True())
	case !v.CanIterateElements():
		return append(b, "null"...)
	default:
		return appendElements(b, v, func(b []byte, _, element cty.Value) ([]byte, bool) {
			return appendValue(b, element), element.IsKnown()
		})
	}
}

// appendElements writes an array or an object with the shape of v. An object
// leaves out the members for which each answers false.
func appendElements(b []byte, v cty.Value, each func(b []byte, key, element cty.Value) ([]byte, bool)) []byte {
	keyed := v.Type().IsObjectType() || v.Type().IsMapType()
	brackets := "[]"
	if keyed {
		brackets = "{}"
	}
	b = append(b, brackets[0])
	first := len(b)
	for key, element := range fastcty.Elements(v) {
		start := len(b)
		if start > first {
			b = append(b, ',')
		}
		if keyed {
			b = append(appendString(b, key.AsString()), ':')
		}
		var keep bool
		b, keep = each(b, key, element)
		if keyed && !keep {
			b = b[:start]
		}
	}
	return append(b, brackets[1])
}

func appendString(b []byte, s string) []byte {
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		return append(append(append(b, '"'), s...), '"')
	}
	quoted, _ := json.Marshal(s) // Every string can be encoded.
	return append(b, quoted...)
}

// members encodes an object, or gives nil if it has no known member.
func members(object cty.Value) json.RawMessage {
	if encoded := Value(object); string(encoded) != "{}" && string(encoded) != "null" {
		return encoded
	}
	return nil
}
