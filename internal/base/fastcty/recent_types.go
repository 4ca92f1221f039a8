package fastcty

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/zclconf/go-cty/cty"
)

// recentTypes holds parsed types by the hash of their JSON. The instances of a block store the same type again and again.
var recentTypes [64]atomic.Pointer[parsedType]

type parsedType struct {
	text string
	ty   cty.Type
}

// parseType returns cty.NilType unless text is the JSON of a type.
func parseType(text []byte) cty.Type {
	slot := &recentTypes[maphash.Bytes(poolSeed, text)%uint64(len(recentTypes))]
	if recent := slot.Load(); recent != nil && recent.text == string(text) {
		return recent.ty
	}
	var ty cty.Type
	if ty.UnmarshalJSON(text) != nil {
		return cty.NilType
	}
	slot.Store(&parsedType{string(text), ty})
	return ty
}
