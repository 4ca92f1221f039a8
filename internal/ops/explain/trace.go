package explain

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/engine/fingerprint"
	"loam/internal/lang/eval"
	"loam/internal/lang/refs"
	"loam/internal/model/attrpath"
)

// tracer walks the syntax of one expression at one site.
type tracer struct {
	e      *Explainer
	site   refs.Site
	source *source
	// iterators follow the names that for expressions and dynamic blocks bind.
	iterators map[string]func(query) []*Step
	// objects has the keys of those whose items have fingerprints of their own.
	objects map[*hclsyntax.ObjectConsExpr]fingerprint.Key
	// complete is set where all that the earlier apply had has a fingerprint, so that anything without one is new.
	complete bool
	// editReported is set inside blocks that are reported as edited as a whole.
	editReported bool
}

func (e *Explainer) tracer(site refs.Site) tracer { return tracer{e: e, site: site} }

// inBlock is the tracer for the arguments of a block that has a key.
func (t tracer) inBlock(key fingerprint.Key, since *apply) tracer {
	t.complete = since.isRecorded() && since.Has(key)
	return t
}

// trace traces an expression whose fingerprint has a key.
func (t tracer) trace(key fingerprint.Key, expr *eval.Expr, q query) []*Step {
	if t.source = t.e.syntax.sourceOf(expr); t.source.syntax == nil {
		return nil
	}
	return t.compare(key, t.source.syntax, q)
}

// compare adds to the causes within an expression, or within an item of an object, an edit of its own text.
func (t tracer) compare(key fingerprint.Key, expr hclsyntax.Expression, q query) []*Step {
	if q.since == nil || t.editReported || q.asksForPresence() {
		return t.walk(expr, q)
	}
	result := q.since.compare(key, expr)
	t.objects = result.objects
	if result.verdict == fingerprint.Same {
		return t.walk(expr, q)
	}
	if q.isAsStored(func() cty.Value { return t.value(expr) }) {
		return nil
	}
	part, rest := t.narrow(expr, q.path)
	if result.verdict == fingerprint.Changed || result.verdict == fingerprint.Missing && t.complete {
		edit := edited("the expression", part.Range()).exactIf(len(q.path) == 0 || q.stored != cty.NilVal && len(rest) == 0 && len(part.Variables()) == 0)
		return append(slices.Clip(t.walk(expr, q.about(q.path))), edit)
	}
	steps := t.walk(expr, q)
	if _, onlyRefers := part.(*hclsyntax.ScopeTraversalExpr); onlyRefers && (len(steps) > 0 || q.stored == cty.NilVal) {
		return steps
	}
	return append(slices.Clip(steps), maybeEdited("the expression", part.Range()).remoteIf(result.verdict, q))
}

// narrow follows a path through the objects and tuples that an expression writes out.
func (t tracer) narrow(expr hclsyntax.Expression, path cty.Path) (part hclsyntax.Expression, rest cty.Path) {
	if len(path) > 0 {
		if item := t.item(expr, path[0]); item != nil {
			return t.narrow(item, path[1:])
		}
	}
	return expr, path
}

// item is the item of an object or tuple that a step picks, or nil.
func (t tracer) item(expr hclsyntax.Expression, step cty.PathStep) hclsyntax.Expression {
	switch x := expr.(type) {
	case *hclsyntax.ObjectConsExpr:
		if key, ok := attrpath.KeyOfKind(step, addr.StringKeys); ok {
			return t.e.syntax.itemsOf(x)[key.Str]
		}
	case *hclsyntax.TupleConsExpr:
		if key, ok := attrpath.KeyOfKind(step, addr.IntKeys); ok && key.Int < len(x.Exprs) {
			return x.Exprs[key.Int]
		}
	}
	return nil
}

func (t tracer) bind(name string, follow func(query) []*Step) tracer {
	iterators := map[string]func(query) []*Step{}
	maps.Copy(iterators, t.iterators)
	iterators[name] = follow
	t.iterators = iterators
	return t
}

// value is the planned value of a part of the expression. One that uses an iterator is unknown.
func (t tracer) value(part hclsyntax.Expression) cty.Value {
	if literal, ok := part.(*hclsyntax.LiteralValueExpr); ok {
		return literal.Val
	}
	ctx := t.e.planned.Context(t.site, t.source.Refs)
	if ctx == nil {
		return cty.DynamicVal
	}
	value, diags := t.e.syntax.compile(part).Value(ctx)
	if diags.HasErrors() {
		return cty.DynamicVal
	}
	return value
}

// walk traces what an expression takes its value from.
func (t tracer) walk(expr hclsyntax.Expression, q query) []*Step {
	if q.asksForPresence() {
		return nil
	}
	switch x := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return t.reference(x.Traversal, q)
	case *hclsyntax.ParenthesesExpr:
		return t.walk(x.Expression, q)
	case *hclsyntax.TemplateWrapExpr:
		return t.walk(x.Wrapped, q)
	case *hclsyntax.RelativeTraversalExpr:
		return t.walk(x.Source, q.under(addr.PathOf(x.Traversal)...))
	case *hclsyntax.IndexExpr:
		return t.index(x.Collection, x.Key, t.step(x.Key), q)
	case *hclsyntax.ObjectConsExpr:
		return t.object(x, q)
	case *hclsyntax.TupleConsExpr:
		return t.tuple(x, q)
	case *hclsyntax.TemplateExpr:
		return t.template(x, q)
	case *hclsyntax.ConditionalExpr:
		return t.conditional(x, q)
	case *hclsyntax.FunctionCallExpr:
		return t.call(x, q)
	case *hclsyntax.ForExpr:
		return t.loop(x, q)
	case *hclsyntax.SplatExpr:
		return t.splat(x, q)
	default:
		return t.operands(x, q)
	}
}

// step is the step that a key takes: a wildcard if the key is unknown or secret.
func (t tracer) step(key hclsyntax.Expression) cty.PathStep {
	value := t.value(key)
	if _, err := addr.KeyOf(value); err != nil {
		return attrpath.AnyElement
	}
	return cty.IndexStep{Key: value}
}

func (t tracer) index(collection, key hclsyntax.Expression, step cty.PathStep, q query) []*Step {
	ofKey := t.walk(key, q.transformed())
	if attrpath.IsWildcard(step) || len(facts(ofKey)) > 0 { // What was stored may be another element.
		q = q.about(q.path)
	}
	return slices.Concat(t.walk(collection, q.under(step)), ofKey)
}

func (t tracer) object(object *hclsyntax.ObjectConsExpr, q query) (steps []*Step) {
	items := t.e.syntax.itemsOf(object)
	if items == nil {
		for _, item := range object.Items {
			steps = slices.Concat(steps, t.walk(item.KeyExpr, q.transformed()), t.walk(item.ValueExpr, q.about(attrpath.Tail(q.path))))
		}
		return steps
	}
	if len(q.path) > 0 {
		if name, ok := attrpath.KeyOfKind(q.path[0], addr.StringKeys); ok {
			q.path = q.path[1:]
			return t.objectItem(object, name.Str, q)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(items)) {
		steps = append(steps, t.objectItem(object, name, q.within(cty.GetAttrStep{Name: name}))...)
	}
	key, itemized := t.objects[object]
	isEdit := func(s *Step) bool { return s.Cause == Edit && !s.Maybe }
	if itemized && q.since.Names(key, items) == fingerprint.Changed && !slices.ContainsFunc(steps, isEdit) {
		steps = append(steps, edited("the expression", object.Range()))
	}
	return steps
}

// objectItem traces the item of an object that has a name, or that had it.
func (t tracer) objectItem(object *hclsyntax.ObjectConsExpr, name string, q query) []*Step {
	item := t.e.syntax.itemsOf(object)[name]
	key, itemized := t.objects[object]
	switch key = key.Child(name); {
	case !itemized:
		return t.walkAll(q, item)
	case item == nil && q.since.Has(key):
		return []*Step{{Text: "the expression was edited: an item was removed", Range: object.Range(), Cause: Edit}}
	case item == nil:
		return nil
	case q.since.compare(key, item).verdict == fingerprint.Missing:
		return []*Step{{Text: "the expression was edited: this item is new", Range: item.Range(), Cause: Edit}}
	default:
		return t.compare(key, item, q)
	}
}

func (t tracer) tuple(tuple *hclsyntax.TupleConsExpr, q query) (steps []*Step) {
	if len(q.path) > 0 && !attrpath.IsWildcard(q.path[0]) {
		item := t.item(tuple, q.path[0])
		q.path = q.path[1:]
		return t.walkAll(q, item)
	}
	for i, item := range tuple.Exprs {
		steps = append(steps, t.walk(item, q.within(cty.IndexIntPath(i)[0]))...)
	}
	return steps
}

func (t tracer) walkAll(q query, exprs ...hclsyntax.Expression) (steps []*Step) {
	for _, expr := range exprs {
		if expr != nil {
			steps = append(steps, t.walk(expr, q)...)
		}
	}
	return steps
}
