package lint

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/diag"
	"loam/internal/base/fastcty"
	"loam/internal/lang/ast"
)

// Attributes warns of the attributes that value, the result of expr, loses when it is converted to a type.
//
// Each one that expr spells out is a mistake. An object that is passed on may well have more
// than is wanted, so there only what looks like an optional attribute that is not set counts.
func (s Subject) Attributes(expr hcl.Expression, value cty.Value, want cty.Type) hcl.Diagnostics {
	if want == cty.NilType || !hasAttributes(want) {
		return nil
	}
	return s.walk(origin{expr: expr, at: startOf(expr)}, value, want)
}

// Defaults is Attributes for the defaults of the optional attributes in a type expression.
func (s Subject) Defaults(typeExpr hcl.Expression) (diags hcl.Diagnostics) {
	for _, optional := range OptionalDefaults(typeExpr) {
		value, _ := optional.Default.Value(nil) // Reading the whole type reports its errors.
		if value.IsKnown() && value.CanIterateElements() && value.LengthInt() > 0 {
			diags = append(diags, s.Attributes(optional.Default, value, optional.Type())...)
		}
	}
	return diags
}

// Optional is an optional attribute that has a default.
type Optional struct{ typeExpr, Default hcl.Expression }

// Type is that of the attribute.
func (o Optional) Type() cty.Type {
	ty, _, _ := typeexpr.TypeConstraintWithDefaults(o.typeExpr) // Reading the whole type reports its errors.
	return ty
}

// OptionalDefaults finds those of a type expression, which may be nil.
func OptionalDefaults(typeExpr hcl.Expression) (found []Optional) {
	ast.Visit(typeExpr, func(call *hclsyntax.FunctionCallExpr) {
		if call.Name == "optional" && len(call.Args) == 2 {
			found = append(found, Optional{call.Args[0], call.Args[1]})
		}
	})
	return found
}

func hasAttributes(t cty.Type) bool {
	switch {
	case t.IsCollectionType():
		return hasAttributes(t.ElementType())
	case t.IsTupleType():
		return slices.ContainsFunc(t.TupleElementTypes(), hasAttributes)
	default:
		return t.IsObjectType()
	}
}

// origin is where a part of a value comes from.
type origin struct {
	// expr is nil if the part has no expression of its own.
	expr hcl.Expression
	// at is the part's key, or else the start of the nearest expression around it.
	at hcl.Range
}

// startOf is a place for a whole expression that holds no literal, which could be a secret.
func startOf(expr hcl.Expression) hcl.Range {
	if _, diags := hcl.AbsTraversalForExpr(expr); diags.HasErrors() {
		return expr.StartRange()
	}
	return expr.Range()
}

// parts holds the parts that w spells out, by key or by index.
func (w origin) parts() map[string]origin {
	if inner, ok := w.expr.(*hclsyntax.ParenthesesExpr); ok {
		return origin{expr: inner.Expression}.parts()
	}
	if w.expr == nil {
		return nil
	}
	parts := map[string]origin{}
	pairs, _ := hcl.ExprMap(w.expr)
	for _, pair := range pairs {
		if key, ok := keyOf(pair.Key, nil); ok {
			parts[key] = origin{pair.Value, pair.Key.Range()}
		}
	}
	items, _ := hcl.ExprList(w.expr)
	for i, item := range items {
		parts[strconv.Itoa(i)] = origin{item, startOf(item)}
	}
	return parts
}

func (s Subject) walk(from origin, value cty.Value, want cty.Type) (diags hcl.Diagnostics) {
	value, marks := value.Unmark()
	if !value.IsKnown() || value.IsNull() || !value.CanIterateElements() {
		return nil
	}
	s.Secret = s.Secret || len(marks) > 0
	keyed := value.Type().IsObjectType() || value.Type().IsMapType()
	if keyed != (want.IsObjectType() || want.IsMapType()) {
		return nil // Converting reports it.
	}
	parts, index := from.parts(), 0
	for key, element := range fastcty.Elements(value) {
		name := strconv.Itoa(index)
		if keyed {
			name = key.AsString()
		}
		part, spelt := parts[name]
		if !spelt {
			part.at = from.at
		}
		if inner, ok := elementType(want, name, index); ok && hasAttributes(inner) {
			diags = append(diags, s.walk(part, element, inner)...)
		} else if !ok && keyed {
			diags = append(diags, s.extraAttribute(part, name, value, want)...)
		}
		index++
	}
	return diags
}

func elementType(t cty.Type, name string, index int) (cty.Type, bool) {
	switch {
	case t.IsCollectionType():
		return t.ElementType(), true
	case t.IsObjectType() && t.HasAttribute(name):
		return t.AttributeType(name), true
	case t.IsTupleType() && index < t.Length():
		return t.TupleElementType(index), true
	default:
		return cty.NilType, false
	}
}

// extraAttribute warns, if it looks like a mistake, about an attribute that object has and its type lacks.
func (s Subject) extraAttribute(from origin, name string, object cty.Value, want cty.Type) hcl.Diagnostics {
	var meant []string
	for optional := range want.OptionalAttributes() {
		if isTypoOf(name, optional) && !has(object, optional) {
			meant = append(meant, optional)
		}
	}
	var advice string
	switch {
	case meant != nil:
		advice = " Did you mean " + strconv.Quote(slices.Min(meant)) + "?"
	case from.expr != nil:
		advice = diag.Nearest(name, maps.Keys(want.AttributeTypes()))
	default:
		return nil
	}
	return warning(from.at, "Attribute is ignored",
		"The attribute%s is dropped, because the type of %s does not have it there.%s", s.quote(name), s.Name, advice)
}

func has(object cty.Value, name string) bool {
	if object.Type().IsObjectType() {
		return object.Type().HasAttribute(name)
	}
	return object.HasIndex(cty.StringVal(name)).True()
}

// isTypoOf is stricter than diag.Nearest: id and ip, or min_size and max_size, are different things.
func isTypoOf(a, b string) bool {
	const shortest, long = 4, 8
	if max(len(a)-len(b), len(b)-len(a)) > 3 {
		return false
	}
	a, b = fold(a), fold(b)
	if a == b {
		return true
	}
	if max(len(a), len(b)) < shortest || strings.Map(withoutDigit, a) == strings.Map(withoutDigit, b) {
		return false
	}
	switch levenshtein.Distance(a, b, nil) {
	case 1:
		return true
	case 2:
		return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b)))) ||
			len(a) != len(b) && min(len(a), len(b)) >= long && !strings.Contains(a, b) && !strings.Contains(b, a)
	default:
		return false
	}
}

// fold makes diskSize, disk-size and disk_size the same.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

func withoutDigit(r rune) rune {
	if unicode.IsDigit(r) {
		return -1
	}
	return r
}
