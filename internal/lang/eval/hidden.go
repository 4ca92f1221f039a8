package eval

import (
	"maps"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/fastcty"
	"loam/internal/base/mark"
)

// A hidden variable is marked as sensitive although its configuration does not say so, and that must not make the
// configuration fail. So where one is hidden, a sensitive value may be a key or a root output. Validating gives no
// such marks, and so still holds what the configuration itself declares to the rules.

// hidingName is in the context of every expression where variables are hidden. No reference can have that name.
const hidingName = "hides variables"

// HidesVariables reports whether any variable is marked because it is hidden.
func (t *Table) HidesVariables() bool { return t.hidesVariables }

func hidesVariables(program *Program, phase Phase) bool {
	for _, v := range program.Root.Variables {
		if v.Config.Hidden {
			return phase != Validating
		}
	}
	return false
}

// noteHiding puts hidingName into the outermost context, beside what that has already.
func (t *Table) noteHiding(builtin *hcl.EvalContext) {
	if t.hidesVariables {
		variables := map[string]cty.Value{hidingName: cty.True}
		maps.Copy(variables, builtin.Variables)
		builtin.Variables = variables
	}
}

// Reveal takes the sensitive mark off a value that could not be used with it, if variables are hidden.
func Reveal(ctx *hcl.EvalContext, value cty.Value) cty.Value {
	if !value.HasMark(mark.Sensitive) || !isHiding(ctx) {
		return value
	}
	return withoutSensitive(value.Unmark())
}

// RevealDeep is Reveal for all that is within a value too. Any other mark moves to the value itself.
func RevealDeep(ctx *hcl.EvalContext, value cty.Value) cty.Value {
	if !isHiding(ctx) || !fastcty.HasMarkDeep(value, mark.Sensitive) {
		return value
	}
	return withoutSensitive(value.UnmarkDeep())
}

func isHiding(ctx *hcl.EvalContext) bool {
	for ; ctx != nil; ctx = ctx.Parent() {
		if _, hides := ctx.Variables[hidingName]; hides {
			return true
		}
	}
	return false
}

func withoutSensitive(plain cty.Value, marks cty.ValueMarks) cty.Value {
	delete(marks, mark.Sensitive)
	return plain.WithMarks(marks)
}
