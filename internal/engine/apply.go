package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/config"
	"loam/internal/diag"
	"loam/internal/eval"
	"loam/internal/event"
	"loam/internal/plan"
	"loam/internal/schema"
	"loam/internal/state"
)

// Apply carries out a plan. Inputs supplies ephemeral variables; any other must agree with the plan.
func (e *Engine) Apply(ctx context.Context, p *plan.Plan, inputs config.Inputs, to state.Recorder) hcl.Diagnostics {
	if p.Errored {
		return diag.Errorf(diag.Nowhere, "Cannot apply incomplete plan", "Planning ended with errors. Mend those, and plan again.")
	}
	inputs, diags := e.inputsOf(p, inputs)
	if diags.HasErrors() {
		return diags
	}
	s := e.newSession(ctx)
	for _, change := range p.Changes {
		if change.Action != plan.NoOp && change.Action != plan.Forget {
			s.processes.warm(change.Provider.ProviderConfig)
		}
	}
	ok := s.compile(p.Prior, true)
	s.diags = slices.DeleteFunc(s.diags, func(d *hcl.Diagnostic) bool { return d.Severity == hcl.DiagWarning }) // the plan showed them
	if ok {
		s.newApplier(p, inputs, to).apply()
	}
	s.reportInterruption(ctx)
	return s.close()
}

// inputsOf joins a plan's variables with the ephemeral ones, which it cannot hold.
func (e *Engine) inputsOf(p *plan.Plan, given config.Inputs) (inputs config.Inputs, diags hcl.Diagnostics) {
	inputs = config.Inputs{}
	for _, name := range slices.Sorted(maps.Keys(e.Config.Variables)) {
		v := e.Config.Variables[name]
		now, isGiven := given[name]
		if planned, ok := p.Variables[name]; ok {
			inputs[name] = config.Input{Value: planned, Source: "the plan"}
			if isGiven && !sameInput(v, planned, now.Value) {
				diags = append(diags, diag.Errorf(v.Range, "Mismatch between input and plan variable value",
					"The value of %q from %s is not the one that the plan was made with. Leave it out, or plan again.", name, now.Source)...)
			}
		} else if isGiven {
			inputs[name] = now
		} else if slices.Contains(p.Ephemeral, name) && v.Default == cty.NilVal {
			diags = append(diags, diag.Errorf(v.Range, "No value for required variable",
				"The variable %q is ephemeral, so the plan does not hold it. Give it again.", name)...)
		}
	}
	return inputs, diags
}

func sameInput(v *config.Variable, a, b cty.Value) bool {
	convertedA, errA := v.Convert(a)
	convertedB, errB := v.Convert(b)
	return a.RawEquals(b) || errA == nil && errB == nil && schema.Equal(convertedA, convertedB)
}

// applier is the walk that carries out a plan.
type applier struct {
	*walk
	plan      *plan.Plan
	recorder  state.Recorder
	selection selection
	// changes holds the changes of current objects.
	changes map[addr.Instance]*plan.Change
	// declared is indexed by node: a resource's instances, from when its turn begins.
	declared []declared
}

type declared struct {
	blocks []*block
	// instances holds those with a change.
	instances map[*plan.Change]*instance
	// applied holds, after a failure, the keys whose changes succeeded in every module instance.
	applied map[addr.Key]bool
}

func (s *session) newApplier(p *plan.Plan, inputs config.Inputs, to state.Recorder) *applier {
	a := &applier{
		walk: s.newWalk(eval.Options{
			Phase: eval.Applying, PlanTime: p.Timestamp, Inputs: inputs,
			Lenient: p.Mode != plan.Normal, AllowUnknown: p.Mode != plan.Normal || len(p.Deferred) > 0,
		}),
		plan: p, recorder: to, changes: make(map[addr.Instance]*plan.Change, len(p.Changes)),
		declared: make([]declared, len(s.program.Nodes)),
	}
	a.selection = selectNodes(s.program, p.Options)
	a.facts = gatherFacts(s.program, a.selection.nodes)
	for _, change := range p.Changes {
		if change.Addr.Deposed == "" {
			a.changes[change.Addr.Instance] = change
		}
	}
	return a
}

func (a *applier) apply() {
	s, ok := a.schedule()
	if !ok {
		return
	}
	if a.warm(s.live); !a.saved(a.recorder.Begin(a.startingState())) {
		return
	}
	for _, change := range a.plan.Changes {
		if change.Import != nil {
			a.announce(event.Event{Op: event.Adopt, Object: change.Addr, IDKey: "id", ID: change.Import.ID})(true, "id", change.Import.ID)
		}
		if change.Action == plan.Forget {
			a.track(event.Forget, change.Addr, object{})(true, object{})
		}
	}
	a.expectPlannedChecks()
	a.run(s.tasks)
	checks := a.table.Checks.Results()
	if a.plan.Mode == plan.RefreshOnly {
		checks = a.plan.Checks
	}
	a.saved(a.recorder.Record(state.Edit{Checks: &checks}))
}

// startingState is the prior state with all that the plan changes without a provider call.
func (a *applier) startingState() *state.State {
	start := a.plan.Prior.Clone()
	for _, change := range a.plan.Changes {
		if change.Action == plan.Forget {
			delete(start.Objects, change.Addr)
		}
	}
	for _, change := range a.plan.Outputs {
		if change.Action == plan.Delete {
			delete(start.Outputs, change.Name)
		}
	}
	return start
}

// expectPlannedChecks lists in the results all that the plan checked, even if the apply never gets that far.
func (a *applier) expectPlannedChecks() {
	planned := map[string]state.Check{}
	for _, check := range a.plan.Checks {
		planned[check.Address] = check
	}
	for _, node := range a.program.Nodes {
		if !a.table.Checks.Has(node) {
			continue
		}
		check := planned[node.Declaration().Address()]
		if check.Status == state.CheckPass {
			a.table.Checks.Expect(node)
		}
		for _, object := range check.Objects {
			a.table.Checks.Expect(node, object.Address)
		}
	}
}

// saved reports whether the recorder took something. If not, nothing new may start: it could be forgotten.
func (a *applier) saved(err error) bool {
	if err != nil {
		a.halt()
	}
	return a.report(diag.FromError("Cannot record the work of this apply", err))
}

// unanswered tells of a call whose outcome nobody knows, as after a provider's crash. A run that is
// being stopped may never get to show that, so there the intent stays open for the next command to name.
func (a *applier) unanswered(call state.Call) {
	if a.stopping() {
		return
	}
	a.report(diag.Warningf(diag.Nowhere, "The outcome of a change is in doubt",
		"The provider never answered the call to %s %s. A refresh finds the outcome of an update or a delete. "+
			"A create may have made an object that the state does not have: look for it, and import or delete it.", call.Verb, call.Object))
	a.saved(a.recorder.Finish(call, state.Edit{}))
}

func put(at addr.Object, record *state.Object) state.Edit {
	return state.Edit{Objects: map[addr.Object]*state.Object{at: record}}
}

// beginResource works out a resource's instances again, now that all it refers to is known.
func (a *applier) beginResource(r *eval.Resource) bool {
	blocks, ok := a.expand(r)
	d := declared{blocks: blocks, instances: map[*plan.Change]*instance{}}
	for _, inst := range instancesOf(blocks) {
		change := a.changes[inst.at]
		switch {
		case change != nil && change.Action != plan.NoOp:
			d.instances[change] = inst
		case change != nil:
			ok = a.keep(inst, change) && ok
		case !r.Referenced:
		case a.plan.Prior.Objects[inst.at.Current()] != nil:
			inst.setValue(inst.at.Key, eval.StoredValue(r.Schema, a.plan.Prior.Objects[inst.at.Current()]))
		case a.plan.Mode == plan.Normal && a.selection.has(inst.at):
			inst.set(inst.at.Key, inst.unknownObject())
		}
	}
	a.declared[r.ID] = d
	return ok
}

// keep publishes an instance that does not change. Its conditions may rest on things that did.
func (a *applier) keep(unchanged *instance, change *plan.Change) bool {
	inst := *unchanged
	if a.table.Checks.Has(inst.Resource) {
		inst.ctx = inst.context()
	}
	return a.report(inst.testBefore()) && a.settle(&inst, objectOf(change.After))
}

// endResource publishes a resource, and reports whether all its changes succeeded.
func (a *applier) endResource(r *eval.Resource) bool {
	d := a.declared[r.ID]
	applied, failed := map[addr.Key]bool{}, map[addr.Key]bool{}
	for _, inst := range d.instances {
		if inst.applied {
			applied[inst.at.Key] = true
		} else {
			failed[inst.at.Key] = true
		}
	}
	maps.DeleteFunc(applied, func(key addr.Key, _ bool) bool { return failed[key] })
	publishAll(d.blocks)
	a.declared[r.ID] = declared{applied: applied}
	return len(failed) == 0
}

// canDoWithout reports whether node names only such instances of a failed resource as were applied.
// A module is complete without a variable, a local or an output: whatever uses one is held back itself.
func (a *applier) canDoWithout(node eval.Node, failed int) bool {
	if _, ends := node.(*eval.End); ends {
		switch n := a.program.Nodes[failed].(type) {
		case *eval.Variable:
			return len(n.Validations) == 0
		case *eval.Local:
			return true
		case *eval.Output:
			return !n.Module.Caller.Whole
		}
	}
	named := false
	for _, ref := range eval.RefsOf(node) {
		if ref.Node != nil && ref.Node.Declaration().ID == failed {
			if named = true; ref.Key == addr.NoKey || !a.declared[failed].applied[ref.Key] {
				return false
			}
		}
	}
	return named
}

// instanceOf finds the declared instance that a change is for.
func (a *applier) instanceOf(r *eval.Resource, change *plan.Change) (*instance, bool) {
	inst := a.declared[r.ID].instances[change]
	if inst == nil {
		return nil, a.report(diag.Errorf(r.Range, "Planned instance is not declared",
			"The plan has a change for %s, but its count or for_each now gives no such instance. Plan again.", change.Addr))
	}
	return a.connect(inst)
}
