package fastcty

import (
	"hash/maphash"
	"math"
	"sync"
	"sync/atomic"

	"github.com/zclconf/go-cty/cty"
)

// Pool makes values that are kept for long share the memory of their equal parts. As decoded, each object has its own
// copy of its type, of its attributes' names and of every tag, and takes several times the size of its JSON.
// The zero Pool is ready, and safe for concurrent use.
type Pool struct {
	size atomic.Int64
	// types holds the last cty.Type of each kind of value, or cty.NilType if that is too large to compare cheaply.
	types sync.Map
	// recent holds parts by their hash. A new one replaces an old one, so the pool itself stays small.
	recent [1 << 12]atomic.Pointer[pooled]
}

type pooled struct {
	hash  uint64
	value cty.Value
}

const (
	// Sharing takes time, which is not worth it until the values add up to minPooledSize bytes.
	minPooledSize      = 2 << 20
	maxPooledTypeParts = 2000
	// unpooled is the hash of a value that is not looked up, such as a set, which cty would sort to compare it.
	unpooled = 0
)

var poolSeed = maphash.MakeSeed()

// Share returns a value that is the same as v, which takes size bytes when it is stored. Values of one kind are expected to have the same type.
func (p *Pool) Share(kind string, v cty.Value, size int) cty.Value {
	if p.size.Add(int64(size)) < minPooledSize || !Enabled() || v.IsMarked() || !IsPresent(v) {
		return v
	}
	last, seen := p.types.Load(kind)
	ty, _ := last.(cty.Type)
	switch {
	case seen && ty == cty.NilType:
		return v
	case seen && ty.Equals(v.Type()):
	case countParts(v.Type(), maxPooledTypeParts) >= maxPooledTypeParts:
		p.types.Store(kind, cty.NilType)
		return v
	default:
		ty = v.Type()
		p.types.Store(kind, ty)
	}
	shared, _ := p.rebuild(v, ty)
	if !ty.Equals(shared.Type()) { // Building an object drops the marks of optional attributes.
		return v
	}
	// A list keeps only the type of its first element.
	return cty.ListVal([]cty.Value{cty.NullVal(ty), shared}).AsValueSlice()[1]
}

// countParts may stop once it has reached the limit.
func countParts(ty cty.Type, limit int) int {
	n := 1
	switch {
	case ty.IsCollectionType():
		n += countParts(ty.ElementType(), limit-n)
	case ty.IsTupleType():
		for _, member := range ty.TupleElementTypes() {
			n += countParts(member, limit-n)
		}
	case ty.IsObjectType():
		for _, member := range ty.AttributeTypes() {
			if n < limit {
				n += countParts(member, limit-n)
			}
		}
	}
	return n
}

// share returns an earlier part that is the same as v, or else v with its own parts shared.
func (p *Pool) share(v cty.Value, ty cty.Type) (cty.Value, uint64) {
	v, hash := p.rebuild(v, ty)
	if hash == unpooled || v.IsNull() || v.Type() == cty.Bool {
		return v, hash
	}
	slot := &p.recent[hash%uint64(len(p.recent))]
	if earlier := slot.Load(); earlier != nil && earlier.hash == hash && earlier.value.RawEquals(v) {
		return earlier.value, hash
	}
	slot.Store(&pooled{hash, v})
	return v, hash
}

// rebuild returns v with its parts shared, and its hash. It takes the names of attributes from ty, which equals the type of v.
func (p *Pool) rebuild(v cty.Value, ty cty.Type) (cty.Value, uint64) {
	switch {
	case v.IsMarked() || !v.IsKnown():
		return v, unpooled
	case v.IsNull():
		return v, 1
	case ty == cty.String:
		return v, maphash.String(poolSeed, v.AsString())
	case ty == cty.Bool:
		return v, maphash.Comparable(poolSeed, v.True())
	case ty == cty.Number:
		// Equal numbers of different precision give different results.
		number := v.AsBigFloat()
		approximate, _ := number.Float64()
		return v, maphash.Comparable(poolSeed, [2]uint64{math.Float64bits(approximate), uint64(number.Prec())})
	case v.CanIterateElements() && v.LengthInt() == 0:
		return v, maphash.String(poolSeed, ty.FriendlyName())
	case IsListLike(ty):
		return p.rebuildSequence(v)
	case ty.IsMapType():
		return p.rebuildMap(v)
	case ty.IsObjectType():
		return p.rebuildObject(v, ty)
	}
	return v, unpooled
}

func (p *Pool) rebuildSequence(v cty.Value) (cty.Value, uint64) {
	elements, sum := v.AsValueSlice(), uint64(1)
	for i, element := range elements {
		var hash uint64
		elements[i], hash = p.share(element, element.Type())
		sum = addHash(sum, uint64(i), hash)
	}
	return SequenceLike(v.Type(), elements), sum
}

func (p *Pool) rebuildMap(v cty.Value) (cty.Value, uint64) {
	entries, sum := v.AsValueMap(), uint64(1)
	for key, entry := range entries {
		var hash uint64
		entries[key], hash = p.share(entry, entry.Type())
		sum = addHash(sum, maphash.String(poolSeed, key), hash)
	}
	return cty.MapVal(entries), sum
}

func (p *Pool) rebuildObject(v cty.Value, ty cty.Type) (cty.Value, uint64) {
	attributes, sum := make(map[string]cty.Value, len(ty.AttributeTypes())), uint64(1)
	for name, member := range ty.AttributeTypes() {
		var hash uint64
		attributes[name], hash = p.share(v.GetAttr(name), member)
		sum = addHash(sum, maphash.String(poolSeed, name), hash)
	}
	return cty.ObjectVal(attributes), sum
}

// addHash adds the hash of one element to that of those so far, in any order.
func addHash(sum, key, element uint64) uint64 {
	if sum == unpooled || element == unpooled {
		return unpooled
	}
	return sum + maphash.Comparable(poolSeed, [2]uint64{key, element})
}
