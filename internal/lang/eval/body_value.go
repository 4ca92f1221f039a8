package eval

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"loam/internal/base/diag"
	"loam/internal/base/fastcty"
	"loam/internal/base/limit"
	"loam/internal/base/mark"
	"loam/internal/lang/guard"
	"loam/internal/lang/lint"
	"loam/internal/model/schema"
	"loam/internal/secret"
)

// Value evaluates the body to an object of its schema's type.
func (b *Body) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, _, diags := b.ValueAndSecrets(ctx)
	return value, diags
}

// ValueAndSecrets also returns the arguments that come from a sensitive for_each, but do not carry its mark.
func (b *Body) ValueAndSecrets(ctx *hcl.EvalContext) (cty.Value, []cty.Value, hcl.Diagnostics) {
	e := bodyEvaluation{top: b.Schema, numerals: infoOf(ctx).table.numerals}
	value := e.body(b, ctx, dynamicOrigin{})
	return value, e.unmarked, e.diags
}

type bodyEvaluation struct {
	top      *schema.Block
	numerals lint.Numerals
	diags    hcl.Diagnostics
	unmarked []cty.Value

	// blocks and extent count what dynamic blocks have made. Once that is too much, nothing more is evaluated.
	blocks   int
	extent   limit.Extent
	tooLarge bool
}

// dynamicOrigin is what the for_each of a dynamic block passes to its content.
type dynamicOrigin struct {
	marks   cty.ValueMarks
	unknown bool
	// iterators holds those of all the dynamic blocks around, with the marks that their elements lack.
	iterators map[string]cty.ValueMarks
}

// marksOf returns the marks of the collections whose elements an expression uses.
func (o dynamicOrigin) marksOf(expr *Expr) cty.ValueMarks {
	var marks cty.ValueMarks
	for name, inherited := range o.iterators {
		uses := func(ref hcl.Traversal) bool { return ref.RootName() == name }
		if len(inherited) > 0 && slices.ContainsFunc(expr.Source.Variables(), uses) {
			marks = cty.NewValueMarks(marks, inherited)
		}
	}
	return marks
}

// inside is the origin for the content of a dynamic block, whose collection has some marks.
func (o dynamicOrigin) inside(block *Block, collection cty.Value, marks cty.ValueMarks) dynamicOrigin {
	inner := dynamicOrigin{marks, o.unknown || !collection.IsKnown(), map[string]cty.ValueMarks{}}
	maps.Copy(inner.iterators, o.iterators)
	inner.iterators[block.Iterator] = cty.NewValueMarks(marks, o.marksOf(block.ForEach))
	return inner
}

func (e *bodyEvaluation) report(diags hcl.Diagnostics) { e.diags = append(e.diags, diags...) }

func (e *bodyEvaluation) body(b *Body, ctx *hcl.EvalContext, from dynamicOrigin) cty.Value {
	values := maps.Clone(b.empty)
	for _, argument := range b.Arguments {
		value := cty.UnknownVal(argument.accepts.WithoutOptionalAttributesDeep())
		if !from.unknown {
			value = e.argument(argument, ctx)
		}
		if from.iterators != nil {
			value = e.dynamicArgument(argument, b.Schema.Attributes[argument.Name], value, from)
		}
		values[argument.Name] = value.WithMarks(from.marks)
	}
	for _, nested := range b.Nested {
		if value, ok := e.nested(nested, b.Range, ctx, dynamicOrigin{unknown: from.unknown, iterators: from.iterators}); ok {
			values[nested.Name] = value
		}
	}
	return cty.ObjectVal(values)
}

// dynamicArgument measures and marks an argument at any depth inside a dynamic block.
//
// In OpenTofu, the marks of a for_each may not reach the blocks inside the content. To add the sensitive mark
// would plan an update, and fail any output that passes the block on. So the value is only kept to be hidden.
func (e *bodyEvaluation) dynamicArgument(argument Argument, attribute *schema.Attribute, value cty.Value, from dynamicOrigin) cty.Value {
	e.extent = e.extent.Plus(limit.Measure(value))
	marks := from.marksOf(argument.Expr)
	switch {
	case marks.Has(mark.Ephemeral):
		return value.Mark(mark.Ephemeral)
	case marks.Has(mark.Sensitive) && !from.marks.Has(mark.Sensitive) && !attribute.WriteOnly && e.top.FitsLegacySDK():
		e.unmarked = append(e.unmarked, value)
	}
	return value
}

// countBlock counts one more block, and reports whether that is within the limits.
func (e *bodyEvaluation) countBlock(block *Block) bool {
	if e.tooLarge {
		return false
	}
	err := e.extent.Check()
	e.blocks++
	if e.blocks > limit.Blocks {
		err = fmt.Errorf("dynamic blocks would make more than the limit of %d blocks", limit.Blocks)
	}
	if err != nil {
		e.tooLarge = true
		e.report(guard.PastLimit(block.Header, err))
	}
	return !e.tooLarge
}

func (e *bodyEvaluation) argument(argument Argument, ctx *hcl.EvalContext) cty.Value {
	value, diags := argument.Value(ctx)
	e.report(diags)
	converted, err := fastcty.Convert(value, argument.accepts)
	if err != nil {
		problem := diag.Describe(err)
		if value.IsMarked() && !value.Type().IsPrimitiveType() { // the details may quote keys
			problem = argument.accepts.FriendlyNameForConstraint() + " is required"
		}
		e.report(diag.Errorf(argument.Range(), "Incorrect attribute value type", "The value does not suit %q: %s.", argument.Name, problem))
		return cty.UnknownVal(argument.accepts.WithoutOptionalAttributesDeep())
	}
	e.report(lint.Subject{Name: argument.Name}.Attributes(argument.Source, value, argument.accepts))
	e.report(lint.Subject{Name: argument.Name}.Digits(e.numerals, value, argument.accepts))
	return converted
}

// evaluatedBlock is one block that exists once dynamic blocks are expanded.
type evaluatedBlock struct {
	*Block
	value, label cty.Value
}

// nested evaluates all the blocks of one type. It reports false if there are none.
func (e *bodyEvaluation) nested(n *Nested, parent hcl.Range, ctx *hcl.EvalContext, from dynamicOrigin) (cty.Value, bool) {
	var all []evaluatedBlock
	countable := true
	for _, block := range n.Blocks {
		if block.ForEach == nil {
			all = append(all, e.block(block, ctx, from))
			continue
		}
		more, known := e.dynamic(block, ctx, from)
		all = append(all, more...)
		countable = countable && known
	}
	single := n.Schema.Nesting == schema.NestSingle || n.Schema.Nesting == schema.NestGroup
	switch {
	case e.tooLarge, !countable && !single && !n.attribute:
		return cty.UnknownVal(n.Schema.BlocksType()), true
	case len(all) < n.Schema.MinItems:
		e.report(diag.Errorf(parent, "Insufficient "+n.Name+" blocks", "At least %d %q blocks are required.", n.Schema.MinItems, n.Name))
	case single && len(all) > 1:
		e.report(diag.Errorf(all[1].Header, "Duplicate "+n.Name+" block", "Only one %q block is allowed.", n.Name))
	case n.Schema.MaxItems > 0 && len(all) > n.Schema.MaxItems:
		e.report(diag.Errorf(all[n.Schema.MaxItems].Range, "Too many "+n.Name+" blocks",
			"No more than %d %q blocks are allowed.", n.Schema.MaxItems, n.Name))
	}
	switch {
	case len(all) == 0:
		return cty.NilVal, false
	case single:
		return all[0].value, true
	case n.Schema.Nesting == schema.NestMap:
		return e.keyed(n, all), true
	default:
		return e.sequence(n, all), true
	}
}

func (e *bodyEvaluation) block(block *Block, ctx *hcl.EvalContext, from dynamicOrigin) evaluatedBlock {
	result := evaluatedBlock{Block: block, value: e.body(block.Body, ctx, from)}
	// As in OpenTofu, a schema in the manner of the legacy SDK has only the arguments of such a block marked.
	if len(from.marks) > 0 && !e.top.FitsLegacySDK() {
		result.value = result.value.WithMarks(from.marks)
	}
	if block.Label != nil {
		var diags hcl.Diagnostics
		result.label, diags = block.Label.Value(ctx)
		result.label = Reveal(ctx, result.label)
		e.report(diags)
	}
	return result
}

// dynamic expands a dynamic block. An unknown for_each gives one block whose arguments are all unknown.
func (e *bodyEvaluation) dynamic(block *Block, ctx *hcl.EvalContext, from dynamicOrigin) (all []evaluatedBlock, known bool) {
	marked, diags := block.ForEach.Value(ctx)
	collection, marks := marked.Unmark()
	if collection.IsNull() || collection.Type() != cty.DynamicPseudoType && !collection.CanIterateElements() {
		diags = append(diags, diag.Errorf(block.ForEach.Range(), "Invalid dynamic for_each value",
			"A dynamic block needs a collection to go through, but this is %s.", describe(collection))...)
	}
	e.report(diags)
	if diags.HasErrors() {
		return nil, false
	}
	reported, content := len(e.diags), from.inside(block, collection, marks)
	iterate := func(key, value cty.Value) {
		inner := ctx.NewChild()
		inner.Variables = map[string]cty.Value{block.Iterator: cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})}
		all = append(all, e.block(block, inner, content))
	}
	if !collection.IsKnown() {
		iterate(cty.DynamicVal, cty.DynamicVal)
	} else {
		for key, value := range fastcty.Elements(collection) {
			if !e.countBlock(block) {
				break
			}
			iterate(key, value)
		}
	}
	if len(content.iterators[block.Iterator]) > 0 {
		copy(e.diags[reported:], secret.HideDetails(e.diags[reported:]))
	}
	if len(all) > 0 {
		e.report(block.problems)
	}
	return all, collection.IsKnown()
}

func (e *bodyEvaluation) sequence(n *Nested, all []evaluatedBlock) cty.Value {
	values := make([]cty.Value, len(all))
	for i, block := range all {
		values[i] = block.value
	}
	switch {
	case n.Schema.BlocksType() == cty.DynamicPseudoType && !n.attribute:
		return cty.TupleVal(values)
	case !fastcty.CanListVal(values):
		e.report(diag.Errorf(all[0].Header, "Inconsistent "+n.Name+" blocks", "An argument must have the same type in all of these blocks."))
		return cty.UnknownVal(n.Schema.BlocksType())
	case n.Schema.Nesting == schema.NestSet:
		return fastcty.SetVal(values)
	default:
		return cty.ListVal(values)
	}
}

func (e *bodyEvaluation) keyed(n *Nested, all []evaluatedBlock) cty.Value {
	values := map[string]cty.Value{}
	for _, block := range all {
		label, err := convert.Convert(block.label, cty.String)
		if err != nil || label.IsMarked() || label.IsNull() || !label.IsKnown() {
			e.report(diag.Errorf(block.Label.Range(), "Invalid dynamic block label", "A label must be a string that is known, and not sensitive."))
			return cty.UnknownVal(n.Schema.BlocksType())
		}
		if _, taken := values[label.AsString()]; taken {
			e.report(diag.Errorf(block.Header, "Duplicate "+n.Name+" block", "Another %q block has the label %q.", n.Name, label.AsString()))
		}
		values[label.AsString()] = block.value
	}
	if n.Schema.BlocksType() == cty.DynamicPseudoType {
		return cty.ObjectVal(values)
	}
	return cty.MapVal(values)
}

// describe names the kind of a value, without showing it.
func describe(v cty.Value) string {
	if v.IsNull() {
		return "null"
	}
	return "of type " + v.Type().FriendlyName()
}
