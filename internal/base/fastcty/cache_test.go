package fastcty

import (
	"hash/crc32"
	"slices"
	"testing"

	"github.com/zclconf/go-cty/cty"
)

func collections() []cty.Value {
	list, byName := []cty.Value{cty.True, cty.False}, map[string]cty.Value{"a": cty.True}
	return []cty.Value{cty.ListVal(list), cty.SetVal(list), cty.TupleVal(list), cty.MapVal(byName), cty.ObjectVal(byName)}
}

// This fails if a new version of cty lays out its values in another way. Results would stay right, but be slow.
func TestTheCacheKnowsAValueFromAnEqualOne(t *testing.T) {
	var cache Cache[int]
	for i, v := range collections() {
		got := []int{cache.Get(v, 1), cache.Get(v, 2), cache.Get(collections()[i], 3), cache.Get(v.Mark("m"), 4), cache.Get(v.Mark("m"), 5)}
		if want := []int{1, 1, 3, 4, 4}; !slices.Equal(got, want) {
			t.Errorf("%#v gave %v, want %v", v, got, want)
		}
	}
}

func TestTheCacheDropsOnlyWhatIsNoLongerUsed(t *testing.T) {
	var cache Cache[string]
	used, unused := collections()[0], collections()[0]
	cache.Get(unused, "first")
	cache.Get(used, "first")
	for range 3 * generationWeight / maxValueWeight {
		cache.Get(cty.ListVal(slices.Repeat([]cty.Value{cty.True}, maxValueWeight)), "")
		cache.Get(used, "later")
	}
	if a, b := cache.Get(used, "later"), cache.Get(unused, "later"); a != "first" || b != "later" {
		t.Errorf("the value in use has %q, and the other %q", a, b)
	}
}

func TestASortKeyIsWhatCtyHashes(t *testing.T) {
	v := cty.TupleVal(append(collections(),
		cty.StringVal("\"\né"), cty.NumberIntVal(-1000), cty.NumberIntVal(1e12+1), cty.NullVal(cty.String), cty.UnknownVal(cty.Bool)))
	var key sortKey
	if !key.add(v) || int(crc32.ChecksumIEEE(key)) != v.Hash() {
		t.Errorf("the key is %s", key)
	}
}
