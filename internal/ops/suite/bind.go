package suite

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/lang/config"
)

// testNames is what a provider block of a test file can refer to besides the
// names of the module that it is put into: runs, and the file's variables.
type testNames struct{ *variables }

func (n testNames) has(traversal hcl.Traversal) bool {
	name, isVariable := nameAfter("var", traversal)
	if !isVariable {
		return traversal.RootName() == "run"
	}
	// In Terraform, the variables of a run do not reach the file's providers.
	return n.block.Tree.Variables[name] == nil || n.dialect == config.Terraform && n.file.Variables[name] != nil
}

func (n testNames) bind(expr hcl.Expression) hcl.Expression {
	if !slices.ContainsFunc(expr.Variables(), n.has) {
		return expr
	}
	return boundExpr{expr, n}
}

func (n testNames) bindAll(attrs hcl.Attributes) hcl.Attributes {
	bound := make(hcl.Attributes, len(attrs))
	for name, attr := range attrs {
		bound[name] = &hcl.Attribute{Name: name, Expr: n.bind(attr.Expr), Range: attr.Range, NameRange: attr.NameRange}
	}
	return bound
}

func (n testNames) bindContent(content *hcl.BodyContent) *hcl.BodyContent {
	bound := &hcl.BodyContent{Attributes: n.bindAll(content.Attributes), MissingItemRange: content.MissingItemRange}
	for _, block := range content.Blocks {
		inner := *block
		inner.Body = boundBody{block.Body, n}
		bound.Blocks = append(bound.Blocks, &inner)
	}
	return bound
}

// boundExpr brings its own values for the test's names, and hides those references from the module.
type boundExpr struct {
	hcl.Expression
	names testNames
}

func (e boundExpr) Variables() []hcl.Traversal {
	return slices.DeleteFunc(slices.Clone(e.Expression.Variables()), e.names.has)
}

func (e boundExpr) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	own, diags := e.names.context(slices.DeleteFunc(e.Expression.Variables(), func(t hcl.Traversal) bool { return !e.names.has(t) }), e.names.inProvider)
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	for outer := ctx; outer != nil; outer = outer.Parent() {
		if declared, ok := outer.Variables["var"]; ok {
			own.Variables["var"] = cty.ObjectVal(overlay(declared.AsValueMap(), own.Variables["var"].AsValueMap()))
			break
		}
	}
	inner := ctx.NewChild()
	inner.Variables = own.Variables
	return e.Expression.Value(inner)
}

// boundBody binds every expression in a body, at any depth.
type boundBody struct {
	hcl.Body
	names testNames
}

func (b boundBody) Content(schema *hcl.BodySchema) (*hcl.BodyContent, hcl.Diagnostics) {
	content, diags := b.Body.Content(schema)
	return b.names.bindContent(content), diags
}

func (b boundBody) PartialContent(schema *hcl.BodySchema) (*hcl.BodyContent, hcl.Body, hcl.Diagnostics) {
	content, rest, diags := b.Body.PartialContent(schema)
	return b.names.bindContent(content), boundBody{rest, b.names}, diags
}

func (b boundBody) JustAttributes() (hcl.Attributes, hcl.Diagnostics) {
	attrs, diags := b.Body.JustAttributes()
	return b.names.bindAll(attrs), diags
}
