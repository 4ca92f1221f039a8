package fingerprint

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/lang/ast"
	"loam/internal/lang/eval"
	"loam/internal/lang/funcs"
	"loam/internal/lang/guard"
	"loam/internal/model/attrpath"
	"loam/internal/model/state"
)

// detail is how much of an expression its digest covers.
type detail uint8

const (
	// itemized leaves out the items of objects, which get digests of their own.
	itemized detail = iota
	whole
	// formOnly leaves out all texts and numbers.
	formOnly
	// steering counts them all as form.
	steering
)

// syntaxText is an expression written without its layout and comments.
type syntaxText struct {
	outline
	// objects lists those that were left out. blanked is set if a literal was.
	objects []*hclsyntax.ObjectConsExpr
	blanked bool
	// hasObjects is set if there are any that could be left out.
	hasObjects bool
	// transformed lists the texts that can change the result without being part of it.
	transformed []int
	// steering holds the literals that count as form, since they only say how other values are used.
	steering []string
	// inTransform is set while the operands of such an operation are written.
	inTransform bool
}

// Native gives an expression in the native syntax. It is nil for a malformed one in JSON.
func Native(expr hcl.Expression) hclsyntax.Expression {
	if translated, ok := expr.(guard.JSON); ok {
		expr = translated.Native
	}
	native, _ := guard.Native(expr).(hclsyntax.Expression)
	return native
}

func textOf(expr hclsyntax.Expression, d detail) *syntaxText {
	s := &syntaxText{outline: outline{form: make([]byte, 0, 128)}}
	if expr != nil {
		s.write(expr, d)
	}
	return s
}

func (s *syntaxText) write(expr hclsyntax.Expression, d detail) {
	s.form = append(s.form, '(')
	switch x := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		s.writeLiteral(x.Val, d)
	case *hclsyntax.ObjectConsExpr:
		s.writeObject(x, d)
	default:
		s.writeOperator(expr)
		for _, operand := range ast.AppendOperands(nil, expr) {
			s.writeOperand(expr, *operand, d)
		}
	}
	s.form = append(s.form, ')')
}

func (s *syntaxText) writeLiteral(v cty.Value, d detail) {
	switch {
	case !v.IsKnown() || !v.IsNull() && !v.Type().IsPrimitiveType():
		s.blanked = true
	case d == formOnly && v.Type() != cty.Bool && !v.IsNull():
		s.blanked = true
	case s.addPrimitive(v, d == steering) && s.inTransform:
		s.transformed = append(s.transformed, len(s.texts)-1)
	case d == steering && v.Type() == cty.String && !v.IsNull():
		s.steering = append(s.steering, v.AsString())
	}
}

func (s *syntaxText) writeOperand(parent, operand hclsyntax.Expression, d detail) {
	call, isCall := parent.(*hclsyntax.FunctionCallExpr)
	switch {
	case isCall && ReadsFile(call) && operand == call.Args[0]: // A path is no secret.
		d = steering
	case isCall && conceals(call):
		d = formOnly
	case d != formOnly && steers(parent, operand):
		d = steering
	}
	outer := s.inTransform
	s.inTransform = outer || !PassesOn(parent, operand)
	s.write(operand, d)
	s.inTransform = outer
}

func (s *syntaxText) writeObject(object *hclsyntax.ObjectConsExpr, d detail) {
	s.form = append(s.form, '{')
	s.hasObjects = s.hasObjects || d == whole
	if d == itemized && Items(object) != nil {
		s.objects = append(s.objects, object)
		return
	}
	for _, item := range object.Items {
		name, named := itemName(item)
		if named && d != formOnly {
			s.form = appendText(s.form, name)
		} else {
			s.writeOperand(object, item.KeyExpr, d)
		}
		if named && isSecretName(name) {
			s.write(item.ValueExpr, formOnly)
		} else {
			s.write(item.ValueExpr, d)
		}
	}
}

// ReadsFile reports whether a call looks at the file or folder that its first argument names.
func ReadsFile(call *hclsyntax.FunctionCallExpr) bool {
	return funcs.AccessKindOf(call.Name) != "" && len(call.Args) > 0
}

var operators = []*hclsyntax.Operation{
	hclsyntax.OpLogicalOr, hclsyntax.OpLogicalAnd, hclsyntax.OpLogicalNot, hclsyntax.OpEqual, hclsyntax.OpNotEqual,
	hclsyntax.OpGreaterThan, hclsyntax.OpGreaterThanOrEqual, hclsyntax.OpLessThan, hclsyntax.OpLessThanOrEqual,
	hclsyntax.OpAdd, hclsyntax.OpSubtract, hclsyntax.OpMultiply, hclsyntax.OpDivide, hclsyntax.OpModulo, hclsyntax.OpNegate,
}

// writeOperator writes all of a node but its operands.
func (s *syntaxText) writeOperator(expr hclsyntax.Expression) {
	s.form = append(s.form, reflect.TypeOf(expr).String()...)
	switch x := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		s.form = append(append(s.form, x.Traversal.RootName()...), attrpath.Key(addr.PathOf(x.Traversal[1:]))...)
	case *hclsyntax.RelativeTraversalExpr:
		s.form = append(s.form, attrpath.Key(addr.PathOf(x.Traversal))...)
	case *hclsyntax.ObjectConsKeyExpr:
		s.form = append(s.form, hcl.ExprAsKeyword(x)...)
	case *hclsyntax.BinaryOpExpr:
		s.form = strconv.AppendInt(s.form, int64(slices.Index(operators, x.Op)), 10)
	case *hclsyntax.UnaryOpExpr:
		s.form = strconv.AppendInt(s.form, int64(slices.Index(operators, x.Op)), 10)
	case *hclsyntax.FunctionCallExpr:
		s.form = strconv.AppendBool(append(s.form, x.Name...), x.ExpandFinal)
	case *hclsyntax.ForExpr:
		s.form = fmt.Appendln(s.form, x.KeyVar, x.ValVar, x.Group, x.CondExpr != nil)
	}
}

// Items gives the items of an object by name. It is nil if any name is computed.
func Items(object *hclsyntax.ObjectConsExpr) map[string]hclsyntax.Expression {
	items := make(map[string]hclsyntax.Expression, len(object.Items))
	for _, item := range object.Items {
		name, ok := itemName(item)
		if !ok {
			return nil
		}
		items[name] = item.ValueExpr
	}
	return items
}

func itemName(item hclsyntax.ObjectConsItem) (string, bool) {
	if name := hcl.ExprAsKeyword(item.KeyExpr); name != "" {
		return name, true
	}
	value, diags := item.KeyExpr.Value(nil)
	key, ok := attrpath.KeyOfKind(cty.IndexStep{Key: value}, addr.StringKeys)
	return key.Str, ok && !diags.HasErrors()
}

func digestOfNames[T any](items map[string]T) state.Digest {
	return digestOf(fmt.Appendf(nil, "%q", slices.Sorted(maps.Keys(items))))
}

// digestOfBlocks covers which blocks of one type there are and what they set, but no expression.
func digestOfBlocks(nested *eval.Nested) state.Digest {
	var text []byte
	for _, block := range nested.Blocks {
		var names []string
		for _, argument := range block.Arguments {
			names = append(names, argument.Name)
		}
		for _, inner := range block.Nested {
			names = append(names, inner.Name)
		}
		if block.Label != nil && block.ForEach == nil {
			label, _ := block.Label.Value(nil)
			text = append(text, label.GoString()...)
		}
		slices.Sort(names)
		text = fmt.Appendln(text, block.Iterator, names)
	}
	return digestOf(text)
}

// digestOfHeader covers what, apart from its arguments, decides the values of a resource or module block.
func digestOfHeader(node eval.Node) state.Digest {
	var text []byte
	if call, ok := node.(*eval.Call); ok {
		text = fmt.Appendln(text, sourceOf(call.Child), call.Child.Version)
	} else if r, ok := node.(*eval.Resource); ok {
		text = strconv.AppendBool(text, r.Config.IgnoreAllChanges)
		for _, ignored := range r.Config.IgnoreChanges {
			text = append(text, attrpath.Key(addr.PathOf(ignored))...)
		}
	}
	return digestOf(text)
}
