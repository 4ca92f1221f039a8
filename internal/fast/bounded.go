package fast

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/diag"
	"loam/internal/limit"
)

// bounded is arithmetic or a template, either of which can double a value at each use.
type bounded struct{ node }

func bound(p part) part {
	p.expr = bounded{standIn(p.expr)}
	return p
}

func (b bounded) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	v, diags := b.Expression.Value(ctx)
	if err := limit.Primitive(v); err != nil {
		return cty.UnknownVal(v.Type()).WithSameMarks(v), append(diags, diag.Errorf(b.Range(), "The value is past a limit", "Here %s.", err)...)
	}
	return v, diags
}

// joins reports whether a template puts together several values.
func joins(template *hclsyntax.TemplateExpr) bool {
	values := 0
	for _, part := range template.Parts {
		if _, literal := part.(*hclsyntax.LiteralValueExpr); !literal {
			values++
		}
	}
	return values > 1
}

// checkNumerals looks at the strings that converting v would turn into numbers.
func checkNumerals(v cty.Value, to cty.Type) error {
	v, _ = v.Unmark()
	switch {
	case !isPresent(v):
		return nil
	case v.Type() == cty.String && to == cty.Number:
		return limit.Numeral([]byte(v.AsString()))
	case !v.CanIterateElements() || !hasNumber(to) || v.Type().Equals(to):
		return nil
	}
	position := 0
	for key, element := range v.Elements() {
		member := cty.DynamicPseudoType
		switch {
		case to.IsCollectionType():
			member = to.ElementType()
		case to.IsTupleType() && position < to.Length():
			member = to.TupleElementType(position)
		case to.IsObjectType() && isMapLike(v.Type()) && to.HasAttribute(key.AsString()):
			member = to.AttributeType(key.AsString())
		}
		if err := checkNumerals(element, member); err != nil {
			return err
		}
		position++
	}
	return nil
}

func hasNumber(ty cty.Type) bool {
	switch {
	case ty.IsCollectionType():
		return hasNumber(ty.ElementType())
	case ty.IsTupleType():
		return slices.ContainsFunc(ty.TupleElementTypes(), hasNumber)
	case ty.IsObjectType():
		for _, attribute := range ty.AttributeTypes() {
			if hasNumber(attribute) {
				return true
			}
		}
	}
	return ty == cty.Number
}
