package fastcty

import (
	"reflect"
	"sync"

	"github.com/zclconf/go-cty/cty"
)

// Cache keeps something about each of the collections and objects that were used last. It knows a value by
// its place in memory, so a lookup takes no walk over the value. The zero Cache is empty and ready.
type Cache[T any] struct {
	mu sync.Mutex
	// When young is full it becomes old, and what was old is dropped.
	young, old map[storage]cached[T]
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

// Get returns what is kept about v, which has no mark of its own. If there is nothing, it keeps fresh and returns that.
func (c *Cache[T]) Get(v cty.Value, fresh T) T {
	key, ok := storageOf(v)
	if !ok {
		return fresh
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry, found := c.young[key]; found {
		return entry.data
	}
	entry, found := c.old[key]
	if !found {
		entry = cached[T]{v, fresh}
	}
	if c.young == nil || c.weight >= generationWeight {
		c.old, c.young, c.weight = c.young, map[storage]cached[T]{}, 0
	}
	c.young[key] = entry
	c.weight += min(v.LengthInt(), maxValueWeight)
	return entry.data
}

// storage identifies the Go map or slice that holds the elements of a value.
// Values never change, so two that share it have the same elements.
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
