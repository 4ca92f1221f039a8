package diff

import (
	"encoding/json"
	"hash/maphash"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/fastcty"
	"loam/internal/base/pathtree"
	"loam/internal/secret"
)

type kind uint8

const (
	null kind = iota
	unknown
	text
	number
	boolean
	array
	object
)

// value is one side of a comparison, reduced to what JSON can tell apart, so
// that typed values and the contents of JSON strings are compared alike. The
// nil value is one that is absent, as opposed to null.
type value struct {
	kind   kind
	text   string
	items  []*value
	fields map[string]*value

	sensitive bool
	// echo is set on an unmarked copy of a sensitive value.
	echo bool

	// hash and lineSet are filled in when first needed.
	hash    uint64
	lineSet map[string]bool
}

func valueOf(v cty.Value, sensitive *pathtree.Tree) *value {
	out := &value{sensitive: sensitive.Covers(v)}
	switch ty := v.Type(); {
	case !v.IsKnown():
		out.kind = unknown
	case v.IsNull():
	case ty == cty.String:
		out.kind, out.text = text, v.AsString()
	case ty == cty.Number:
		out.kind, out.text = number, addr.FormatNumber(v)
	case ty == cty.Bool:
		out.kind, out.text = boolean, strconv.FormatBool(v.True())
	case ty.IsObjectType() || ty.IsMapType():
		out.kind, out.fields = object, make(map[string]*value, v.LengthInt())
		for key, element := range fastcty.Elements(v) {
			out.fields[key.AsString()] = valueOf(element, sensitive.Child(key.AsString()))
		}
	case v.CanIterateElements():
		out.kind = array
		for _, element := range fastcty.Elements(v) {
			out.items = append(out.items, valueOf(element, sensitive.Index(len(out.items))))
		}
	}
	return out
}

// document is the object or array that a string holds as JSON, or nil.
func (v *value) document() *value {
	if !v.is(text) || v.text == "" || v.text[0] != '{' && v.text[0] != '[' || !json.Valid([]byte(v.text)) {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(v.text))
	decoder.UseNumber()
	var decoded any
	if decoder.Decode(&decoded) != nil {
		return nil
	}
	return valueOfJSON(decoded)
}

func valueOfJSON(decoded any) *value {
	out := &value{}
	switch decoded := decoded.(type) {
	case string:
		out.kind, out.text = text, decoded
	case json.Number:
		out.kind, out.text = number, string(decoded)
	case bool:
		out.kind, out.text = boolean, strconv.FormatBool(decoded)
	case []any:
		out.kind = array
		for _, item := range decoded {
			out.items = append(out.items, valueOfJSON(item))
		}
	case map[string]any:
		out.kind, out.fields = object, make(map[string]*value, len(decoded))
		for name, field := range decoded {
			out.fields[name] = valueOfJSON(field)
		}
	}
	return out
}

func (v *value) is(k kind) bool { return v != nil && v.kind == k }

// exists reports whether v is neither absent nor null.
func (v *value) exists() bool { return v != nil && v.kind != null }

func (v *value) isSensitive() bool { return v != nil && v.sensitive }

func (v *value) isEcho() bool { return v != nil && v.echo }

func (v *value) isMultiline() bool { return v.is(text) && strings.Contains(v.text, "\n") }

// sharesLine reports whether two strings have a line in common.
func (v *value) sharesLine(other *value) bool {
	if !v.is(text) || !other.is(text) {
		return false
	}
	few, many := v.distinctLines(), other.distinctLines()
	if len(few) > len(many) {
		few, many = many, few
	}
	for line := range few {
		if many[line] {
			return true
		}
	}
	return false
}

func (v *value) distinctLines() map[string]bool {
	if v.lineSet == nil {
		v.lineSet = map[string]bool{}
		for line := range strings.SplitSeq(v.text, "\n") {
			v.lineSet[line] = true
		}
	}
	return v.lineSet
}

// within returns v, marked if the collection that holds it is.
func (v *value) within(collection *value) *value {
	if v == nil || !collection.sensitive {
		return v
	}
	marked := *v
	marked.sensitive = true
	return &marked
}

func (v *value) field(name string) *value {
	if v == nil {
		return nil
	}
	return v.fields[name]
}

func (v *value) elements() []*value {
	if v == nil {
		return nil
	}
	return v.items
}

// item is nil outside the array.
func (v *value) item(i int) *value {
	if items := v.elements(); i >= 0 && i < len(items) {
		return items[i]
	}
	return nil
}

var seed = maphash.MakeSeed()

// digest is equal for equal values, whatever their marks. It only decides
// which elements are compared with which, so a collision hides no difference.
func (v *value) digest() uint64 {
	if v.hash != 0 {
		return v.hash
	}
	type part struct {
		kind kind
		text string
		a, b uint64
	}
	sum := maphash.Comparable(seed, part{kind: v.kind, text: v.text})
	for _, item := range v.items {
		sum = maphash.Comparable(seed, part{a: sum, b: item.digest()})
	}
	for name, field := range v.fields {
		sum += maphash.Comparable(seed, part{text: name, a: field.digest()})
	}
	v.hash = sum
	return sum
}

func digests(values []*value) []uint64 {
	sums := make([]uint64, len(values))
	for i, v := range values {
		sums[i] = v.digest()
	}
	return sums
}

// markEchoes flags the parts of v that stand where original is sensitive.
func (v *value) markEchoes(original *value) {
	if v == nil || original == nil {
		return
	}
	v.echo = v.echo || original.sensitive
	for i, item := range v.items {
		item.markEchoes(original.item(i))
	}
	for name, field := range v.fields {
		field.markEchoes(original.field(name))
	}
}

// hide flags the parts of v that are copied secrets, and takes such secrets out of its other strings.
func (v *value) hide(secrets *secret.Parts) {
	switch {
	case v == nil || v.sensitive || v.echo || secrets == nil:
	case v.kind == number:
		v.echo = secrets.Hide(v.text) != v.text
	case v.kind == text && secrets.IsSecret(v.text):
		v.echo = true
	case v.kind == text:
		v.text = secrets.Hide(v.text)
	default:
		for _, item := range v.items {
			item.hide(secrets)
		}
		for _, name := range slices.Sorted(maps.Keys(v.fields)) { // Stand-ins are numbered as they are met.
			v.fields[name].hide(secrets)
		}
	}
}

// height is about how many lines v takes when it is drawn in full.
func (v *value) height() int {
	const bytesInLine = 25
	switch {
	case !v.exists():
		return 0
	case v.isMultiline():
		return strings.Count(v.text, "\n") + 1
	case v.is(text) && (len(v.text) > longString || strings.HasPrefix(v.text, "{") || strings.HasPrefix(v.text, "[")):
		return len(v.text)/bytesInLine + 1
	case v.kind != array && v.kind != object:
		return 1
	}
	lines := 2
	for _, item := range v.items {
		lines += item.height()
	}
	for _, field := range v.fields {
		lines += field.height()
	}
	return lines
}
