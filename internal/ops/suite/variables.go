package suite

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/diag"
	"loam/internal/base/mark"
	"loam/internal/lang/config"
	"loam/internal/lang/optimize"
)

// variables says what var means in one run and one dialect. The levels are, in rising precedence: the runner's
// Values, the file's variables and the run's. A variable is evaluated only if something needs it.
type variables struct {
	*blockRun
	dialect config.Dialect
}

func (b *blockRun) variablesIn(dialect config.Dialect) *variables { return &variables{b, dialect} }

// A lookup finds a variable at one level or below it. The Value is cty.NilVal if none of them gives it.
type lookup func(name string) (config.Input, hcl.Diagnostics)

func (v *variables) inRun(name string) (config.Input, hcl.Diagnostics) {
	if attr := v.block.Variables[name]; attr != nil {
		return v.evaluate(attr, v.inFile)
	}
	return v.inFile(name)
}

// inProvider is for the provider blocks of the file, which in Terraform do not see the variables of a run.
func (v *variables) inProvider(name string) (config.Input, hcl.Diagnostics) {
	if v.dialect == config.Terraform {
		return v.inFile(name)
	}
	return v.inRun(name)
}

func (v *variables) inFile(name string) (config.Input, hcl.Diagnostics) {
	return v.inFileFor(name, nil)
}

// inFileFor takes the names of the file's variables whose evaluation has led to this one.
func (v *variables) inFileFor(name string, users []string) (config.Input, hcl.Diagnostics) {
	attr := v.file.Variables[name]
	if attr == nil {
		return v.outsideFile(name)
	}
	if slices.Contains(users, name) {
		return config.Input{}, diag.Errorf(attr.NameRange, "Circular reference", "The value of var.%s depends on itself, through var.%s.", name, users[len(users)-1])
	}
	return v.evaluate(attr, func(other string) (config.Input, hcl.Diagnostics) {
		outer, diags := v.outsideFile(other)
		declared := v.block.Tree.Variables[other]
		isOutside := outer.Value != cty.NilVal || declared != nil && !declared.Required()
		if other == name || v.dialect == config.OpenTofu && isOutside {
			return outer, diags
		}
		return v.inFileFor(other, append(slices.Clip(users), name))
	})
}

// outsideFile is the value that the user gave, read by the file's variable block if there is one.
func (v *variables) outsideFile(name string) (config.Input, hcl.Diagnostics) {
	values, declared := v.runner.Values, v.file.Declared[name]
	if v.dialect == config.Terraform && !v.file.InTestDir {
		values = v.runner.RootValues
	}
	input, given, diags := values.Lookup(cmp.Or(declared, v.block.Tree.Variables[name], &config.Variable{Name: name}))
	if declared == nil || diags.HasErrors() {
		return input, diags
	}
	if !given || input.Value.IsNull() && !declared.Nullable {
		if declared.Required() {
			return config.Input{}, diag.Errorf(declared.Range, "No value for required variable",
				"The variable %q of the test file has no default. Give it a value with -var, -var-file or TF_VAR_%[1]s.", name)
		}
		input = config.Input{Value: declared.Default, Source: diag.Place(declared.Range)}
	}
	value, err := declared.Convert(input.Value)
	if err != nil { // The details may quote a secret.
		return config.Input{}, diag.Errorf(declared.Range, "Invalid value for input variable",
			"The value from %s does not suit var.%s: %s is required.", input.Source, name, declared.Type.FriendlyNameForConstraint())
	}
	input.Value = withDeclaredMarks(declared, value)
	return input, nil
}

// evaluatedVariables remembers the arguments of a file's variables blocks, so that uuid() in one gives one value.
type evaluatedVariables struct {
	mu     sync.Mutex
	byAttr map[*hcl.Attribute][]evaluatedVariable
}

type evaluatedVariable struct {
	// from is the values of its references.
	from, value cty.Value
	diags       hcl.Diagnostics
}

func (e *evaluatedVariables) get(attr *hcl.Attribute, ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	from := cty.ObjectVal(ctx.Variables)
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, earlier := range e.byAttr[attr] {
		if earlier.from.RawEquals(from) {
			return earlier.value, earlier.diags
		}
	}
	value, diags := evaluateKnown(attr.Expr, ctx)
	if e.byAttr == nil {
		e.byAttr = map[*hcl.Attribute][]evaluatedVariable{}
	}
	e.byAttr[attr] = append(e.byAttr[attr], evaluatedVariable{from, value, diags})
	return value, diags
}

func evaluateKnown(expr hcl.Expression, ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, diags := optimize.Compile(expr).Value(ctx)
	if !diags.HasErrors() && !value.IsWhollyKnown() {
		diags = diag.Errorf(expr.Range(), "Reference to unknown value",
			"This uses an output that is known only after apply, from a run that only planned. Let that run apply, or give the value with an override.")
	}
	return value, slices.Clip(diags)
}

func (v *variables) evaluate(attr *hcl.Attribute, find lookup) (config.Input, hcl.Diagnostics) {
	ctx, diags := v.context(attr.Expr.Variables(), find)
	if diags.HasErrors() {
		return config.Input{}, diags
	}
	value, diags := v.evaluated.get(attr, ctx)
	return config.Input{Value: value, Source: diag.Place(attr.Expr.Range())}, diags
}

// context holds the variables and runs that some references name.
func (v *variables) context(references []hcl.Traversal, find lookup) (*hcl.EvalContext, hcl.Diagnostics) {
	named, diags := v.objectFor(references, func(name string) (config.Input, hcl.Diagnostics) {
		input, diags := find(name)
		if !diags.HasErrors() && (v.dialect == config.OpenTofu || input.Value == cty.NilVal) {
			input.Value = v.asDeclared(name, input.Value)
		}
		return input, diags
	})
	runs := map[string]cty.Value{}
	for _, traversal := range references {
		name, ok := nameAfter("run", traversal)
		if outputs, ended := v.finished[name]; ok && ended {
			runs[name] = outputs
		} else if ok {
			diags = append(diags, diag.Errorf(traversal.SourceRange(), "Reference to unavailable run",
				"The run %q needs this value, but no run named %q has ended before it.%s", v.block.Name, name, diag.Nearest(name, maps.Keys(v.finished)))...)
		} else if traversal.RootName() == "run" {
			maps.Copy(runs, v.finished)
		}
	}
	return &hcl.EvalContext{Variables: map[string]cty.Value{"var": named, "run": cty.ObjectVal(runs)}, Functions: v.functions}, diags
}

// objectFor is the value of var, with just the variables that some references name.
func (*variables) objectFor(references []hcl.Traversal, find lookup) (_ cty.Value, diags hcl.Diagnostics) {
	values := map[string]cty.Value{}
	for _, traversal := range references {
		name, ok := nameAfter("var", traversal)
		if !ok {
			continue
		}
		input, more := find(name)
		if input.Value == cty.NilVal && !more.HasErrors() {
			more = diag.Errorf(traversal.SourceRange(), "Reference to unavailable variable",
				"var.%s has no value here. Give it one in the file's variables block, or with -var, -var-file or TF_VAR_%[1]s.", name)
		}
		if diags = append(diags, more...); !more.HasErrors() {
			values[name] = input.Value
		}
	}
	return cty.ObjectVal(values), diags
}

// nameAfter returns NAME if a traversal begins with root.NAME or root["NAME"].
func nameAfter(root string, traversal hcl.Traversal) (string, bool) {
	if len(traversal) < 2 || traversal.RootName() != root {
		return "", false
	}
	if index, ok := traversal[1].(hcl.TraverseIndex); ok && index.Key.Type() == cty.String {
		return index.Key.AsString(), true
	}
	attr, ok := traversal[1].(hcl.TraverseAttr)
	return attr.Name, ok
}

func (v *variables) inAssertion(name string) (config.Input, hcl.Diagnostics) {
	input, diags := v.inRun(name)
	if !diags.HasErrors() {
		input.Value = v.asDeclared(name, input.Value)
	}
	return input, diags
}

// asDeclared adds to a value, which may be cty.NilVal, what the module's variable block says. OpenTofu
// leaves its type as it was written, so that var.names == ["a"] holds for a list. Terraform converts it.
func (v *variables) asDeclared(name string, given cty.Value) cty.Value {
	declared := v.block.Tree.Variables[name]
	if declared == nil || given == cty.NilVal && declared.Required() {
		return given
	}
	value := given
	switch {
	case given == cty.NilVal || given.IsNull() && !declared.Nullable && !declared.Required():
		value = declared.Default
	case v.dialect == config.Terraform:
		if converted, err := declared.Convert(given); err == nil { // The plan reports the error.
			value = converted
		}
	case !given.IsNull() && declared.Defaults != nil:
		value = declared.Defaults.Apply(given)
	}
	return withDeclaredMarks(declared, value)
}

func withDeclaredMarks(declared *config.Variable, value cty.Value) cty.Value {
	if declared.Sensitive {
		value = value.Mark(mark.Sensitive)
	}
	if declared.Ephemeral {
		value = value.Mark(mark.Ephemeral)
	}
	return value
}

// inputs is the values of the module's variables, with their marks.
func (v *variables) inputs() (config.Inputs, hcl.Diagnostics) {
	inputs := config.Inputs{}
	var diags hcl.Diagnostics
	names := slices.Concat(slices.Collect(maps.Keys(v.block.Tree.Variables)), slices.Collect(maps.Keys(v.block.Variables)))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		input, more := v.inRun(name)
		diags = append(diags, more...)
		declared := v.block.Tree.Variables[name]
		if more.HasErrors() || declared == nil || input.Value == cty.NilVal {
			continue
		}
		if v.dialect == config.Terraform && !declared.Ephemeral && input.Value.HasMarkDeep(mark.Ephemeral) {
			diags = append(diags, diag.Errorf(declared.Range, "Ephemeral value not allowed",
				"The value from %s is ephemeral, and var.%s is not declared with ephemeral = true.", input.Source, name)...)
		}
		inputs[name] = input
	}
	return inputs, diag.Distinct(diags)
}
