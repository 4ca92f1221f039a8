package optimize

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"loam/internal/base/fastcty"
	"loam/internal/base/limit"
	"loam/internal/lang/ast"
	"loam/internal/lang/guard"
)

// call is a call of a pure built-in function.
type call struct {
	*guard.Call
	// lasting tells for each argument whether IsLasting holds.
	lasting []bool
}

func isImpure(name string) bool {
	switch name {
	case "timestamp", "uuid", "bcrypt", "fileexists", "templatefile", "templatestring":
		return true
	}
	return strings.Contains(name, "::")
}

func (c *compiler) call(n *guard.Call) compiled {
	name, args := ast.FunctionName(n.Stock), n.Stock.Args
	lasting := make([]bool, len(args))
	for i, arg := range args {
		lasting[i] = IsLasting(arg)
	}
	result := c.compileOperands(n.Stock, true)
	if isImpure(name) {
		result.inputs |= impure
		return result
	}
	result.expr = call{n, lasting}
	if len(args) > 1 && (name == "contains" || name == "index" || name == "coalescelist") {
		// A reference is cheap to evaluate, but these functions index its value, which is worth keeping.
		if ref, ok := args[0].(*hclsyntax.ScopeTraversalExpr); ok {
			searched := compiled{expr: ref, inputs: c.inputsOf(ref.Traversal.RootName()), costly: true}
			args[0] = c.hoist(searched, result.inputs.level())
		}
	}
	return result
}

func (n call) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	name := ast.FunctionName(n.Stock)
	fn, ok := findFunction(ctx, n.Stock.Name)
	if !ok || name == "can" && len(n.Stock.Args) != 1 {
		return n.Stock.Value(ctx)
	}
	outcomes := make([]outcome, 0, len(n.Stock.Args))
	for i, arg := range n.Stock.Args {
		o := evaluate(arg, ctx)
		if n.lasting[i] {
			o.operand = o.shared()
		}
		outcomes = append(outcomes, o)
		failed := o.diags.HasErrors()
		switch {
		case guard.HasPastLimit(o.diags):
			return n.fallBack(outcomes, ctx)
		case name == "can" && !failed && !o.whollyKnown():
			return cty.UnknownVal(cty.Bool), nil
		case name == "can":
			return cty.BoolVal(!failed), nil
		case name == "try" && !failed && !o.whollyKnown():
			return cty.DynamicVal, nil
		case name == "try" && !failed:
			return o.value, nil
		}
	}
	if v, ok := n.applyOnce(name, fn, outcomes); ok {
		return v, nil
	}
	return n.fallBack(outcomes, ctx)
}

// fallBack leaves the call to the guard and to HCL, with the outcomes of the arguments that were evaluated.
func (n call) fallBack(outcomes []outcome, ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	stock := *n.Stock
	stock.Args = slices.Clone(stock.Args)
	for i, o := range outcomes {
		stock.Args[i] = o.replay(stock.Args[i])
	}
	guarded := *n.Call
	guarded.Stock = &stock
	return guarded.Value(ctx)
}

func findFunction(ctx *hcl.EvalContext, name string) (function.Function, bool) {
	for ; ctx != nil; ctx = ctx.Parent() {
		if fn, ok := ctx.Functions[name]; ok {
			return fn, true
		}
	}
	return function.Function{}, false
}

// applyOnce is apply, but keeps a summary with its operand.
func (n call) applyOnce(name string, fn function.Function, outcomes []outcome) (cty.Value, bool) {
	if !isSummary(n.Stock) || !outcomes[0].kept || len(outcomes[0].diags) > 0 {
		return n.apply(name, fn, outcomes)
	}
	if summary, found := outcomes[0].summaries.Load(name); found {
		return summary.(cty.Value), true
	}
	v, ok := n.apply(name, fn, outcomes)
	if ok {
		outcomes[0].summaries.Store(name, v)
	}
	return v, ok
}

// apply returns false if there is anything to report.
func (n call) apply(name string, fn function.Function, outcomes []outcome) (cty.Value, bool) {
	var joined limit.Extent
	for _, o := range outcomes {
		if n.Joins {
			joined = joined.Plus(o.measure())
		}
		if len(o.diags) > 0 || joined.Check() != nil {
			return cty.NilVal, false
		}
	}
	args, ok := n.arguments(outcomes)
	if name == "try" || !ok || !convertArguments(fn, args) {
		return cty.NilVal, false
	}
	if shortcut := intrinsicFor(name); shortcut != nil && len(args) > 0 {
		if v, ok := shortcut(args); ok {
			return v, true
		}
	}
	values := make([]cty.Value, len(args))
	for i, arg := range args {
		values[i] = arg.value
		if name == "setproduct" {
			values[i] = fastcty.UniformAsList(arg.value)
		}
	}
	v, err := fn.Call(values)
	return v, err == nil
}

// arguments spreads out a final argument that is followed by an ellipsis.
func (n call) arguments(outcomes []outcome) ([]*operand, bool) {
	args := make([]*operand, len(outcomes))
	for i, o := range outcomes {
		args[i] = o.operand
	}
	if !n.Stock.ExpandFinal {
		return args, true
	}
	final, marks := args[len(args)-1].value.Unmark()
	if !fastcty.IsPresent(final) || !fastcty.IsSequence(final.Type()) {
		return nil, false
	}
	args = args[:len(args)-1]
	for _, v := range final.Elements() {
		args = append(args, &operand{value: v.WithMarks(marks)})
	}
	return args, true
}

func convertArguments(fn function.Function, args []*operand) bool {
	params, rest := fn.Params(), fn.VarParam()
	if len(args) < len(params) || len(args) > len(params) && rest == nil {
		return false
	}
	for i, arg := range args {
		param := rest
		if i < len(params) {
			param = &params[i]
		}
		if param.Type == cty.DynamicPseudoType || param.Type.Equals(arg.value.Type()) {
			continue
		}
		v, err := fastcty.Convert(arg.value, param.Type)
		if err != nil {
			return false
		}
		args[i] = &operand{value: v}
	}
	return true
}
