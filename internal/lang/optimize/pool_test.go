package optimize_test

import (
	"fmt"
	mathbig "math/big"
	"strings"
	"testing"
	"unsafe"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/fastcty"
)

// large is a stored size at which a pool shares from the first value on.
const large = 1 << 30

func TestAPoolReturnsTheValueThatItIsGiven(t *testing.T) {
	var pool fastcty.Pool
	for seed := range *seeds {
		g := seeded(seed)
		ty := g.ty(3, false)
		for _, v := range []cty.Value{g.value(ty), g.constant(ty), g.constant(ty)} {
			object := cty.ObjectVal(map[string]cty.Value{"one": v, "again": v})
			agree(t, func() string { return fmt.Sprintf("seed %d: %#v", seed, v) },
				func() result { return result{value: object} },
				func() result { return result{value: pool.Share(fmt.Sprint(seed%3), object, large)} })
		}
	}
}

func TestAPoolHoldsEqualTextsOnceAndKeepsNumbersApart(t *testing.T) {
	var pool fastcty.Pool
	shared := func(number *mathbig.Float) cty.Value {
		return pool.Share("kind", cty.ObjectVal(map[string]cty.Value{"text": cty.StringVal(strings.Repeat("x", 100)), "number": cty.NumberVal(number)}), large)
	}
	first, second := shared(mathbig.NewFloat(1)), shared(mathbig.NewFloat(1).SetPrec(512))
	if unsafe.StringData(first.GetAttr("text").AsString()) != unsafe.StringData(second.GetAttr("text").AsString()) {
		t.Error("the text is held twice")
	}
	if got := second.GetAttr("number").AsBigFloat().Prec(); got != 512 {
		t.Errorf("the number has the precision %d", got)
	}
}
