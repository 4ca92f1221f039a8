package optimize

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"loam/internal/base/fastcty"
	"loam/internal/lang/ast"
	"loam/internal/lang/guard"
)

// largeOperands lets all the blocks and module instances that are given one large value share the walks over it.
var largeOperands fastcty.Cache[*operand]

// IsLasting reports whether expr gives a value that exists already, which other expressions may be given too.
func IsLasting(expr hcl.Expression) bool {
	switch e := hcl.UnwrapExpression(guard.Native(expr)).(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return true
	case *hclsyntax.IndexExpr:
		return IsLasting(e.Collection)
	case *hclsyntax.RelativeTraversalExpr:
		return IsLasting(e.Source)
	case *hclsyntax.FunctionCallExpr:
		return isSummary(e) && IsLasting(e.Args[0])
	}
	return false
}

// isSummary reports whether the result of a call depends on nothing but one collection, and so can be kept with that.
func isSummary(call *hclsyntax.FunctionCallExpr) bool {
	switch ast.FunctionName(call) {
	case "alltrue", "anytrue", "compact", "distinct", "flatten", "jsonencode", "keys", "length", "reverse", "sort", "sum",
		"tolist", "tomap", "toset", "values", "yamlencode":
		return len(call.Args) == 1 && !call.ExpandFinal
	}
	return false
}

// shared returns the operand that all uses of a large value have in common.
func (o *operand) shared() *operand {
	if !fastcty.IsLarge(o.value) {
		return o
	}
	if !o.kept {
		o = &operand{value: o.value, kept: true}
	}
	return largeOperands.Get(o.value, o)
}
