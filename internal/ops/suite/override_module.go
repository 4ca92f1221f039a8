package suite

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/mark"
	"loam/internal/lang/config"
)

// overrideModule puts the override_module blocks of one module into effect. A block for all its instances
// empties the module, which then needs no providers. Blocks for some instances act when it is evaluated.
func (b *blockRun) overrideModule(path addr.Module, module *config.Module, given givenValues) (diags hcl.Diagnostics) {
	outputs := map[*config.Override]map[string]cty.Value{}
	for _, o := range b.overrides {
		if o.Target.IsModule() && o.Target.Module.Module() == path {
			var more hcl.Diagnostics
			outputs[o], more = overriddenOutputs(module, o, given[o])
			diags = append(diags, more...)
		}
	}
	if len(outputs) == 0 {
		return nil
	}
	whole := b.overrides.For(wholeModule(path))
	module.Test.Outputs = func(at addr.ModuleInstance) (map[string]cty.Value, bool) {
		b.noteMatches(addr.Target{Module: at})
		if o := b.overrides.For(addr.Target{Module: at}); o != whole {
			return outputs[o], true
		}
		return nil, false
	}
	if whole != nil {
		emptyModule(module)
		for name, value := range outputs[whole] {
			module.Outputs[name].Expr = hcl.StaticExpr(value, whole.Range)
		}
	}
	return diags
}

// overriddenOutputs has every output of a module: as an override gives it, or else null.
func overriddenOutputs(module *config.Module, o *config.Override, given cty.Value) (outputs map[string]cty.Value, diags hcl.Diagnostics) {
	var values map[string]cty.Value
	given, marks := given.Unmark()
	if isKeyed(given) {
		values = given.AsValueMap()
	}
	outputs = map[string]cty.Value{}
	for name, declared := range module.Outputs {
		outputs[name] = cty.NullVal(cty.DynamicPseudoType)
		if value, ok := values[name]; ok {
			outputs[name] = value.WithMarks(marks)
		}
		if declared.Sensitive {
			outputs[name] = outputs[name].Mark(mark.Sensitive)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if module.Outputs[name] == nil {
			diags = append(diags, diag.Warningf(o.Range, "Output not found: "+name, "%s has no such output, so this value is not used.", o.Target)...)
		}
	}
	return outputs, diags
}

// emptyModule leaves of a module only copies of its variables and outputs. The caller replaces the outputs' values.
func emptyModule(m *config.Module) {
	outputs := map[string]*config.Output{}
	for name, declared := range m.Outputs {
		outputs[name] = new(*declared)
		outputs[name].DependsOn, outputs[name].Preconditions = nil, nil
	}
	variables := map[string]*config.Variable{}
	for name, declared := range m.Variables {
		variables[name] = new(*declared)
		variables[name].Validations = slices.DeleteFunc(slices.Clone(declared.Validations), needsMoreThanVariables)
	}
	m.Outputs, m.Variables = outputs, variables
	m.Locals, m.Resources, m.Calls, m.Checks, m.Moved, m.Removed, m.Imports = nil, nil, nil, nil, nil, nil, nil
}

func needsMoreThanVariables(c *config.Condition) bool {
	return slices.ContainsFunc(slices.Concat(c.Test.Variables(), c.Message.Variables()), func(ref hcl.Traversal) bool { return ref.RootName() != "var" })
}

// isOverridden reports whether a module, given by its path from another, is emptied or lies inside one that is.
func (m mocks) isOverridden(from, path addr.Module) bool {
	for _, call := range path.Calls() {
		if from = from.Child(call); m.overrides.For(wholeModule(from)) != nil {
			return true
		}
	}
	return false
}
