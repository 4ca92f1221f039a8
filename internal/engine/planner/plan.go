// Package planner decides what must happen to each resource instance. It has one entry for each kind of
// plan: Plan, RefreshOnly, Destroy, Import and Query. Each makes one or more passes over the configuration (pass.go),
// and tells them by a mode what to do with the objects. For the life of one object, read managed.go and orphan.go.
package planner

import (
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/engine/analysis"
	"loam/internal/engine/core"
	"loam/internal/engine/fingerprint"
	"loam/internal/engine/moves"
	"loam/internal/engine/validator"
	"loam/internal/lang/config"
	"loam/internal/lang/eval"
	"loam/internal/model/plan"
	"loam/internal/model/rule"
	"loam/internal/model/state"
)

// Request is what to plan.
type Request struct {
	plan.Options
	Inputs config.Inputs
	// GenerateConfig lets an import block name a resource that is not declared.
	GenerateConfig bool
	Upstream       Upstream

	// storesNothing is set for a query, which need not include the objects that move.
	storesNothing bool
}

// Upstream is what the plans of other root modules mean for this one.
type Upstream struct {
	// Creating holds the data sources and ephemeral resources that depend on an object which another root is going to create.
	// One that has never been read waits for the apply. Changing holds those that wait in any case: they use
	// an output that changes, and that depends on an object which is going to be created or updated.
	Creating, Changing map[addr.ConfigResource]bool
	// Deferred holds the addresses of the nodes that bring in an output which another root has deferred.
	Deferred map[string]bool
}

// Plan plans the changes that make the objects match the configuration.
// Like the other kinds of plan, it may return the changes found so far beside errors.
func Plan(s *core.Session, stored *state.State, req Request) (*plan.Plan, hcl.Diagnostics) {
	j, diags := prepare(s, stored, req)
	if diags.HasErrors() {
		return nil, diags
	}
	defer s.LogPhase("plan")()
	m := mode{
		planManaged: (*managed).planChange, planOrphan: (*orphan).planRemoval,
		importBlocks: true, plansReads: true, allowUnknown: req.AllowDeferral, defers: req.AllowDeferral,
	}
	p, more := j.refreshAndPlan(m, func(p *pass) hcl.Diagnostics {
		diags := append(p.imports.checkAllUsed(p), protectBlockedMoves(p)...)
		p.planRemovedOutputs()
		p.deferrals.holdBackDeletes(p.prior, p.changes)
		return append(diags, p.planTriggered()...)
	})
	diags = append(diags, more...)
	diags = append(diags, checkMoves(p, diags)...)
	// What had an instance was validated with real values.
	diags = append(diags, validateRest(p, func(r *eval.Resource) bool { return !p.nodes[r.ID].hasInstances })...)

	p.prior.noteUnreadMoves(p.analysis)
	result := p.result()
	result.Inputs = fingerprint.Take(p.program, p.walk.Table, result, p.walk.Clients.Settings())
	if p.succeeded(diags) {
		result.Files = filesOfApply(p)
		diags = slices.Concat(diags, checkDeletes(p, result), warnOfNearMisses(p, result.Changes))
	}
	return result, append(diags, checkResult(p, result, diags)...)
}

// RefreshOnly plans to bring the state and the outputs up to date with the objects, and changes none of those.
// With -invoke it plans those actions, and refreshes only what they need.
func RefreshOnly(s *core.Session, stored *state.State, req Request) (*plan.Plan, hcl.Diagnostics) {
	j, diags := prepare(s, stored, req)
	if diags.HasErrors() {
		return nil, diags
	}
	defer s.LogPhase("refresh")()
	m := mode{
		planManaged: (*managed).keep, planOrphan: (*orphan).keep,
		conditionsWarn: true, allowUnknown: req.AllowDeferral, defers: req.AllowDeferral,
	}
	p, more := j.refreshAndPlan(m, func(p *pass) hcl.Diagnostics {
		p.planRemovedOutputs()
		return p.planInvoked()
	})
	diags = append(diags, more...)
	diags = append(diags, checkMoves(p, diags)...)
	// The bodies of managed resources were not evaluated.
	diags = append(diags, validateRest(p, func(r *eval.Resource) bool { return r.Addr.Mode == addr.Managed || !p.nodes[r.ID].hasInstances })...)

	p.prior.noteUnreadMoves(p.analysis)
	result := p.result()
	if p.succeeded(diags) {
		result.Files = filesOfApply(p)
	}
	return result, append(diags, checkResult(p, result, diags)...)
}

// job is what all the passes of one plan share. Nothing in it changes once it is prepared.
type job struct {
	session  *core.Session
	program  *eval.Program
	analysis *analysis.Result
	inputs   config.Inputs
	upstream Upstream
	// header holds the parts of the plan that are known before any pass.
	header plan.Plan
	// start is the stored state after the moves.
	start *state.State
	moved moves.Result
	// providerChecks are those that static validation left.
	providerChecks []validator.ProviderCheck
}

// prepare compiles the configuration, makes the moves and validates, while the providers start.
func prepare(s *core.Session, stored *state.State, req Request) (*job, hcl.Diagnostics) {
	diags := s.Compile(stored, req.GenerateConfig)
	if diags.HasErrors() {
		return nil, diags
	}
	start := stored.Clone()
	moved, more := moves.Apply(s.Config, start)
	diags = slices.Concat(diags, more, s.RemovalErrors)
	if diags.HasErrors() {
		return nil, diags
	}
	j, more := newJob(s, stored, start, req.Options, req.Inputs)
	diags = append(diags, more...)
	if diags.HasErrors() {
		return nil, diags
	}
	j.moved, j.upstream = moved, req.Upstream
	nothingToDestroy := req.Mode == plan.Destroy && len(start.Objects) == 0
	for _, p := range j.program.Providers {
		if j.analysis.Selection.Nodes[p.ID] && !nothingToDestroy {
			s.StartProvider(p.Addr.Provider)
		}
	}
	j.providerChecks, more = validator.Static(s)
	diags = append(diags, more...)
	if diags.HasErrors() {
		return nil, diags
	}
	if req.storesNothing {
		return j, diags
	}
	return j, append(diags, checkMovesAreSelected(j.analysis.Selection, moved)...)
}

func newJob(s *core.Session, stored, start *state.State, options plan.Options, inputs config.Inputs) (*job, hcl.Diagnostics) {
	options = analysis.WithStoredMatches(options, s.Program, start)
	j := &job{
		session: s, program: s.Program, analysis: analysis.New(s.Program, options), inputs: inputs, start: start,
		header: plan.Plan{Options: options, Timestamp: s.Began.UTC().Truncate(time.Second), Stored: stored, Schemas: s.Program.Schemas},
	}
	j.header.IgnoreChanges = s.Rules.Of(rule.IgnoreChanges)
	return j, recordInputs(&j.header, s.Config, inputs)
}

// recordInputs puts the root variables in the plan, so that the apply sees the same.
func recordInputs(result *plan.Plan, tree *config.Tree, inputs config.Inputs) (diags hcl.Diagnostics) {
	result.Variables = map[string]cty.Value{}
	for _, name := range slices.Sorted(maps.Keys(tree.Variables)) {
		v := tree.Variables[name]
		given, ok := inputs[name]
		switch {
		case !ok && v.Default == cty.NilVal:
			diags = append(diags, eval.MissingVariable(v)...)
		case v.Ephemeral && ok:
			result.Ephemeral = append(result.Ephemeral, name)
		case v.Ephemeral:
		case ok:
			result.Variables[name] = given.Value
		default:
			result.Variables[name] = v.Default
		}
	}
	return diags
}

// refreshAndPlan runs a pass, or as many as -refresh=changed takes, and returns the last. After each that succeeds it calls complete.
func (j *job) refreshAndPlan(m mode, complete func(*pass) hcl.Diagnostics) (*pass, hcl.Diagnostics) {
	run := func(p *pass) hcl.Diagnostics {
		diags := p.planAll()
		if p.succeeded(diags) {
			diags = append(diags, complete(p)...)
		}
		return diags
	}
	if j.header.RefreshChanged {
		return planInRounds(j, m, run)
	}
	p := newPass(j, m, newPriorState(j, j.start))
	return p, run(p)
}
