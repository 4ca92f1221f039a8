package fastcty

import (
	"bytes"
	"math/big"
	"slices"
	"strconv"
	"sync"

	"github.com/zclconf/go-cty/cty"
)

// cty sorts a set each time it is read. For each comparison it walks the types of
// both elements and writes both out as text. So the order is found once, and kept.
var setOrders Cache[*setOrder]

type setOrder struct {
	once sync.Once
	// elements starts as those that the set was built from, or as nil if cty built it.
	elements []cty.Value
}

// isSlowSet reports whether v is a set whose order is worth keeping.
func isSlowSet(v cty.Value) bool {
	const fewPrimitives = 8
	if !v.Type().IsSetType() || !Enabled() {
		return false
	}
	n := v.LengthInt()
	return n > fewPrimitives || n > 1 && !v.Type().ElementType().IsPrimitiveType()
}

// SetVal returns what cty.SetVal does, and notes the elements, so that cty never has to sort them.
func SetVal(elements []cty.Value) cty.Value {
	result := cty.SetVal(elements)
	set, marks := result.Unmark()
	if !isSlowSet(set) || set.LengthInt() < len(elements) {
		return result
	}
	elements = slices.Clone(elements)
	if len(marks) > 0 {
		for i, element := range elements {
			elements[i], _ = element.UnmarkDeep()
		}
	}
	setOrders.Get(set, &setOrder{elements: elements})
	return result
}

// inOrder returns the elements of a slow set. The caller must not change them.
func inOrder(set cty.Value) []cty.Value {
	order := setOrders.Get(set, new(setOrder))
	order.once.Do(func() {
		if order.elements == nil || !sortAsCty(order.elements) {
			order.elements = set.AsValueSlice()
		}
	})
	return order.elements
}

// sortAsCty puts collections or objects in the order of a set, writing each out
// only once. It returns false if it is unsure of that order.
func sortAsCty(elements []cty.Value) bool {
	type keyed struct {
		key   []byte
		value cty.Value
	}
	all := make([]keyed, len(elements))
	for i, element := range elements {
		var key sortKey
		if !IsPresent(element) || !element.CanIterateElements() || !key.add(element) {
			return false
		}
		all[i] = keyed{key, element}
	}
	slices.SortStableFunc(all, func(a, b keyed) int { return bytes.Compare(a.key, b.key) })
	for i := range all {
		elements[i] = all[i].value
	}
	return true
}

// sortKey is the text by which cty orders the elements of a set. Value.Hash is its CRC-32.
type sortKey []byte

func (k *sortKey) add(v cty.Value) bool {
	switch ty := v.Type(); {
	case !v.IsKnown():
		*k = append(*k, '?')
	case v.IsNull():
		*k = append(*k, '~')
	case ty == cty.String:
		*k = strconv.AppendQuote(*k, v.AsString())
	case ty == cty.Bool && isTrue(v):
		*k = append(*k, 'T')
	case ty == cty.Bool:
		*k = append(*k, 'F')
	case ty == cty.Number:
		return k.addNumber(v.AsBigFloat())
	case ty.IsMapType():
		return k.addElements(v, '{', '}')
	case ty.IsCollectionType():
		return k.addElements(v, '[', ']')
	default:
		return v.CanIterateElements() && k.addElements(v, '<', '>')
	}
	return true
}

// addNumber declines fractions and -0, which can be equal though their texts differ.
func (k *sortKey) addNumber(number *big.Float) bool {
	const digits, tooLong = 10, 1e10
	if n, ok := wholeNumber(number); ok && -tooLong < n && n < tooLong {
		*k = strconv.AppendInt(*k, n, 10)
		return true
	}
	*k = number.Append(*k, 'g', digits)
	return number.IsInt() && number.Sign() != 0
}

func (k *sortKey) addElements(v cty.Value, start, end byte) bool {
	*k = append(*k, start)
	for name, element := range members(v) {
		if v.Type().IsMapType() {
			*k = append(strconv.AppendQuote(*k, name), ':')
		}
		if !k.add(element) {
			return false
		}
		*k = append(*k, ';')
	}
	*k = append(*k, end)
	return true
}

// wholeNumber returns false for -0 too, which cty writes with its sign.
func wholeNumber(number *big.Float) (int64, bool) {
	n, accuracy := number.Int64()
	return n, accuracy == big.Exact && (n != 0 || !number.Signbit())
}

// isTrue is v.True for a bool that is present, without the search for marks that each comparison in cty makes.
func isTrue(v cty.Value) bool { return v == cty.True }
