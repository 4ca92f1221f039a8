package suite

import (
	"context"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/mark"
	"loam/internal/engine"
	"loam/internal/lang/config"
	"loam/internal/model/plan"
	"loam/internal/model/state"
	"loam/internal/ops/suite/result"
)

// attempt is a run block as it is carried out in one dialect.
type attempt struct {
	*blockRun
	dialect   config.Dialect
	variables *variables
	inputs    config.Inputs
	// hasSensitiveInput is set if an input had a mark, which only Terraform passes on to the module.
	hasSensitiveInput bool
	engine            *engine.Engine
	// ephemeral holds the values of the ephemeral outputs, by name.
	ephemeral sync.Map

	status  result.Status
	diags   hcl.Diagnostics
	verbose *result.Verbose
	outputs cty.Value
	// tally counts the assertions that were last tested.
	tally tally
	// start is the state that was planned from. Plan is nil if there is none, and planDiags is not yet reported.
	start     *state.State
	plan      *plan.Plan
	planDiags hcl.Diagnostics
	// applied is the state that the attempt applied to, if it got that far.
	applied *liveState
}

func (t *attempt) appliedForReal() bool { return t.applied != nil && t.applied.real }

// report keeps diags, and says whether the run can go on.
func (t *attempt) report(diags hcl.Diagnostics) bool {
	t.diags = append(t.diags, diags...)
	if diags.HasErrors() {
		t.status = result.Error
	}
	return t.status != result.Error
}

// planIn begins an attempt. It changes nothing, so it may be called for both dialects.
func (b *blockRun) planIn(ctx context.Context, dialect config.Dialect) *attempt {
	t := &attempt{blockRun: b, dialect: dialect, variables: b.variablesIn(dialect), status: result.Pass, outputs: cty.EmptyObjectVal, start: state.New()}
	options, diags := planOptions(b.block)
	if !t.report(slices.Concat(b.file.Faults, b.block.Faults, b.faults, b.checkTargets(), diags)) || !t.report(t.prepareEngine()) {
		return t
	}
	if live := b.states.get(b.block.StateKey); live != nil {
		t.start = live.memory.Snapshot()
	}
	t.plan, t.planDiags = t.engine.Plan(ctx, t.start, engine.Request{Options: options, Inputs: t.inputs})
	if !b.block.PlanOnly && t.report(t.beforeApply(t.planDiags)) {
		t.report(t.checkTargetKeys(ctx))
	}
	return t
}

// finish tests the plan, or applies it and tests the state.
func (t *attempt) finish(ctx context.Context) {
	switch {
	case t.status == result.Error:
	case t.block.PlanOnly:
		t.checkPlan(ctx, t.plan, t.planDiags)
	default:
		t.apply(ctx, t.start, t.plan)
	}
}

func planOptions(block *config.TestRun) (options plan.Options, diags hcl.Diagnostics) {
	options = plan.Options{Mode: plan.Normal, SkipRefresh: block.SkipRefresh}
	if block.RefreshOnly {
		options.Mode = plan.RefreshOnly
	}
	for _, traversal := range block.Targets {
		target, more := addr.TargetOf(traversal)
		options.Targets = append(options.Targets, target)
		diags = append(diags, more...)
	}
	for _, traversal := range block.Replace {
		target, more := addr.TargetOf(traversal)
		if !more.HasErrors() && (target.IsModule() || target.Resource.Mode != addr.Managed) {
			more = diag.Errorf(traversal.SourceRange(), "Invalid address to replace", "Only an instance of a managed resource can be replaced, and %s is not one.", target)
		}
		options.Replace = append(options.Replace, target.Instance())
		diags = append(diags, more...)
	}
	return options, diags
}

func (t *attempt) checkPlan(ctx context.Context, p *plan.Plan, diags hcl.Diagnostics) {
	if p == nil {
		t.report(diags)
		return
	}
	values, errs := t.engine.Inspect(context.WithoutCancel(ctx), p.Prior, p, t.inputs)
	if values == nil {
		t.report(slices.Concat(diags, errs))
		return
	}
	defer values.Close()
	if !diags.HasErrors() {
		diags = append(diags, t.undecidedChecks(p, values)...)
	}
	kept, missing := t.expectFailures(diags)
	if t.report(slices.Concat(kept, missing)) {
		t.keepVerbose(result.Verbose{Plan: p})
		t.outputs = t.declaredOutputs(p.Prior, p.Outputs)
		t.judge(values)
	}
}

func (t *attempt) apply(ctx context.Context, start *state.State, p *plan.Plan) {
	t.report(t.warnOfNewlyMocked(start))
	kept, missing := t.expectFailures(t.applyToState(ctx, start, p))
	if len(missing) > 0 { // The state is as it should be, so later runs can go on.
		t.status, t.diags = result.Fail, append(t.diags, missing...)
	}
	if !t.report(kept) {
		return
	}
	after := t.applied.memory.Snapshot()
	t.keepVerbose(result.Verbose{State: after})
	t.outputs = t.declaredOutputs(after, nil)
	if len(t.block.Asserts) == 0 {
		return
	}
	values, errs := t.engine.Inspect(context.WithoutCancel(ctx), after, &plan.Plan{Timestamp: p.Timestamp}, t.inputs)
	if values == nil {
		t.report(errs)
		return
	}
	defer values.Close()
	t.judge(values)
}

// judge adds the outcome of the assertions. An apply that cannot be repeated is also
// judged in the other dialect, because the two give var different types.
func (t *attempt) judge(values *engine.Values) {
	counted, diags := t.assert(values, t.variables, t.outputs)
	if other := otherDialect(t.dialect); len(t.dialects) > 1 && t.appliedForReal() && counted.status() != result.Pass {
		if second, more := t.assert(values, t.variablesIn(other), t.outputs); second.status() < counted.status() {
			counted, diags = second, more
			t.settleOn(other)
		}
	}
	t.tally, t.status, t.diags = counted, max(t.status, counted.status()), append(t.diags, diags...)
}

func (t *attempt) keepVerbose(v result.Verbose) {
	if t.runner.Verbose {
		v.Config, v.Schemas = t.engine.Config, t.runner.Schemas
		t.verbose = &v
	}
}

// declaredOutputs has every output of the module: as planned, else as stored, else null.
func (t *attempt) declaredOutputs(s *state.State, planned []*plan.OutputChange) cty.Value {
	values := map[string]cty.Value{}
	for name, stored := range s.Outputs {
		values[name] = stored.Value
	}
	for _, change := range planned {
		values[change.Name] = change.After
	}
	outputs := map[string]cty.Value{}
	for name, block := range t.block.Tree.Outputs {
		value, ok := values[name]
		if taken, isEphemeral := t.ephemeral.Load(name); isEphemeral {
			value = taken.(cty.Value).Mark(mark.Ephemeral)
		} else if !ok {
			value = cty.NullVal(cty.DynamicPseudoType)
		}
		if block.Sensitive {
			value = value.Mark(mark.Sensitive)
		}
		outputs[name] = value
	}
	return cty.ObjectVal(outputs)
}
