package applier

import (
	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/engine/core"
	"loam/internal/engine/schedule"
	"loam/internal/lang/eval"
	"loam/internal/model/state"
)

// Do runs one step.
func (a *applier) Do(id int) hcl.Diagnostics {
	step := a.schedule.Steps[id]
	r, _ := step.Node.(*eval.Resource)
	if work := a.Work(id); work != nil && step.Kind != schedule.Open {
		if !work[0].Reads {
			defer a.session.Limit(work[0])()
		}
		defer a.walk.Hold(work[0].Provider)()
	}
	switch step.Kind {
	case schedule.Join:
	case schedule.Evaluate:
		return a.evaluate(step.Node)
	case schedule.TryEvaluate:
		return a.tryEvaluate(step.Node)
	case schedule.LeaveUnknown:
		a.walk.LeaveUnknown(step.Node)
	case schedule.Open:
		return a.walk.OpenAll(r)
	case schedule.UseStored:
		a.walk.PublishStored(r, a.stored)
	case schedule.Keep:
		return append(a.expand(r), a.publish(r)...)
	case schedule.Expand:
		return a.expand(r)
	case schedule.Publish:
		return a.publish(r)
	case schedule.Create, schedule.Update, schedule.Read:
		return a.noteFate(id, a.applyInstance(r, step.Change))
	case schedule.Delete:
		return a.noteFate(id, a.delete(r, step.Change))
	case schedule.Invoke:
		return a.invoke(r, step.Invocation)
	case schedule.DropData:
		gone := map[addr.Object]*state.Object{}
		for _, at := range step.Objects {
			gone[at] = nil
		}
		return a.journal.record(state.Edit{Objects: gone})
	}
	return nil
}

// Work is what a step asks of a provider.
func (a *applier) Work(id int) []core.Work {
	switch step := a.schedule.Steps[id]; {
	case step.Change != nil:
		return []core.Work{{Provider: step.Change.Provider, Type: step.Change.Addr.Type, Reads: step.Kind == schedule.Read}}
	case step.Invocation != nil:
		return []core.Work{{Provider: step.Invocation.Provider, Type: step.Invocation.Action.Type}}
	case step.Kind == schedule.Open:
		return []core.Work{core.WorkOf(step.Node.(*eval.Resource))}
	default:
		return nil
	}
}

// Describe names a step.
func (a *applier) Describe(id int) (verb, subject string) { return a.schedule.Steps[id].Describe() }

// ToleratesFailure follows the step's rule.
func (a *applier) ToleratesFailure(id, failed int) bool {
	step := a.schedule.Steps[id]
	switch step.OnFailure {
	case schedule.RunAnyway:
		return true
	case schedule.RunIfUnaffected:
		return a.isUnaffected(step.Node, failed)
	case schedule.Skip:
	}
	return false
}

// isUnaffected reports whether node names only such instances of a failed resource as were applied.
// A module is complete without a variable, a local or an output: whatever uses one is held back itself.
func (a *applier) isUnaffected(node eval.Node, failed int) bool {
	if _, ends := node.(*eval.End); ends {
		switch n := a.schedule.Steps[failed].Node.(type) {
		case *eval.Variable:
			return len(n.Validations) == 0
		case *eval.Local:
			return true
		case *eval.Output:
			return !n.Module.Caller.Whole
		case *eval.Call, *eval.End, *eval.Resource, *eval.Provider, *eval.Check, *eval.Import:
		}
	}
	named := false
	for _, ref := range eval.RefsOf(node) {
		if ref.Node == nil || ref.Node.Declaration().ID != failed {
			continue
		}
		if ref.Key == addr.NoKey || !a.resources[failed].appliedKeys[ref.Key] {
			return false
		}
		named = true
	}
	return named
}

func (a *applier) evaluate(node eval.Node) hcl.Diagnostics {
	diags := a.walk.Evaluate(node)
	if diags.HasErrors() {
		return diags
	}
	// With deferrals, a later round decides an unknown output.
	return append(diags, a.saveOutput(node, len(a.plan.Deferred) > 0)...)
}

// tryEvaluate evaluates a node that the plan left out. It configures no provider, and reports no problem.
func (a *applier) tryEvaluate(node eval.Node) hcl.Diagnostics {
	if _, isProvider := node.(*eval.Provider); isProvider || a.walk.Table.Evaluate(node).HasErrors() {
		return core.Skipped()
	}
	return a.saveOutput(node, len(a.plan.Deferred) > 0 || a.plan.Excluding())
}

// saveOutput records the value of a node if that is a root output.
func (a *applier) saveOutput(node eval.Node, onlyIfKnown bool) hcl.Diagnostics {
	o, ok := node.(*eval.Output)
	if !ok || o.Module.Caller != nil {
		return nil
	}
	value, sensitive := a.walk.RootOutput(o)
	if onlyIfKnown && !value.IsWhollyKnown() {
		return nil
	}
	edit := core.OutputEdit(o, value, sensitive)
	edit.History = a.history.ofOutput(o.Config.Name)
	return a.journal.record(edit)
}
