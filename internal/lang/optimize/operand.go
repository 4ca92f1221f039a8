package optimize

import (
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/fastcty"
	"loam/internal/base/limit"
)

// operand is a value, with a cache of the properties that take a walk over it to find.
type operand struct {
	value cty.Value
	kept  bool // in a memo or a cache

	knownOnce  sync.Once
	known      bool
	plainOnce  sync.Once
	plain      cty.Value
	marks      cty.ValueMarks
	indexOnce  sync.Once
	index      *elementIndex
	extentOnce sync.Once
	extent     limit.Extent
	// summaries holds results of functions, by name; see isSummary.
	summaries sync.Map
}

func (o *operand) whollyKnown() bool {
	o.knownOnce.Do(func() { o.known = fastcty.IsWhollyKnown(o.value) })
	return o.known
}

func (o *operand) unmarkDeep() (cty.Value, cty.ValueMarks) {
	o.plainOnce.Do(func() { o.plain, o.marks = o.value.UnmarkDeep() })
	return o.plain, o.marks
}

func (o *operand) measure() limit.Extent {
	o.extentOnce.Do(func() { o.extent = limit.Measure(o.value) })
	return o.extent
}

// elements indexes a known list, set or tuple, without its marks.
func (o *operand) elements() *elementIndex {
	o.indexOnce.Do(func() {
		plain, _ := o.unmarkDeep()
		o.index = indexElements(fastcty.ValueSlice(plain))
	})
	return o.index
}

// elementIndex finds elements by value.
type elementIndex struct {
	all     []cty.Value
	firsts  []int            // the first position of each wholly known value
	byKey   map[string][]int // the same, by hashKey
	unknown []int            // the positions of the other elements
}

func indexElements(all []cty.Value) *elementIndex {
	x := &elementIndex{all: all, byKey: make(map[string][]int, len(all))}
	for i, v := range all {
		if !v.IsWhollyKnown() {
			x.unknown = append(x.unknown, i)
			continue
		}
		if key := hashKey(v); x.among(x.byKey[key], v) < 0 {
			x.firsts = append(x.firsts, i)
			x.byKey[key] = append(x.byKey[key], i)
		}
	}
	return x
}

// find returns the first position of a wholly known value, or -1.
func (x *elementIndex) find(v cty.Value) int { return x.among(x.byKey[hashKey(v)], v) }

func (x *elementIndex) among(positions []int, v cty.Value) int {
	for _, i := range positions {
		if v.Equals(x.all[i]).RawEquals(cty.True) {
			return i
		}
	}
	return -1
}

// hashKey is the same for values that are equal. Unlike cty's own hash, it sees
// every digit of a whole number and takes -0 for 0.
func hashKey(v cty.Value) string {
	ty := v.Type()
	switch {
	case v.IsNull():
		return ""
	case ty == cty.String:
		return v.AsString()
	case ty == cty.Number:
		if n := v.AsBigFloat(); n.IsInt() {
			whole, _ := n.Int(nil)
			return whole.String()
		}
		return v.AsBigFloat().Text('f', -1)
	case ty == cty.Bool:
		return v.GoString()
	case !v.CanIterateElements():
		return ""
	}
	var key strings.Builder
	for k, element := range v.Elements() {
		if v.Type().IsMapType() || v.Type().IsObjectType() {
			key.WriteString(k.AsString())
		}
		key.WriteString("(" + hashKey(element) + ")")
	}
	return key.String()
}
