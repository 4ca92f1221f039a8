package planfile

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/fastcty"
	"loam/internal/model/schema"
)

// storedValue is a value in cty's MessagePack form, which keeps unknowns and
// their refinements. Its type is an index into the file's table of types.
type storedValue struct {
	Type int    `json:"t"`
	Data []byte `json:"v"`
}

// storedStep is one step of a path: an attribute, or else a key.
type storedStep struct {
	Attr string       `json:"attr,omitempty"`
	Key  *storedValue `json:"key,omitempty"`
}

// firstError lets a conversion go on after a failure, and be checked once at its end.
type firstError struct{ err error }

func (f *firstError) fail(err error) { f.err = cmp.Or(f.err, err) }

// valueWriter stores values, and each of their types once.
type valueWriter struct {
	types []json.RawMessage
	index map[string]int
	// recent holds the last type of each kind of value. Comparing with it is
	// much cheaper than encoding the type again, and nearly always succeeds.
	recent map[string]indexedType
	firstError
}

type indexedType struct {
	cty.Type
	index int
}

func newValueWriter() *valueWriter {
	return &valueWriter{index: map[string]int{}, recent: map[string]indexedType{}}
}

// value returns nil for cty.NilVal. Values of one kind are expected to share a type.
func (w *valueWriter) value(kind string, v cty.Value) *storedValue {
	if v.Type() == cty.NilType {
		return nil
	}
	data, err := fastcty.MarshalMsgpack(v, v.Type())
	w.fail(err)
	return &storedValue{w.typeIndex(kind, v.Type()), data}
}

func (w *valueWriter) typeIndex(kind string, t cty.Type) int {
	if last, ok := w.recent[kind]; ok && fastcty.SameType(last.Type, t) {
		return last.index
	}
	encoded, err := schema.MarshalType(t)
	w.fail(err)
	index, ok := w.index[string(encoded)]
	if !ok {
		index = len(w.types)
		w.index[string(encoded)] = index
		w.types = append(w.types, encoded)
	}
	w.recent[kind] = indexedType{t, index}
	return index
}

func (w *valueWriter) path(path cty.Path) []storedStep {
	return mapSlice(path, func(step cty.PathStep) storedStep {
		if attr, ok := step.(cty.GetAttrStep); ok {
			return storedStep{Attr: attr.Name}
		}
		return storedStep{Key: w.value("key", step.(cty.IndexStep).Key)}
	})
}

func (w *valueWriter) paths(paths []cty.Path) [][]storedStep { return mapSlice(paths, w.path) }

// valueReader is the reverse of valueWriter.
type valueReader struct {
	types []cty.Type
	firstError
}

func (r *valueReader) value(stored *storedValue) cty.Value {
	if stored == nil {
		return cty.NilVal
	}
	if stored.Type < 0 || stored.Type >= len(r.types) {
		r.fail(errors.New("a value has a type that the file does not list"))
		return cty.NilVal
	}
	v, err := fastcty.UnmarshalMsgpack(stored.Data, r.types[stored.Type])
	r.fail(err)
	return v
}

func (r *valueReader) path(steps []storedStep) cty.Path {
	return mapSlice(steps, func(step storedStep) cty.PathStep {
		if step.Key == nil {
			return cty.GetAttrStep{Name: step.Attr}
		}
		return cty.IndexStep{Key: r.value(step.Key)}
	})
}

func (r *valueReader) paths(paths [][]storedStep) []cty.Path { return mapSlice(paths, r.path) }

// mapSlice converts each element, and gives nil for none.
func mapSlice[From, To any](from []From, convert func(From) To) []To {
	if len(from) == 0 {
		return nil
	}
	to := make([]To, len(from))
	for i, element := range from {
		to[i] = convert(element)
	}
	return to
}
