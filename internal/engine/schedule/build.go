package schedule

import (
	"cmp"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/engine/analysis"
	"loam/internal/engine/moves"
	"loam/internal/lang/eval"
	"loam/internal/model/plan"
	"loam/internal/model/state"
)

// objectStep is a Create, Update, Read or Delete step, with what decides its place in the order.
type objectStep struct {
	id     int
	kind   Kind
	change *plan.Change
	// dependencies are those in the state, or those of the configuration for an object that is not stored yet.
	// A plan that only creates never asks for them.
	dependencies func() []addr.ConfigResource
	// formerDependencies are stored ones that the plan of a destroy has dropped, since their blocks are gone.
	formerDependencies []addr.ConfigResource
	// last is set for a delete that follows the changes around it, as create_before_destroy asks.
	last bool
}

type builder struct {
	schedule *Schedule
	analysis *analysis.Result
	program  *eval.Program
	plan     *plan.Plan

	objectSteps []*objectStep
	// checkReads are the steps that read the data sources of check blocks. They are not among objectSteps.
	checkReads []int
	// expands holds the Expand step of each resource that has one.
	expands map[*eval.Resource]int
	// invoked holds the actions whose configurations the apply evaluates, and chains their triggered steps.
	invoked map[*eval.Resource]bool
	chains  []*chain
	// wanted lists the nodes that the changes need.
	wanted []int
	// movedFrom is set in a destroy, whose changes do not say which objects have moved.
	movedFrom map[addr.Instance]addr.Instance
}

// Build puts the changes of a plan in order. It fails if they form a cycle, or do not fit the program.
func Build(a *analysis.Result, p *plan.Plan) (*Schedule, hcl.Diagnostics) {
	s := &Schedule{}
	b := &builder{schedule: s, analysis: a, program: a.Program, plan: p, expands: map[*eval.Resource]int{}, invoked: map[*eval.Resource]bool{}}
	if p.Mode == plan.Destroy {
		moved, _ := moves.Apply(a.Program.Root.Tree, p.Stored.Clone()) // The planner has reported its diagnostics.
		b.movedFrom = moved.From
	}
	for _, node := range a.Program.Nodes {
		s.add(Step{Kind: Join, Node: node})
	}
	for _, change := range p.Changes {
		if diags := b.addChange(change); diags.HasErrors() {
			return nil, diags
		}
	}
	if diags := b.addInvocations(); diags.HasErrors() {
		return nil, diags
	}
	if p.Mode == plan.Destroy {
		b.addNodesOfDestroy()
		b.addDataDrops()
	} else {
		b.addNodes()
	}
	b.orderChecksLast()
	if diags := b.orderDeletes(); diags.HasErrors() {
		return nil, diags
	}
	b.orderInvocations()
	return s, nil
}

func (b *builder) addChange(change *plan.Change) hcl.Diagnostics {
	if change.Action == plan.NoOp || change.Action == plan.Forget {
		return nil
	}
	r := b.program.Resources[change.Addr.Config()]
	provider := b.program.Providers[change.Provider.ProviderConfig]
	record := b.plan.Prior.Objects[change.Addr]
	needsRecord := change.Action != plan.Create && change.Action != plan.Read
	if provider == nil || r == nil && change.Action != plan.Delete || needsRecord && record == nil {
		return diag.Errorf(diag.Nowhere, "Plan does not fit its configuration", "The change for %s cannot be applied. Plan again.", change.Addr)
	}
	b.wanted = append(b.wanted, provider.ID)
	if change.Action != plan.Delete {
		b.addWrite(r, change, record)
	}
	_, held := slices.BinarySearchFunc(b.plan.Held, change.Addr, addr.Object.Compare)
	if change.Action.Deletes() && !held {
		b.addDelete(r, change, record, provider)
	}
	return nil
}

// addWrite adds a create, update or read between the Expand and the Publish of its resource. The record may be nil.
func (b *builder) addWrite(r *eval.Resource, change *plan.Change, record *state.Object) {
	if _, ok := b.expands[r]; !ok {
		b.expands[r] = b.schedule.add(Step{Kind: Expand, Node: r, OnFailure: RunIfUnaffected}, b.program.Graph.Needs(r.ID)...)
		b.wanted = append(b.wanted, r.ID)
	}
	write := &objectStep{kind: Create, change: change, dependencies: b.analysis.Resources[r.ID].Dependencies}
	switch change.Action {
	case plan.Update:
		write.kind = Update
	case plan.Read:
		write.kind = Read
	default: // a create or a replacement
	}
	if record != nil {
		write.dependencies = func() []addr.ConfigResource { return record.Dependencies }
	}
	write.id = b.schedule.add(Step{Kind: write.kind, Node: r, Change: change}, b.expands[r])
	b.schedule.Graph.Need(r.ID, write.id)
	if r.Check != nil {
		b.checkReads = append(b.checkReads, write.id)
	} else {
		b.objectSteps = append(b.objectSteps, write)
	}
}

// addDelete adds the delete of an object. Its resource r may be nil.
func (b *builder) addDelete(r *eval.Resource, change *plan.Change, record *state.Object, provider *eval.Provider) {
	last := change.Action == plan.CreateThenDelete || change.Addr.Deposed != "" || change.Action == plan.Delete && record.CreateBeforeDestroy
	step := Step{Kind: Delete, Change: change, Last: last}
	if r != nil {
		step.Node = r
	}
	b.objectSteps = append(b.objectSteps, &objectStep{
		id: b.schedule.add(step, provider.ID), kind: Delete, change: change,
		dependencies: func() []addr.ConfigResource { return record.Dependencies }, formerDependencies: b.formerDependencies(change, record), last: last,
	})
}

// storedAddress is where the object of a change was before any move.
func (b *builder) storedAddress(change *plan.Change) addr.Instance {
	return cmp.Or(b.movedFrom[change.Addr.Instance], change.Previous)
}

// formerDependencies keeps an object ahead of what it was made with. A destroy first plans as usual,
// and that gives an unchanged object the dependencies of today's configuration.
func (b *builder) formerDependencies(change *plan.Change, record *state.Object) []addr.ConfigResource {
	stored := b.plan.Stored.Objects[addr.Object{Instance: b.storedAddress(change), Deposed: change.Addr.Deposed}]
	if b.plan.Mode != plan.Destroy || stored == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(stored.Dependencies), func(dependency addr.ConfigResource) bool {
		return b.program.Resources[dependency] != nil || slices.Contains(record.Dependencies, dependency)
	})
}

// orderChecksLast makes the data sources of check blocks see the world as the apply leaves it.
func (b *builder) orderChecksLast() {
	if len(b.checkReads) == 0 {
		return
	}
	everything := b.schedule.add(Step{Kind: Join})
	for _, s := range b.objectSteps {
		b.schedule.Graph.Need(everything, s.id)
	}
	for _, read := range b.checkReads {
		b.schedule.Graph.Need(read, everything)
	}
}

// addDataDrops takes each data source out of the state once all that depends on it is deleted.
func (b *builder) addDataDrops() {
	drops := map[addr.ConfigResource]int{}
	for _, at := range b.analysis.Selection.DataToDrop(b.plan.Prior) {
		if _, ok := drops[at.Config()]; !ok {
			drops[at.Config()] = b.schedule.add(Step{Kind: DropData})
		}
		drop := &b.schedule.Steps[drops[at.Config()]]
		drop.Objects = append(drop.Objects, at)
	}
	for _, s := range b.objectSteps {
		for _, dependency := range s.dependencies() {
			if drop, ok := drops[dependency]; ok {
				b.schedule.Graph.Need(drop, s.id)
			}
		}
	}
}
