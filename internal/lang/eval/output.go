package eval

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/diag"
	"loam/internal/base/fastcty"
	"loam/internal/base/mark"
)

func (s *Scope) output(o *Output) hcl.Diagnostics {
	ctx := s.Context(o.Refs)
	diags := s.CheckConditions(o, o.In(s.Addr), o.Preconditions, ctx, "Module output value precondition failed")
	if diags.HasErrors() {
		return diags
	}
	value, more := o.Expr.Value(ctx)
	diags = append(diags, more...)
	if more.HasErrors() {
		return diags
	}
	if o.Config.Declared {
		diags = append(diags, o.Config.Subject().Attributes(o.Expr.Source, value, o.Config.Type)...)
		diags = append(diags, o.Config.Subject().Digits(s.table.numerals, value, o.Config.Type)...)
		var err error
		value, err = o.Config.Convert(value)
		if err != nil {
			return append(diags, exprError(o.Expr, ctx, "Invalid output value", "The value does not have the output's type: %s.", diag.Describe(err))...)
		}
	}
	if take := s.Module.Test.EphemeralOutput; take != nil && o.Config.Ephemeral {
		if s.table.Phase == Planning || s.table.Phase == Applying {
			take(o.Config.Name, value)
		}
		s.Set(o, cty.NullVal(cty.DynamicPseudoType))
		return diags
	}
	diags = append(diags, s.checkMarks(o, value)...)
	if o.Config.Sensitive {
		value = value.Mark(mark.Sensitive)
	}
	if o.Config.Ephemeral {
		value = value.Mark(mark.Ephemeral)
	}
	s.Set(o, value)
	return diags
}

// takeOverride gives a module instance its outputs if a test overrides it, and reports whether one does.
func (s *Scope) takeOverride() bool {
	if s.Module.Test.Outputs == nil {
		return false
	}
	values, overridden := s.Module.Test.Outputs(s.Addr)
	for name, value := range values {
		s.Set(s.Module.Outputs[name], value)
	}
	return overridden
}

// checkMarks checks the marks of an output's value against its sensitive and ephemeral arguments.
func (s *Scope) checkMarks(o *Output, value cty.Value) hcl.Diagnostics {
	root := s.Parent == nil
	switch {
	case root && o.Config.Ephemeral:
		return diag.Errorf(o.Range, "Ephemeral output not allowed", "The root module's outputs are stored, so none can be ephemeral.")
	case !o.Config.Ephemeral && fastcty.HasMarkDeep(value, mark.Ephemeral):
		return diag.Errorf(o.Expr.Range(), "Output refers to ephemeral values",
			"This value is ephemeral. Only an output of a child module, declared with ephemeral = true, can pass it on.")
	case root && !o.Config.Sensitive && !s.table.HidesVariables() && fastcty.HasMarkDeep(value, mark.Sensitive):
		return diag.Errorf(o.Range, "Output refers to sensitive values",
			"%s\n\nIf you mean to export it, add sensitive = true to the output.", s.describeSensitive(o, value))
	case root:
		return CheckStorable(value, func(cty.Path) hcl.Range { return o.Expr.Range() })
	default:
		return nil
	}
}
