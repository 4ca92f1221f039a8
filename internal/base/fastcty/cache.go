package fastcty

import (
	"reflect"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"
)

// Cache keeps something about each of the collections and objects that were used last. It knows a value by
// its place in memory, so a lookup takes no walk over the value. The zero Cache is empty and ready.
type Cache[T any] struct {
	mu sync.Mutex
	// When young is full it becomes old, and what was old is dropped.
	young, old map[storage][]cached[T]
	weight     int
}

type cached[T any] struct {
	// value is held so that no other can take its place in memory.
	value cty.Value
	data  T
}

// A generation holds this many elements, but always has room for 16 values, however large.
const (
	generationWeight = 1 << 14
	maxValueWeight   = generationWeight / 16
)

// IsLarge reports whether v has so many elements that a lookup in a Cache is cheaper than a walk over them.
func IsLarge(v cty.Value) bool {
	const large = 32
	v, _ = v.Unmark()
	if v.Type().IsSetType() { // Counting its elements would be a walk too.
		held, _ := storageOf(v)
		return held.length >= large
	}
	return IsPresent(v) && v.CanIterateElements() && v.LengthInt() >= large
}

// Get returns what is kept about v. If there is nothing, it keeps fresh and returns that.
func (c *Cache[T]) Get(v cty.Value, fresh T) T {
	plain, _ := v.Unmark()
	key, ok := storageOf(plain)
	if !ok || !Enabled() {
		return fresh
	}
	isOfValue := func(entry cached[T]) bool {
		return entry.value.HasSameMarks(v) && SameType(entry.value.Type(), v.Type())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.young[key], isOfValue); i >= 0 {
		return c.young[key][i].data
	}
	entry := cached[T]{v, fresh}
	if i := slices.IndexFunc(c.old[key], isOfValue); i >= 0 {
		entry = c.old[key][i]
	}
	if c.young == nil || c.weight >= generationWeight {
		c.old, c.young, c.weight = c.young, map[storage][]cached[T]{}, 0
	}
	c.young[key] = append(c.young[key], entry)
	c.weight += min(plain.LengthInt(), maxValueWeight)
	return entry.data
}

// storage identifies the Go map or slice that holds the elements of a value.
// Values never change, so two that share it have the same elements, though their marks may differ.
type storage struct {
	address uintptr
	length  int
}

// storageOf reads nothing but an address from cty's private fields, and returns
// false if they are not laid out as it expects. Then nothing is cached.
func storageOf(v cty.Value) (storage, bool) {
	if !v.CanIterateElements() || !IsPresent(v) {
		return storage{}, false
	}
	held := reflect.ValueOf(v).FieldByName("v")
	if held.Kind() == reflect.Interface {
		held = held.Elem()
	}
	if held.Kind() == reflect.Struct {
		held = held.FieldByName("vals")
	}
	if held.Kind() != reflect.Map && held.Kind() != reflect.Slice || held.Len() == 0 {
		return storage{}, false
	}
	return storage{held.Pointer(), held.Len()}, true
}
