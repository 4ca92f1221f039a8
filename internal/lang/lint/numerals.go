package lint

import (
	"math/big"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/fastcty"
	"loam/internal/lang/ast"
)

// Numerals holds the places of numbers that are not written as they would be turned into text, such as 04455 and 1.30.
//
// A cty number is a pointer, so as a key it stands for that one literal and for no equal number.
// Thus a literal is recognised wherever its value is passed on, without a mark that could change a result.
type Numerals map[cty.Value]hcl.Range

// Find adds the literals within expr, which may be nil.
func (n Numerals) Find(expr hcl.Expression) {
	ast.Visit(expr, func(literal *hclsyntax.LiteralValueExpr) { n.add(literal.Val, literal.SrcRange) })
	if expr != nil && hcljson.IsJSONExpression(expr) {
		n.findInJSON(expr)
	}
}

func (n Numerals) findInJSON(expr hcl.Expression) {
	parts, _ := hcl.ExprList(expr)
	pairs, _ := hcl.ExprMap(expr)
	for _, pair := range pairs {
		parts = append(parts, pair.Value)
	}
	for _, part := range parts {
		n.findInJSON(part)
	}
	if len(parts) == 0 {
		value, _ := expr.Value(nil) // Without a context, a JSON value has no errors.
		n.add(value, expr.Range())
	}
}

func (n Numerals) add(literal cty.Value, at hcl.Range) {
	if literal.Type() == cty.Number && len(asText(literal)) != at.End.Byte-at.Start.Byte {
		n[literal] = at
	}
}

func asText(number cty.Value) string {
	if whole, accuracy := number.AsBigFloat().Int64(); accuracy == big.Exact {
		return strconv.FormatInt(whole, 10)
	}
	return number.AsBigFloat().Text('f', -1)
}

// Digits warns of each of the numerals that becomes text when value is converted to a type.
func (s Subject) Digits(numerals Numerals, value cty.Value, want cty.Type) (diags hcl.Diagnostics) {
	if len(numerals) == 0 || want == cty.NilType || !hasStrings(want) {
		return nil
	}
	value, marks := value.Unmark()
	s.Secret = s.Secret || len(marks) > 0
	switch {
	case !value.IsKnown() || value.IsNull():
		return nil
	case value.Type() == cty.Number && want == cty.String:
		if at, found := numerals[value]; found {
			return warning(at, "A number loses digits as text",
				"This number is turned into the text%s for %s, which is not how it is written here. To keep it as written, put it in quotes.",
				s.quote(asText(value)), s.Name)
		}
		return nil
	case !value.CanIterateElements():
		return nil
	}
	index := 0
	for key, element := range fastcty.Elements(value) {
		name := ""
		if value.Type().IsObjectType() || value.Type().IsMapType() {
			name = key.AsString()
		}
		if inner, ok := elementType(want, name, index); ok {
			diags = append(diags, s.Digits(numerals, element, inner)...)
		}
		index++
	}
	return diags
}

func hasStrings(t cty.Type) bool {
	switch {
	case t.IsCollectionType():
		return hasStrings(t.ElementType())
	case t.IsTupleType():
		return slices.ContainsFunc(t.TupleElementTypes(), hasStrings)
	default:
		return t == cty.String || t.IsObjectType()
	}
}
