package planner

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/engine/core"
	"loam/internal/lang/eval"
	"loam/internal/model/plan"
)

// mode is all that differs between the passes of the kinds of plan.
type mode struct {
	// planManaged is called for each selected instance of a managed resource, and planOrphan for each
	// selected object that is deposed or no longer declared, once the object has been refreshed.
	planManaged func(*managed) hcl.Diagnostics
	planOrphan  func(*orphan) hcl.Diagnostics
	// list is called for each instance of a list block. Only the configuration of a query has those.
	list func(*core.Instance) hcl.Diagnostics
	// afterPublish, unless it is nil, may change the value that a resource was given.
	afterPublish func([]*core.Block)
	// importBlocks makes import blocks count. plansReads puts in the plan the data sources that must wait for the apply.
	importBlocks, plansReads bool
	// conditionsWarn and allowUnknown are those of eval.Options. defers leaves for a later plan what cannot be planned yet.
	conditionsWarn, allowUnknown, defers bool
}

// pass is one walk over the configuration, and the changes that it finds.
type pass struct {
	*job
	mode        mode
	walk        *core.Walk
	prior       *priorState
	changes     *changeSet
	imports     *imports
	deferrals   *deferrals
	invocations []*plan.Invocation
	// replace holds the instances of -replace.
	replace map[addr.Instance]bool
	// nodes is indexed by node. Each element is written by its node's task, and read after it.
	nodes []nodeResult
}

// nodeResult is what planning one node came to. It is neither done nor failed if it was held back.
type nodeResult struct {
	done, failed bool
	// hasInstances is set for a resource of which an instance is selected.
	hasInstances bool
	blocks       []*core.Block
}

func newPass(j *job, m mode, prior *priorState) *pass {
	w := core.NewWalk(j.session, j.analysis, eval.Options{
		Phase: eval.Planning, PlanTime: j.header.Timestamp, Inputs: j.inputs, ConditionsWarn: m.conditionsWarn, AllowUnknown: m.allowUnknown,
	})
	w.Clients.DeferUnknown = m.defers
	p := &pass{
		job: j, mode: m, walk: w, prior: prior, changes: newChangeSet(prior), imports: &imports{targets: map[addr.Instance]*importTarget{}},
		deferrals: newDeferrals(w, m.defers, j.upstream.Deferred), replace: map[addr.Instance]bool{}, nodes: make([]nodeResult, len(j.program.Nodes)),
	}
	for _, at := range j.header.Replace {
		p.replace[at] = true
	}
	return p
}

// succeeded reports whether the work that gave diags ran to its end without errors.
func (p *pass) succeeded(diags hcl.Diagnostics) bool {
	return !diags.HasErrors() && !p.session.Stopping()
}

// planAll visits the selected nodes, and the stored objects whose blocks are gone.
func (p *pass) planAll() hcl.Diagnostics {
	t := newTasks(p.program, p.workOfResource, p.visit)
	p.expectReads()
	for id, node := range p.program.Nodes {
		if !p.analysis.Selection.Nodes[id] {
			continue
		}
		t.addNode(id, p.program.Graph.Needs(id)...)
		// Refreshing needs only the provider, so it does not wait for what the resource refers to.
		if r, ok := node.(*eval.Resource); ok && r.Addr.Mode == addr.Managed && r.ProviderKey == nil && len(p.prior.byBlock[r.Addr]) > 0 {
			refresh := extraTask{
				verb: "refresh", at: r.Addr, optional: true, work: p.workOfObjects(p.prior.byBlock[r.Addr]),
				do: func() hcl.Diagnostics { return p.refreshEarly(r) },
			}
			t.graph.Need(id, t.add(refresh, r.Provider.ID))
		}
	}
	p.addOrphans(t)
	return p.session.Run(&t.graph, t)
}

// addOrphans adds a task for each resource that the state has and the configuration lacks,
// and for the deposed objects of one that is not selected.
func (p *pass) addOrphans(t *tasks) {
	selection := p.analysis.Selection
	var providers []int
	for at, objects := range p.prior.byBlock {
		r := p.program.Resources[at]
		if r != nil && selection.Nodes[r.ID] {
			continue
		}
		objects = slices.DeleteFunc(slices.Clone(objects), func(o *storedObject) bool {
			return r != nil && o.at.Deposed == "" || !selection.HasOrphan(o.at.Instance, p.program.Modules[at.Module], o.providerNode(p.program))
		})
		needs := providersOf(p.program, objects)
		providers = append(providers, needs...)
		t.add(extraTask{verb: "plan", at: at, work: p.workOfObjects(objects), do: func() hcl.Diagnostics {
			diags := core.EachWithProvider(p.walk, objects, p.workOfObject, func(o *storedObject) hcl.Diagnostics { return planOrphan(p, nil, o) })
			if diags = p.deferrals.takeFromProvider(at, diags); p.deferrals.hasReason(at) {
				p.withdraw(at)
			}
			return diags
		}}, needs...)
	}
	for id, needed := range p.program.Graph.Closure(providers) {
		if needed && !selection.Nodes[id] {
			t.addNode(id, p.program.Graph.Needs(id)...)
		}
	}
}

func (p *pass) visit(node eval.Node) (diags hcl.Diagnostics) {
	p.deferrals.inherit(node)
	switch n := node.(type) {
	case *eval.Resource:
		diags = p.planResource(n)
	case *eval.Import:
		p.walk.LeaveUnknown(n)
		if p.mode.importBlocks && !p.deferrals.has(n) {
			diags = p.imports.evaluate(p.walk, n)
		}
	case *eval.Output:
		diags = p.walk.Evaluate(n)
		if !diags.HasErrors() {
			p.planOutput(n)
		}
	case *eval.Variable, *eval.Local, *eval.Call, *eval.End, *eval.Provider, *eval.Check:
		diags = p.walk.Evaluate(n)
	}
	p.deferrals.deferIfUnknown(node)
	result := &p.nodes[node.Declaration().ID]
	result.failed = diags.HasErrors()
	result.done = !result.failed
	return diags
}

// refreshEarly loads the objects of a resource before its turn. A failure holds back only that instance.
func (p *pass) refreshEarly(r *eval.Resource) hcl.Diagnostics {
	if p.deferrals.has(r.Provider) {
		return nil
	}
	return core.EachWithProvider(p.walk, p.prior.byBlock[r.Addr], p.workOfObject, func(o *storedObject) hcl.Diagnostics {
		if !p.analysis.Selection.HasObject(o.at) {
			return nil
		}
		c, diags := p.walk.Clients.For(o.provider(p.program), o.at, r.Range)
		if diags.HasErrors() {
			return diags
		}
		return p.deferrals.takeFromProvider(r.Addr, p.prior.load(p.walk, o, c))
	})
}

// declaredInstances holds the resource instances that the pass found to be declared.
func (p *pass) declaredInstances() map[addr.Instance]bool {
	found := map[addr.Instance]bool{}
	for _, node := range p.nodes {
		for _, inst := range core.InstancesOf(node.blocks) {
			found[inst.At] = true
		}
	}
	return found
}

// result puts together the plan.
func (p *pass) result() *plan.Plan {
	byAddress := func(a, b *plan.Change) int { return a.Addr.Compare(b.Addr) }
	result := p.header
	result.Prior = p.prior.state
	result.Changes = slices.SortedFunc(maps.Values(p.changes.objects), byAddress)
	result.Drift = slices.SortedFunc(slices.Values(p.prior.drift), byAddress)
	result.Outputs = slices.SortedFunc(slices.Values(p.changes.outputs), func(a, b *plan.OutputChange) int { return cmp.Compare(a.Name, b.Name) })
	result.Deferred, result.Held = p.deferrals.reasons, p.deferrals.held
	result.Invocations = p.invocations
	result.Unread = p.prior.unread
	result.Checks = p.walk.Table.Checks.Results()
	result.Prior.Checks = result.Checks
	result.Relevant = relevantAttributes(p, &result)
	return &result
}
