package fast

import (
	"reflect"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/diag"
)

// A memo travels in a variable whose name no expression can spell.
const sharedMemo = "<shared memo>"

var memoType = cty.Capsule("memo", reflect.TypeFor[memo]())

// memo holds the outcomes of expressions, each evaluated at most once.
type memo struct {
	mu      sync.Mutex
	entries map[*memoised]*entry
}

type entry struct {
	once    sync.Once
	outcome outcome
}

// WithMemo lets compiled expressions that are evaluated in ctx or its children
// share the work that depends on no varying name. It adds one entry to
// ctx.Variables: call it once that map is set, and use the map for no other context.
// Every name that is not varying must have the same value in all the children.
func WithMemo(ctx *hcl.EvalContext) { addMemo(ctx, sharedMemo) }

func addMemo(ctx *hcl.EvalContext, name string) {
	if ctx.Variables == nil {
		ctx.Variables = map[string]cty.Value{}
	}
	ctx.Variables[name] = cty.CapsuleVal(memoType, new(memo))
}

func findMemo(ctx *hcl.EvalContext, name string) *memo {
	for ; ctx != nil; ctx = ctx.Parent() {
		if v, ok := ctx.Variables[name]; ok {
			m, _ := v.EncapsulatedValue().(*memo)
			return m
		}
	}
	return nil
}

func (m *memo) entry(expr *memoised) *entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries = map[*memoised]*entry{}
	}
	if m.entries[expr] == nil {
		m.entries[expr] = new(entry)
	}
	return m.entries[expr]
}

// memoised is an expression that keeps its outcome in the longest-lived memo at hand.
type memoised struct {
	node
	shared   bool   // may use the memo of WithMemo
	loopMemo string // else this one, if set
}

func (e *memoised) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	o := e.outcome(ctx)
	return o.value, o.diags
}

func (e *memoised) memo(ctx *hcl.EvalContext) *memo {
	var m *memo
	if e.shared {
		m = findMemo(ctx, sharedMemo)
	}
	if m == nil && e.loopMemo != "" {
		m = findMemo(ctx, e.loopMemo)
	}
	return m
}

func (e *memoised) outcome(ctx *hcl.EvalContext) outcome {
	m := e.memo(ctx)
	if m == nil {
		return evaluate(e.Expression, ctx)
	}
	kept := m.entry(e)
	kept.once.Do(func() {
		v, diags := e.Expression.Value(ctx)
		kept.outcome = outcome{&operand{value: v, kept: true}, diags}
	})
	result := outcome{operand: kept.outcome.operand}
	for _, d := range kept.outcome.diags {
		// Callers may add the address of their own instance to a diagnostic.
		result.diags = append(result.diags, new(*d))
	}
	return result
}

// loop is a for expression with a memo for what does not change between its turns.
type loop struct {
	node
	stock    *hclsyntax.ForExpr
	memoName string
	hasMemo  bool
}

func (l *loop) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	n := *l.stock
	collection := evaluate(n.CollExpr, ctx)
	n.CollExpr = collection.replay(n.CollExpr)
	if l.hasMemo {
		ctx = ctx.NewChild()
		addMemo(ctx, l.memoName)
	}
	v, diags := n.Value(ctx)
	if len(diags) > 0 && (collection.value.IsMarked() || slices.ContainsFunc(diags, quotesSecretKey)) {
		diags = diag.Conceal(diags)
	}
	return v, diags
}

func quotesSecretKey(d *hcl.Diagnostic) bool {
	if d.Summary != diag.DuplicateKey || d.Expression == nil {
		return false
	}
	key, _ := d.Expression.Value(d.EvalContext) // It had no errors a moment ago.
	return key.IsMarked()
}

// ordered turns a set into a list, because cty sorts a set each time it is iterated.
type ordered struct{ node }

func (o ordered) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	v, diags := o.Expression.Value(ctx)
	if set, marks := v.Unmark(); set.Type().IsSetType() && isPresent(set) && set.LengthInt() > 0 {
		v = cty.ListVal(set.AsValueSlice()).WithMarks(marks)
	}
	return v, diags
}
