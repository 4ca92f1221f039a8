// Package engine validates, plans, imports and applies. It is the front of these packages:
//
//	validator  checks a configuration for any inputs
//	planner    decides what must happen to each resource instance
//	schedule   puts the changes of a plan in order
//	applier    carries them out
//	core       holds what those share: providers, evaluation and the running of tasks
//	processes  starts and ends the providers' processes
//	rulecheck  holds a plan to the rules of loam.hcl
//	analysis   says what -target selects, and what each resource depends on
//
// Cancelling the context of any method is a gentle stop: nothing new starts,
// providers are asked to finish, and their answers are still recorded.
package engine

import (
	"cmp"
	"context"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/engine/applier"
	"loam/internal/engine/core"
	"loam/internal/engine/ignoredrift"
	"loam/internal/engine/planner"
	"loam/internal/engine/twins"
	"loam/internal/engine/validator"
	"loam/internal/lang/config"
	"loam/internal/lang/eval"
	"loam/internal/model/plan"
	"loam/internal/model/rule"
	"loam/internal/model/search"
	"loam/internal/model/state"
	"loam/internal/provider"
)

// DefaultParallelism is how many provider operations run at once, unless told otherwise.
const DefaultParallelism = core.DefaultParallelism

// ProviderMegabytes is how much memory the processes of providers may take.
func ProviderMegabytes() int { return core.ProviderMegabytes() }

// Engine works on one configuration. See core.Setup for its fields.
type Engine core.Setup

// Request is what to plan.
type Request = planner.Request

// Secrets is told of each secret before anything could show it.
type Secrets = core.Secrets

// Mocks lets a module test answer in place of providers.
type Mocks = core.Mocks

// Slots is how many provider operations run at once, paced reads aside.
func (e *Engine) Slots() int { return cmp.Or(e.Parallelism, DefaultParallelism) }

func (e *Engine) newSession(ctx context.Context) *core.Session {
	return core.NewSession(ctx, core.Setup(*e))
}

// Validate checks the configuration for any inputs and any state.
func (e *Engine) Validate(ctx context.Context) hcl.Diagnostics {
	s := e.newSession(ctx)
	return s.Close(validator.Validate(s))
}

// Plan makes the kind of plan that the request's Mode names; without one, a normal plan.
// It validates too. Beside errors it may return an Errored plan, with the changes found so far.
func (e *Engine) Plan(ctx context.Context, stored *state.State, req Request) (*plan.Plan, hcl.Diagnostics) {
	req.Mode = cmp.Or(req.Mode, plan.Normal)
	makePlan := planner.Plan
	switch req.Mode {
	case plan.Normal:
	case plan.Destroy:
		makePlan = planner.Destroy
	case plan.RefreshOnly:
		makePlan = planner.RefreshOnly
	}
	if req.AllowDeferral && req.Mode != plan.Destroy {
		ctx = provider.WithDeferral(ctx)
	}
	s := e.newSession(ctx)
	result, diags := makePlan(s, stored, req)
	diags = s.Close(diags)
	if result == nil {
		return nil, diags
	}
	result.Errored = diags.HasErrors()
	options := eval.Options{Env: e.Env, Workspace: e.Workspace, Cwd: e.Cwd}
	ignoredrift.Apply(e.Rules, result, s.Program, options)
	result.Twins = twins.InPlan(result, s.Program, options)
	return result, diags
}

// Compile returns the program for a state, or nil if the configuration has errors.
func (e *Engine) Compile(ctx context.Context, stored *state.State) *eval.Program {
	s := e.newSession(context.WithoutCancel(ctx))
	if s.Close(s.Compile(stored, true)).HasErrors() {
		return nil
	}
	return s.Program
}

// Prepare is the start of Apply, for a caller that runs the steps of several root modules together. Unless there are errors,
// finish must be called last. It takes the diagnostics of the run, and returns them as the user is to see them.
func (e *Engine) Prepare(ctx context.Context, p *plan.Plan, inputs config.Inputs, to state.Recorder) (
	run *applier.Run, finish func(hcl.Diagnostics) hcl.Diagnostics, diags hcl.Diagnostics,
) {
	setup := e.applySetup(p)
	setup.OnDemand = true
	s := core.NewSession(ctx, setup)
	run, diags = applier.Prepare(s, p, inputs, to)
	if diags.HasErrors() {
		return nil, nil, s.Close(diags)
	}
	return run, s.Close, diags
}

// Import returns stored with one more object in it. After an error the state must not be saved, and may be nil.
func (e *Engine) Import(ctx context.Context, stored *state.State, inputs config.Inputs, at addr.Instance, id string) (*state.State, hcl.Diagnostics) {
	s := e.newSession(ctx)
	next, diags := planner.Import(s, stored, inputs, at, id)
	return next, s.Close(diags)
}

// Query runs the list blocks of the configuration. Beside errors it returns what was found so far.
func (e *Engine) Query(ctx context.Context, stored *state.State, inputs config.Inputs, generateConfig bool) ([]*search.Result, hcl.Diagnostics) {
	s := e.newSession(ctx)
	results, diags := planner.Query(s, stored, inputs, generateConfig)
	return results, s.Close(diags)
}

// Apply carries out a plan. Inputs supplies ephemeral variables; any other must agree with the plan.
func (e *Engine) Apply(ctx context.Context, p *plan.Plan, inputs config.Inputs, to state.Recorder) hcl.Diagnostics {
	s := core.NewSession(ctx, e.applySetup(p))
	return s.Close(applier.Apply(s, p, inputs, to))
}

// applySetup has the ignore_changes rules of the plan, whatever loam.hcl says by now, and the present limits.
func (e *Engine) applySetup(p *plan.Plan) core.Setup {
	setup := core.Setup(*e)
	setup.Applies, setup.Rules = true, append(e.Rules.Of(rule.Limit), p.IgnoreChanges...)
	return setup
}
