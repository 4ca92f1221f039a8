package twins

import (
	"hash/maphash"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/fastcty"
	"loam/internal/model/schema"
)

type kind uint8

const (
	// anything is an unknown value, which fits every other.
	anything kind = iota
	text
	otherScalar
	object
	list
	set
	dictionary
)

// value is an object, or a part of one, without the differences that its provider ignores. The nil value is null.
type value struct {
	kind kind
	text string
	// fields has the attributes of an object that are not null.
	fields map[string]*value
	// items has the elements of a collection, and keys has their sorted keys if it is a dictionary.
	items []*value
	keys  []string
}

var wildcard = &value{kind: anything}

// converter makes values.
type converter struct {
	// legacy is set for the legacy SDK, which cannot tell null from zero, and whose providers lay out JSON anew.
	legacy bool
}

func valueOf(shape *schema.Block, v cty.Value) *value {
	return converter{legacy: shape.HasLegacyID()}.convert(v, shape.Type())
}

// convert takes an object for a dictionary unless its type is declared, since its keys may then differ from instance to instance.
func (c converter) convert(v cty.Value, declared cty.Type) *value {
	switch ty := v.Type(); {
	case !v.IsKnown():
		return wildcard
	case v.IsNull():
		return nil
	case ty == cty.String:
		return &value{kind: text, text: c.normalize(v.AsString())}
	case ty == cty.Number:
		return &value{kind: otherScalar, text: addr.FormatNumber(v)}
	case ty == cty.Bool:
		return &value{kind: otherScalar, text: strconv.FormatBool(v.True())}
	case ty.IsObjectType() && declared.IsObjectType():
		return c.object(v, declared)
	default:
		return c.collection(v, declared)
	}
}

func (c converter) object(v cty.Value, declared cty.Type) *value {
	out := &value{kind: object, fields: map[string]*value{}}
	for name, ty := range declared.AttributeTypes() {
		if field := c.convert(v.GetAttr(name), ty); field != nil && (!c.legacy || !field.isZero()) {
			out.fields[name] = field
		}
	}
	return out
}

func (c converter) collection(v cty.Value, declared cty.Type) *value {
	out, element := &value{kind: list}, cty.DynamicPseudoType
	if declared.IsCollectionType() {
		element = declared.ElementType()
	}
	if ty := v.Type(); ty.IsSetType() {
		out.kind = set
	} else if ty.IsMapType() || ty.IsObjectType() {
		out.kind = dictionary
	}
	for key, item := range fastcty.Elements(v) {
		out.items = append(out.items, c.convert(item, element))
		if out.kind == dictionary {
			out.keys = append(out.keys, key.AsString())
		}
	}
	return out
}

func (c converter) normalize(s string) string {
	if !c.legacy || !strings.HasPrefix(strings.TrimSpace(s), "{") {
		return s
	}
	document := jsontext.Value(s)
	if document.Format(jsontext.ReorderRawObjects(true)) != nil {
		return s
	}
	return string(document)
}

func (v *value) isZero() bool {
	switch v.kind {
	case text:
		return v.text == ""
	case otherScalar:
		return v.text == "0" || v.text == "false"
	case list, set, dictionary:
		return len(v.items) == 0
	case anything, object:
	}
	return false
}

// fits reports whether an existing value equals a pattern wherever that is known.
func (v *value) fits(pattern *value) bool {
	switch {
	case pattern == wildcard:
		return true
	case v == nil || pattern == nil:
		return v == pattern
	case v.kind != pattern.kind || v.text != pattern.text || len(v.items) != len(pattern.items) || !slices.Equal(v.keys, pattern.keys):
		return false
	case v.kind == set:
		return fitInAnyOrder(v.items, pattern)
	}
	for name := range v.fields {
		if pattern.fields[name] == nil {
			return false
		}
	}
	for name, field := range pattern.fields {
		if !v.fields[name].fits(field) {
			return false
		}
	}
	return slices.EqualFunc(v.items, pattern.items, (*value).fits)
}

// fitInAnyOrder gives each element of a set's pattern the first item that fits and is free.
func fitInAnyOrder(items []*value, pattern *value) bool {
	var unknowns mask
	for _, element := range pattern.items {
		unknowns.add(element)
	}
	free := map[uint64][]*value{}
	for _, item := range items {
		sum := item.hash(&unknowns)
		free[sum] = append(free[sum], item)
	}
	for _, element := range pattern.items {
		sum := element.hash(&unknowns)
		i := slices.IndexFunc(free[sum], func(item *value) bool { return item.fits(element) })
		if i < 0 {
			return false
		}
		free[sum][i] = free[sum][0]
		free[sum] = free[sum][1:]
	}
	return true
}

// mask says where a pattern is unknown. What is unknown in one element of a collection is masked in all. The nil mask hides nothing.
type mask struct {
	whole  bool
	fields map[string]*mask
	items  *mask
}

func (m *mask) add(pattern *value) {
	if pattern == nil {
		return
	}
	m.whole = m.whole || pattern == wildcard
	for name, field := range pattern.fields {
		if field.hasWildcard() {
			m.field(name).add(field)
		}
	}
	for _, item := range pattern.items {
		if item.hasWildcard() {
			if m.items == nil {
				m.items = &mask{}
			}
			m.items.add(item)
		}
	}
}

func (m *mask) field(name string) *mask {
	if m.fields == nil {
		m.fields = map[string]*mask{}
	}
	if m.fields[name] == nil {
		m.fields[name] = &mask{}
	}
	return m.fields[name]
}

// String is the same for equal masks.
func (m *mask) String() string {
	switch {
	case m == nil:
		return ""
	case m.whole:
		return "*"
	}
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(m.fields)) {
		b.WriteString(name + "(" + m.fields[name].String() + ")")
	}
	return b.String() + "[" + m.items.String() + "]"
}

func (v *value) hasWildcard() bool {
	if v == nil {
		return false
	}
	for _, field := range v.fields {
		if field.hasWildcard() {
			return true
		}
	}
	return v == wildcard || slices.ContainsFunc(v.items, (*value).hasWildcard)
}

var seed = maphash.MakeSeed()

// hash is equal for a pattern and a value that fits it, under the pattern's mask.
func (v *value) hash(m *mask) uint64 {
	if m == nil {
		m = &mask{}
	}
	if v == nil || m.whole {
		return 0
	}
	type part struct {
		kind  kind
		text  string
		index int
		inner uint64
	}
	sum := maphash.Comparable(seed, part{kind: v.kind, text: v.text})
	for name, field := range v.fields {
		if inner := field.hash(m.fields[name]); inner != 0 {
			sum += maphash.Comparable(seed, part{text: name, inner: inner})
		}
	}
	for i, item := range v.items {
		element := part{inner: item.hash(m.items)}
		if v.kind == dictionary {
			element.text = v.keys[i]
		}
		if v.kind == list {
			element.index = i
		}
		sum += maphash.Comparable(seed, element)
	}
	return sum
}
