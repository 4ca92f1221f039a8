package planner

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/engine/analysis"
	"loam/internal/engine/core"
	"loam/internal/lang/eval"
	"loam/internal/model/plan"
	"loam/internal/model/state"
)

// Destroy plans to delete what is stored. It first brings the state up to date
// as an ordinary plan would, since providers may be configured from data sources.
func Destroy(s *core.Session, stored *state.State, req Request) (*plan.Plan, hcl.Diagnostics) {
	j, diags := prepare(s, stored, req)
	if diags.HasErrors() {
		return nil, diags
	}
	defer s.LogPhase("plan destroy")()
	prior := newPriorState(j, j.start)
	if !req.SkipRefresh && len(stored.Objects)+len(stored.Outputs) > 0 {
		p := newPass(j, mode{
			planManaged: (*managed).planBeforeDestroy, planOrphan: (*orphan).planBeforeDestroy,
			plansReads: true, conditionsWarn: true, allowUnknown: req.AllowDeferral,
		}, prior)
		defer p.keepProviders(slices.Collect(maps.Values(prior.objects)))() // They are asked again for the deletes.
		diags = append(diags, p.planAll()...)
		if !p.succeeded(diags) {
			p.changes.objects, p.changes.outputs = nil, nil
			result := p.result()
			return result, append(diags, checkResult(p, result, diags)...)
		}
		prior.forgetDriftAndMoves()
	}
	// What the first pass left out, and a target now takes along, is not refreshed.
	prior.reads = func(addr.Object) bool { return false }

	p := newPass(j, mode{conditionsWarn: true, allowUnknown: true}, prior)
	diags = append(diags, destroyObjects(p)...)
	if p.succeeded(diags) {
		diags = append(diags, p.planTriggered()...)
	}
	destroyOutputs(p)
	result := p.result()
	if p.succeeded(diags) {
		diags = append(diags, checkDeletes(p, result)...)
	}
	return result, append(diags, checkResult(p, result, diags)...)
}

// planBeforeDestroy is planChange for the pass that precedes a destroy. Its changes are
// never made, so nothing forbids them. They matter only to values and to dependencies.
func (m *managed) planBeforeDestroy() hcl.Diagnostics {
	if m.info().Leaf && (!m.exists() || slices.Equal(m.stored.record.Dependencies, m.info().Dependencies())) {
		return nil
	}
	change, diags := m.decideInSlot()
	if diags.HasErrors() {
		return diags
	}
	m.addChange(change)
	return append(diags, m.inst.Finish(core.ObjectOf(change.After))...)
}

// planBeforeDestroy is planRemoval for that pass.
func (o *orphan) planBeforeDestroy() hcl.Diagnostics {
	_, diags := o.addRemoval()
	return diags
}

// destroyObjects plans the deletes. It evaluates only what providers, prevent_destroy and actions need, with resources taken from the state.
func destroyObjects(p *pass) hcl.Diagnostics {
	byBlock := map[addr.ConfigResource][]*storedObject{}
	for _, at := range p.analysis.Selection.ObjectsToDestroy(p.prior.state) {
		if o := p.prior.objects[at]; o != nil && at.Mode == addr.Managed {
			byBlock[at.Config()] = append(byBlock[at.Config()], o)
		}
	}
	var values core.StoredValues
	t := newTasks(p.program, workOfEphemeral, func(node eval.Node) hcl.Diagnostics {
		r, ok := node.(*eval.Resource)
		switch {
		case !ok:
			return p.walk.Evaluate(node)
		case r.Addr.Mode == addr.Ephemeral:
			return p.walk.OpenAll(r)
		default:
			p.walk.PublishStored(r, values)
			return nil
		}
	})
	var roots []int
	for at, objects := range byBlock {
		r := p.program.Resources[at]
		needs := providersOf(p.program, objects)
		if r != nil && r.PreventDestroy != nil {
			needs = append(needs, analysis.NeedsOf(r.Module, r.PreventDestroy.Refs)...)
		}
		if r != nil {
			roots = append(roots, needsOfDestroyTriggers(p.program, r)...)
		}
		roots = append(roots, needs...)
		t.add(extraTask{verb: "plan", at: at, work: p.workOfObjects(objects), do: func() hcl.Diagnostics { return destroyResource(p, r, objects) }}, needs...)
	}
	for id, reached := range analysis.ReachedInDestroy(p.program, roots) {
		if reached {
			t.addNode(id, analysis.NeedsInDestroy(p.program, id)...)
		}
	}
	values = core.NewStoredValues(p.program, p.prior.state, func(id int) bool { return t.added[id] })

	openedBefore := len(p.session.OpenInstances())
	diags := p.session.Run(&t.graph, t)
	for _, inst := range p.session.OpenInstances()[openedBefore:] {
		p.changes.addEphemeral(inst)
	}
	return diags
}

// destroyResource plans the deletes of some objects of one resource, which may be nil.
func destroyResource(p *pass, r *eval.Resource, objects []*storedObject) hcl.Diagnostics {
	blocks := map[addr.ModuleInstance]*core.Block{}
	if r != nil && r.PreventDestroy != nil {
		for _, scope := range p.walk.Table.Scopes(r.Module) {
			blocks[scope.Addr] = p.walk.NewBlock(r, scope)
		}
	}
	return core.EachWithProvider(p.walk, objects, p.workOfObject, func(stored *storedObject) hcl.Diagnostics {
		o, diags := loadOrphan(p, blocks[stored.at.Module], stored, stored.provider(p.program))
		if diags.HasErrors() {
			return diags
		}
		change, more := o.decide()
		diags = append(diags, more...)
		if diags.HasErrors() {
			return diags
		}
		p.changes.add(change, r)
		return append(diags, checkPreventDestroy(p.walk, r, o.block, change)...)
	})
}

// destroyOutputs removes every output, unless the destroy is partial.
func destroyOutputs(p *pass) {
	if p.analysis.Selection.Partial() {
		return
	}
	for name, stored := range p.prior.state.Outputs {
		p.changes.addOutput(removedOutput(name, stored))
	}
	for _, output := range p.program.Root.Outputs {
		p.walk.Table.Checks.Expect(output, output.Name)
	}
}
