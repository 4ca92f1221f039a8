package eval

import (
	"fmt"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/diag"
	"loam/internal/base/fastcty"
	"loam/internal/base/mark"
	"loam/internal/lang/config"
	"loam/internal/lang/optimize"
)

// assign gives a variable its value in every instance of its module.
func (t *Table) assign(v *Variable) hcl.Diagnostics {
	call := v.Module.Caller
	if call == nil {
		return t.Root().assign(v, t.rootInput(v))
	}
	var diags hcl.Diagnostics
	for _, parent := range t.Scopes(call.Module) {
		var ctx *hcl.EvalContext
		if v.Argument != nil {
			ctx = parent.Context(v.Argument.Refs)
		}
		scopes := parent.calls[call].scopes
		// A large value that every instance gets is checked and converted once.
		shared := len(scopes) > 1 && (v.Argument == nil || optimize.IsShared(v.Argument.Source, "count", "each"))
		for i, s := range scopes {
			if shared && i > 0 {
				s.Set(v, scopes[0].Value(v))
				continue
			}
			diags = append(diags, s.assignArgument(v, ctx)...)
		}
	}
	return diags
}

// assignArgument gives a variable the value that its module block has for it. Ctx is that of the caller.
func (s *Scope) assignArgument(v *Variable, ctx *hcl.EvalContext) (diags hcl.Diagnostics) {
	given := config.Input{Range: v.place(), Source: "the module block"}
	if v.Argument == nil {
		return s.assign(v, given)
	}
	given.Value, diags = v.Argument.Value(s.Instance.Context(ctx))
	// Many module blocks may pass on one large value. Whether a deprecation is reported depends on the block.
	var converted *sync.Map
	if len(diags) == 0 && v.Config.Deprecated == "" && fastcty.IsLarge(given.Value) && optimize.IsLasting(v.Argument.Source) {
		converted = s.table.converted.Get(given.Value, new(sync.Map))
		if value, found := converted.Load(v.Config); found {
			s.Set(v, value.(cty.Value))
			return nil
		}
	}
	diags = append(v.Config.Subject().Attributes(v.Argument.Source, given.Value, v.Config.Type), diags...)
	if !diags.HasErrors() {
		diags = append(diags, s.assign(v, given)...)
	}
	if converted != nil && len(diags) == 0 {
		converted.Store(v.Config, s.Value(v))
	}
	return diags
}

// place is where a variable's value is given, as far as the configuration says.
func (v *Variable) place() hcl.Range {
	if v.Argument != nil {
		return v.Argument.Range()
	}
	return v.Range
}

func (t *Table) rootInput(v *Variable) config.Input {
	given, ok := t.Inputs[v.Config.Name]
	if given.Later != nil {
		given.Value = given.Later()
	}
	if t.Phase == Validating || t.Phase == Inspecting && !ok && v.Config.Default == cty.NilVal {
		given.Value = cty.DynamicVal
	}
	// A source line would show a secret.
	if given.Range == diag.Nowhere || v.Config.Sensitive || v.Config.Hidden || v.Config.Ephemeral {
		given.Range = v.Range
	}
	return given
}

// assign converts a given value, which is cty.NilVal if there is none.
func (s *Scope) assign(v *Variable, given config.Input) hcl.Diagnostics {
	value, diags := v.convert(given)
	if diags.HasErrors() {
		value = v.unknown()
	} else if given.Value != cty.NilVal {
		diags = append(diags, v.Config.Subject().Digits(s.table.numerals, given.Value, v.Config.Type)...)
	}
	if v.Config.Hidden && s.table.HidesVariables() {
		value = value.Mark(mark.Sensitive)
	}
	s.Set(v, v.marked(value))
	return diags
}

func (v *Variable) unknown() cty.Value {
	return cty.UnknownVal(v.Config.Type.WithoutOptionalAttributesDeep())
}

// marked adds the marks that the variable declares.
func (v *Variable) marked(value cty.Value) cty.Value {
	if v.Config.Sensitive {
		value = value.Mark(mark.Sensitive)
	}
	if v.Config.Ephemeral {
		value = value.Mark(mark.Ephemeral)
	}
	return value
}

func (v *Variable) convert(given config.Input) (cty.Value, hcl.Diagnostics) {
	block := v.Config
	invalid := func(problem string) (cty.Value, hcl.Diagnostics) {
		return cty.DynamicVal, diag.Errorf(given.Range, "Invalid value for input variable",
			"The value from %s does not suit %s, declared at %s: %s.", given.Source, v.Address(), v.Range, problem)
	}
	absent := given.Value == cty.NilVal
	useDefault := absent || given.Value.IsNull() && !block.Nullable
	switch {
	case useDefault && block.Default != cty.NilVal:
		return block.Default, nil
	case absent:
		return cty.DynamicVal, MissingVariable(block)
	case useDefault:
		return invalid("it is null, and the variable is neither nullable nor has a default")
	case !block.Ephemeral && fastcty.HasMarkDeep(given.Value, mark.Ephemeral):
		return invalid("it is ephemeral, and the variable is not declared with ephemeral = true")
	}
	value, err := block.Convert(given.Value)
	if err != nil {
		return cty.DynamicVal, v.wrongType(given, err)
	}
	if block.Deprecated != "" && given.Value.IsKnown() && !given.Value.IsNull() {
		return value, deprecated(v.Module, given.Range, "Deprecated variable "+block.Name+" is set", block.Deprecated)
	}
	return value, nil
}

// wrongType points at the declaration, which shows the type, and names the place of the value.
func (v *Variable) wrongType(given config.Input, err error) hcl.Diagnostics {
	source, problem := given.Source, diag.Describe(err)
	if given.Range != v.Range {
		source = fmt.Sprintf("%s:%d", given.Range.Filename, given.Range.Start.Line)
	}
	if v.Config.Sensitive || v.Config.Hidden || v.Config.Ephemeral || given.Value.ContainsMarked() { // the details may quote keys
		problem = v.Config.Type.FriendlyNameForConstraint() + " is required"
	}
	return diag.Errorf(v.Range, "Invalid value for input variable", "The value from %s does not suit %s: %s.", source, v.Address(), problem)
}

// MissingVariable is the error for a root variable that needs a value and has none.
func MissingVariable(v *config.Variable) hcl.Diagnostics {
	return diag.Errorf(v.Range, "No value for required variable",
		"The variable %q has no default. Give it a value with -var, -var-file or TF_VAR_%[1]s.", v.Name)
}

// validate checks a variable's value against its rules. While Validating, only
// those rules see the value: the rest of the module must be right for any.
func (s *Scope) validate(v *Variable) hcl.Diagnostics {
	if s.table.Phase == Validating {
		defer s.Set(v, v.marked(v.unknown()))
	}
	if len(v.Validations) == 0 {
		return nil
	}
	diags := s.CheckConditions(v, v.In(s.Addr), v.Validations, s.Context(v.Refs), "Invalid value for variable")
	for _, d := range diags {
		if diag.AboutOf(d).FailedCondition {
			d.Detail += fmt.Sprintf("\n\nThe rule is at %s:%d.", d.Subject.Filename, d.Subject.Start.Line)
			d.Subject = new(v.place())
		}
	}
	return diags
}
