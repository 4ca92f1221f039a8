package suite

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"loam/internal/base/diag"
	"loam/internal/engine"
	"loam/internal/lang/config"
	"loam/internal/ops/suite/result"
)

// scope is where assertions are evaluated: the module's own names, and those that a test adds.
type scope struct {
	values *engine.Values
	names  map[string]cty.Value
}

// verdict is the outcome of one assertion.
type verdict uint8

const (
	holds verdict = iota
	isFalse
	isUnknown
	isInvalid
)

// tally is the number of assertions with each verdict.
type tally [isInvalid + 1]int

func (c tally) refuted() int { return c[isFalse] + c[isInvalid] }

func (c tally) status() result.Status {
	switch {
	case c[isUnknown]+c[isInvalid] > 0:
		return result.Error
	case c[isFalse] > 0:
		return result.Fail
	default:
		return result.Pass
	}
}

// assert tests the run's assertions.
func (t *attempt) assert(values *engine.Values, variables *variables, outputs cty.Value) (counted tally, diags hcl.Diagnostics) {
	runs := overlay(t.finished, map[string]cty.Value{t.block.Name: outputs})
	for _, assertion := range t.block.Asserts {
		named, more := variables.objectFor(slices.Concat(assertion.Test.Variables(), assertion.Message.Variables()), variables.inAssertion)
		outcome := isInvalid
		if !more.HasErrors() {
			outcome, more = scope{values, map[string]cty.Value{"var": named, "run": cty.ObjectVal(runs), "output": outputs}}.test(assertion)
		}
		counted[outcome]++
		diags = append(diags, more...)
	}
	return counted, diags
}

func (s scope) test(assertion *config.Condition) (verdict, hcl.Diagnostics) {
	value, diags := s.values.Eval(assertion.Test, s.names)
	message, more := s.values.Eval(assertion.Message, s.names)
	diags = append(diags, more...)
	if diags.HasErrors() {
		return isInvalid, diags
	}
	value, _ = value.UnmarkDeep()
	condition, err := convert.Convert(value, cty.Bool)
	switch {
	case err != nil || value.IsNull():
		return isInvalid, append(diags, s.errorWithValues(assertion.Test, "Invalid condition result", "A condition must be true or false."))
	case !condition.IsKnown():
		return isUnknown, append(diags, s.errorWithValues(assertion.Test, "Unknown condition",
			"This condition uses a value that is not known in this run. Test something else, give the value with an override, or use command = apply."))
	case condition.True():
		return holds, diags
	default:
		return isFalse, append(diags, s.withSides(s.errorWithValues(assertion.Test, "Test assertion failed", messageText(message))))
	}
}

func messageText(message cty.Value) string {
	text, err := convert.Convert(message, cty.String)
	switch {
	case err != nil || text.IsNull():
		return "Its error_message is not a string."
	case text.IsMarked():
		return "Its error_message is withheld, because it holds a sensitive or ephemeral value."
	case !text.IsKnown():
		return "Its error_message is known only after apply."
	default:
		return strings.TrimSpace(text.AsString())
	}
}

// errorWithValues returns an error that shows the values which an expression refers to.
func (s scope) errorWithValues(expr hcl.Expression, summary, detail string) *hcl.Diagnostic {
	d := diag.Errorf(expr.Range(), summary, "%s", detail)[0]
	spy := &contextSpy{Expression: expr}
	_, _ = s.values.Eval(spy, s.names) // The caller has had the expression's diagnostics.
	d.Expression, d.EvalContext = expr, spy.ctx
	return d
}

// contextSpy notes the names with which an expression would be evaluated.
type contextSpy struct {
	hcl.Expression
	ctx *hcl.EvalContext
}

func (c *contextSpy) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	// Diagnostics show no values of inner contexts, which are taken to be those of for expressions.
	c.ctx = &hcl.EvalContext{}
	for ; ctx != nil; ctx = ctx.Parent() {
		c.ctx.Variables = overlay(ctx.Variables, c.ctx.Variables)
	}
	return cty.DynamicVal, nil
}
