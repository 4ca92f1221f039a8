// Package optimize holds the evaluator's fast paths. They give the results of HCL and cty without their quadratic costs.
// Each covers only cases that succeed, and leaves errors and doubtful cases to the libraries.
// With LOAM_FAST_PATHS=off, Compile only applies package guard.
package optimize

import (
	"math/bits"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/fastcty"
	"loam/internal/lang/ast"
	"loam/internal/lang/guard"
)

// Compile returns a guarded and optimized copy of expr. The varying names are those whose values differ
// between evaluations under one memo; see WithMemo. The result may be evaluated by several goroutines at once,
// each with its own child context. A function whose name has no namespace is taken to be the built-in of that name.
func Compile(expr hcl.Expression, varying ...string) hcl.Expression {
	return CompileInspected(expr, nil, varying...)
}

// CompileInspected is Compile, with the warnings of some inspections added.
func CompileInspected(expr hcl.Expression, inspections guard.Inspections, varying ...string) hcl.Expression {
	if native, ok := guard.FromJSON(expr); ok {
		return guard.JSON{Expression: expr, Native: Compile(native, varying...)}
	}
	native, ok := expr.(hclsyntax.Expression)
	if !ok || len(inspections) == 0 && !guard.Needed(native) {
		return expr
	}
	guarded := guard.Apply(native, inspections)
	if !fastcty.Enabled() {
		return guarded
	}
	c := compiler{varying: varying}
	root := c.compile(guarded)
	if len(varying) == 0 {
		return root.expr
	}
	return c.hoist(root, 1)
}

// IsShared reports whether one evaluation of expr can serve all the values of the varying names.
func IsShared(expr hcl.Expression, varying ...string) bool {
	native, ok := guard.Native(expr).(hclsyntax.Expression)
	c := compiler{varying: varying}
	return ok && fastcty.Enabled() && c.compile(guard.Apply(native, nil)).inputs == 0
}

// inputs is the set of things that can change the value of an expression: bit 0
// is the varying names, and bit n the variables of the nth enclosing for.
type inputs uint64

const (
	splatItem inputs = 1 << 62
	impure    inputs = 1 << 63
	maxLoops         = 60
)

// level orders expressions by how often they change. Level 0 never does, level 1
// does for each instance, and level n+1 for each iteration of the nth enclosing for.
func (in inputs) level() int { return bits.Len64(uint64(in)) }

// compiled is an optimized node, and what its parent needs to know of it.
type compiled struct {
	expr   hclsyntax.Expression
	inputs inputs
	costly bool // worth a place in a memo
}

// compiler optimizes, in place, the copy that guard.Apply made.
type compiler struct {
	varying []string
	loops   []*guard.Loop // outermost first
}

func (c *compiler) compile(node hclsyntax.Expression) compiled {
	switch n := node.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return compiled{expr: n, inputs: c.inputsOf(n.Traversal.RootName())}
	case *hclsyntax.AnonSymbolExpr:
		return compiled{expr: n, inputs: splatItem}
	case *hclsyntax.BinaryOpExpr:
		return c.compileOperands(n, true)
	case *hclsyntax.TupleConsExpr:
		return c.compileOperands(n, len(n.Exprs) > 0)
	case *hclsyntax.ObjectConsExpr:
		return c.compileOperands(n, len(n.Items) > 0)
	case *hclsyntax.SplatExpr:
		return c.splat(n)
	case *hclsyntax.ConditionalExpr:
		return c.conditional(n)
	case *guard.Loop:
		return c.loop(n)
	case *guard.Call:
		return c.call(n)
	case *hclsyntax.FunctionCallExpr: // Some of its arguments are no values.
		if len(ast.ValueArguments(n)) == 0 {
			return compiled{expr: n, inputs: impure}
		}
		return c.compileOperands(n, true)
	}
	return c.compileOperands(node, false)
}

func (c *compiler) inputsOf(name string) inputs {
	for i, loop := range slices.Backward(c.loops) {
		if name == loop.Stock.KeyVar || name == loop.Stock.ValVar {
			return 2 << i
		}
	}
	if slices.Contains(c.varying, name) {
		return 1
	}
	return 0
}

// compileOperands keeps a node, and optimizes its operands.
func (c *compiler) compileOperands(node hclsyntax.Expression, costly bool) compiled {
	var slotRoom [8]ast.Slot
	var operandRoom [8]compiled
	slots := ast.AppendOperands(slotRoom[:0], node)
	operands := slices.Grow(operandRoom[:0], len(slots))
	whole := compiled{expr: node, costly: costly}
	for _, slot := range slots {
		operand := c.compile(*slot)
		operands = append(operands, operand)
		whole.inputs |= operand.inputs
		whole.costly = whole.costly || operand.costly
	}
	for i, slot := range slots {
		*slot = c.hoist(operands[i], whole.inputs.level())
	}
	return whole
}

// hoist memoises an operand if it changes less often than its parent, which is at level.
func (c *compiler) hoist(operand compiled, level int) hclsyntax.Expression {
	own := operand.inputs.level()
	if !operand.costly || own >= min(level, len(c.loops)+1) {
		return operand.expr
	}
	m := &memoised{Wrapper: ast.Wrap(operand.expr), shared: own == 0 && len(c.varying) > 0}
	if len(c.loops) > 0 {
		// The memo is that of the outermost loop during which the operand does not change.
		depth := max(own, 1) - 1
		m.loopMemo = "<memo of loop " + strconv.Itoa(depth) + ">"
		c.loops[depth].Prepare = m.addLoopMemo
	}
	return m
}

func (c *compiler) splat(n *hclsyntax.SplatExpr) compiled {
	source, each := c.compile(n.Source), c.compile(n.Each)
	in := source.inputs | each.inputs&^splatItem
	n.Source = c.hoist(source, in.level())
	n.Each = each.expr
	return compiled{expr: n, inputs: in, costly: true}
}

func (c *compiler) loop(n *guard.Loop) compiled {
	if len(c.loops) == maxLoops {
		return compiled{expr: n, inputs: impure}
	}
	collection := c.compile(n.Stock.CollExpr)
	in := collection.inputs
	c.loops = append(c.loops, n)
	own := inputs(1) << len(c.loops)
	var room [3]ast.Slot
	for _, slot := range ast.AppendLoopBody(room[:0], n.Stock) {
		body := c.compile(*slot)
		in |= body.inputs &^ own
		*slot = c.hoist(body, own.level())
	}
	c.loops = c.loops[:len(c.loops)-1]
	if n.Stock.KeyVar == "" && collection.inputs.level() < in.level() {
		collection.expr = setAsList{ast.Wrap(collection.expr)}
		collection.costly = true
	}
	n.Stock.CollExpr = c.hoist(collection, in.level())
	return compiled{expr: n, inputs: in, costly: true}
}

// setAsList turns a set into a list, because cty sorts a set each time it is iterated.
type setAsList struct{ ast.Wrapper }

func (s setAsList) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	v, diags := s.Expression.Value(ctx)
	set, marks := v.Unmark()
	if set.Type().IsSetType() && fastcty.IsPresent(set) && set.LengthInt() > 0 {
		v = cty.ListVal(fastcty.ValueSlice(set)).WithMarks(marks)
	}
	return v, diags
}

// outcome is the result of evaluating an expression.
type outcome struct {
	*operand
	diags hcl.Diagnostics
}

func evaluate(expr hclsyntax.Expression, ctx *hcl.EvalContext) outcome {
	if m, ok := expr.(*memoised); ok {
		return m.outcome(ctx)
	}
	v, diags := expr.Value(ctx)
	return outcome{&operand{value: v}, diags}
}

// replay returns a node that gives the outcome of expr again.
func (o outcome) replay(expr hclsyntax.Expression) hclsyntax.Expression {
	return ast.Evaluated(expr, o.value, o.diags)
}
