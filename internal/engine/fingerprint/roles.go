package fingerprint

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"loam/internal/lang/ast"
)

// This file says what an operation does with each of its operands.

// passingFunctions gives, for the functions that put the texts of their arguments into their result whole or not at all,
// the position of the one argument for which that is not so, or -1. Case, punctuation and escapes do not count.
var passingFunctions = map[string]int{
	"coalesce": -1, "coalescelist": -1, "compact": -1, "concat": -1, "flatten": -1, "join": -1, "merge": -1, "one": -1, "try": -1, "values": -1,
	"lower": -1, "upper": -1, "title": -1, "trimspace": -1, "chomp": -1, "jsonencode": -1, "tolist": -1, "tomap": -1, "tostring": -1,
	"sensitive": -1, "nonsensitive": -1, "format": 0, "element": 1, "lookup": 1,
}

// PassesOn reports whether each text in an operand is either part of the operation's result, or has no effect on it.
func PassesOn(parent, operand hclsyntax.Expression) bool {
	switch x := parent.(type) {
	case *hclsyntax.ParenthesesExpr, *hclsyntax.TemplateExpr, *hclsyntax.TemplateWrapExpr, *hclsyntax.TemplateJoinExpr,
		*hclsyntax.TupleConsExpr, *hclsyntax.RelativeTraversalExpr, *hclsyntax.SplatExpr:
		return true
	case *hclsyntax.ConditionalExpr:
		return operand != x.Condition
	case *hclsyntax.IndexExpr:
		return operand != x.Key
	case *hclsyntax.ForExpr:
		return operand == x.ValExpr
	case *hclsyntax.FunctionCallExpr:
		except, ok := passingFunctions[ast.FunctionName(x)]
		return ok && !x.ExpandFinal && slices.Index(x.Args, operand) != except
	default:
		return false
	}
}

// patternArguments gives the position of the argument by which a function is told what to look for, or how to lay out.
var patternArguments = map[string]int{
	"lookup": 1, "contains": 1, "startswith": 1, "endswith": 1, "strcontains": 1, "trimprefix": 1, "trimsuffix": 1, "fileset": 1, "timeadd": 1,
	"regex": 0, "regexall": 0, "formatdate": 0,
}

// steers reports whether an operand is a literal that only says how another value is used: one that it is compared or
// computed with, a key, or a pattern. No state ever holds those, and an edit of one could not be told without it.
func steers(parent, operand hclsyntax.Expression) bool {
	if !isLiteral(operand) {
		return false
	}
	switch x := parent.(type) {
	case *hclsyntax.BinaryOpExpr:
		return true
	case *hclsyntax.IndexExpr:
		return operand == x.Key
	case *hclsyntax.FunctionCallExpr:
		at, ok := patternArguments[ast.FunctionName(x)]
		return ok && slices.Index(x.Args, operand) == at
	default:
		return false
	}
}

func isLiteral(expr hclsyntax.Expression) bool {
	if template, ok := expr.(*hclsyntax.TemplateExpr); ok {
		return template.IsStringLiteral()
	}
	_, ok := expr.(*hclsyntax.LiteralValueExpr)
	return ok
}
