package schema

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// An encoded provider is the magic, a version byte, a body and the CRC-32 of
// all three. Numbers are varints. Strings and resource types start with their
// length, so that a reader can step over a type that it does not need.
const (
	encodingMagic   = "loam-schema\n"
	encodingVersion = 1
)

// Only returns a provider that has just the given resource types.
func (p *Provider) Only(types ...TypeName) *Provider {
	only := *p
	only.Types = make(map[TypeName]func() *Resource)
	for _, name := range types {
		if load := p.Types[name]; load != nil {
			only.Types[name] = load
		}
	}
	return &only
}

// Encode returns the form that Decode reads. Equal schemas give equal bytes.
func Encode(p *Provider) ([]byte, error) {
	e := encoder{data: append([]byte(encodingMagic), encodingVersion)}
	e.optionalBlock(p.Config)
	e.optionalBlock(p.Meta)
	encodeMap(&e, p.Functions, e.function)
	e.number(uint64(len(p.Types)))
	var part encoder
	for _, name := range slices.SortedFunc(maps.Keys(p.Types), TypeName.compare) {
		resource := p.Types[name]()
		if resource == nil {
			return nil, fmt.Errorf("the schema of %s is unreadable", name.Name)
		}
		part.data = part.data[:0]
		part.resource(resource)
		e.number(uint64(name.Mode))
		e.text(name.Name)
		e.text(string(part.data))
	}
	return binary.BigEndian.AppendUint32(e.data, crc32.ChecksumIEEE(e.data)), cmp.Or(e.err, part.err)
}

func (n TypeName) compare(o TypeName) int {
	return cmp.Or(cmp.Compare(n.Mode, o.Mode), cmp.Compare(n.Name, o.Name))
}

type encoder struct {
	data []byte
	err  error
}

func (e *encoder) number(n uint64) { e.data = binary.AppendUvarint(e.data, n) }

func (e *encoder) text(s string) {
	e.number(uint64(len(s)))
	e.data = append(e.data, s...)
}

func (e *encoder) flags(flags ...bool) {
	var bits uint64
	for i, set := range flags {
		if set {
			bits |= 1 << i
		}
	}
	e.number(bits)
}

// valueType writes cty's JSON for a type, or nothing for the commonest one.
func (e *encoder) valueType(t cty.Type) {
	if t.Equals(cty.String) {
		e.text("")
		return
	}
	data, err := MarshalType(t)
	e.err = cmp.Or(e.err, err)
	e.text(string(data))
}

func encodeMap[T any](e *encoder, m map[string]T, element func(T)) {
	e.number(uint64(len(m)))
	for _, name := range slices.Sorted(maps.Keys(m)) {
		e.text(name)
		element(m[name])
	}
}

func (e *encoder) doc(d Doc) {
	e.text(d.Description)
	e.flags(d.Markdown, d.Deprecated)
}

func (e *encoder) resource(r *Resource) {
	e.block(r.Block)
	e.number(r.Version)
	e.optionalBlock(r.Identity)
	e.number(r.IdentityVersion)
}

func (e *encoder) optionalBlock(b *Block) {
	e.flags(b != nil)
	if b != nil {
		e.block(b)
	}
}

func (e *encoder) block(b *Block) {
	e.doc(b.Doc)
	encodeMap(e, b.Attributes, e.attribute)
	encodeMap(e, b.Blocks, e.nested)
}

func (e *encoder) attribute(a *Attribute) {
	e.doc(a.Doc)
	e.flags(a.Required, a.Optional, a.Computed, a.Sensitive, a.WriteOnly, a.Nested != nil)
	if a.Nested != nil {
		e.nested(a.Nested)
	} else {
		e.valueType(a.Type)
	}
}

func (e *encoder) nested(n *Nested) {
	e.number(uint64(n.Nesting))
	e.number(uint64(n.MinItems))
	e.number(uint64(n.MaxItems))
	e.block(n.Block)
}

func (e *encoder) function(f *Function) {
	e.doc(f.Doc)
	e.text(f.Summary)
	e.text(f.Deprecation)
	e.valueType(f.Return)
	e.number(uint64(len(f.Params)))
	for _, p := range f.Params {
		e.param(p)
	}
	e.flags(f.Variadic != nil)
	if f.Variadic != nil {
		e.param(*f.Variadic)
	}
}

func (e *encoder) param(p Param) {
	e.doc(p.Doc)
	e.text(p.Name)
	e.valueType(p.Type)
	e.flags(p.AllowNull, p.AllowUnknown)
}
