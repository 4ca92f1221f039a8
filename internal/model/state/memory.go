package state

import (
	"bytes"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Most of a large state is its objects' attributes. What follows keeps those from being held more than once.

// slicesOf makes the raw values that are decoded from data parts of it, not copies.
func slicesOf(data []byte) jsonv2.Options {
	return jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(func(in *jsontext.Decoder, into *jsontext.Value) error {
		value, err := in.ReadValue()
		end := int(in.InputOffset())
		*into = data[end-len(value) : end : end]
		return err
	}))
}

// ShareMemory lets go of the bytes that s was decoded from, and uses those of a similar state
// wherever they are equal. What s records stays the same.
func (s *State) ShareMemory(similar *State) {
	share := func(own, theirs []byte) []byte {
		if len(own) > 0 && bytes.Equal(own, theirs) {
			return theirs
		}
		return bytes.Clone(own)
	}
	for at, object := range s.Objects {
		other := similar.Objects[at]
		if other == nil {
			other = &Object{}
		}
		shared := *object
		shared.Attributes, shared.Identity = share(object.Attributes, other.Attributes), share(object.Identity, other.Identity)
		s.Objects[at] = &shared
	}
}

// estimateSize is usually a little above the size of the file, so that its buffer need not grow.
func (s *State) estimateSize() int {
	const perFile, perObject, perPath, perDependency = 4 << 10, 256, 64, 8
	size := perFile
	for at, o := range s.Objects {
		size += perObject + len(at.Module) + len(at.Key.Str) + len(o.Attributes) + len(o.Identity) + 2*len(o.Private) + perPath*len(o.Sensitive)
		for _, on := range o.Dependencies {
			size += perDependency + len(on.Module) + len(on.Type) + len(on.Name)
		}
	}
	return size + size/16
}
