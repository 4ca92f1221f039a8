package optimize_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/fastcty"
	"loam/internal/base/mark"
	"loam/internal/lang/optimize"
)

// large draws a collection, tuple or object of 40 elements.
func (g generator) large(element cty.Type) cty.Value {
	draw := pick(g, g.value, g.constant, g.constant)
	list, byName := make([]cty.Value, 40), map[string]cty.Value{}
	for i := range list {
		list[i] = draw(element)
		byName[strconv.Itoa(i)] = list[i]
	}
	return pick(g, cty.ListVal(list), cty.TupleVal(list), cty.MapVal(byName), cty.ObjectVal(byName))
}

func TestSharedLargeValuesAgreeWithHCL(t *testing.T) {
	summaries := []string{
		"alltrue", "anytrue", "compact", "distinct", "flatten", "jsonencode", "keys", "reverse", "sort", "sum", "tolist", "tomap", "toset", "values",
		"yamlencode", "try", "length",
	}
	for seed := range *seeds / 60 {
		g := seeded(seed)
		element := pick(g, cty.String, cty.Number, cty.Bool, g.ty(1, false))
		all := g.large(element)
		for range 10 {
			inner := pick(g, "all", pick(g, summaries...)+"(all)")
			source := pick(g, "contains("+inner+", one)", "index("+inner+", one)", pick(g, summaries...)+"("+inner+")")
			expr := parse(t, source)
			for _, marked := range []cty.Value{all, all.Mark(mark.Sensitive), all} {
				ctx := &hcl.EvalContext{Functions: functions, Variables: map[string]cty.Value{"all": marked, "one": g.value(element)}}
				agree(t, func() string { return fmt.Sprintf("seed %d: %s\n%#v", seed, source, ctx.Variables) },
					func() result { return evaluated(expr, ctx) },
					func() result { return evaluated(optimize.Compile(expr), ctx) })
			}
		}
	}
}

func TestSeparateExpressionsShareASummaryOfALargeValue(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		ctx, calls := counting("sort")
		ctx.Variables = map[string]cty.Value{"all": seeded(1).large(cty.String)}
		for range 3 {
			if _, diags := optimize.Compile(parse(t, "sort(all)")).Value(ctx); diags.HasErrors() {
				t.Fatal(diags)
			}
		}
		if shared := calls.Load() == 1; shared != fastcty.Enabled() {
			t.Errorf("sort was called %d times", calls.Load())
		}
	})
}
