package schedule

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
)

// The program's graph already puts each create or update after those that it
// refers to. Deletes are ordered here, by the dependencies in the state. Where X
// depends on Y:
//
//	                                     if the deleted object goes last
//	delete X, then delete Y              same
//	delete old Y, then create new Y      reversed
//	delete Y, then create or update X    reversed
//	delete X, then create or update Y    reversed

// stepGroup is some steps of one resource. Two joins stand for all of them, so that
// ordering N steps after M takes N+M edges. Each join is zero until it is needed.
type stepGroup struct {
	steps         []*objectStep
	before, after int
}

// resourceSteps is the steps of one resource, by their kind.
type resourceSteps struct{ writes, deletesFirst, deletesLast stepGroup }

func addToGroups[K comparable](all map[K]*resourceSteps, key K, s *objectStep) {
	if all[key] == nil {
		all[key] = &resourceSteps{}
	}
	group := &all[key].writes
	if s.kind == Delete && s.last {
		group = &all[key].deletesLast
	} else if s.kind == Delete {
		group = &all[key].deletesFirst
	}
	group.steps = append(group.steps, s)
}

// deleteOrder adds the edges around deletes.
type deleteOrder struct {
	schedule *Schedule
	// Instances of one module do not wait for each other, so a dependency within
	// a module is looked up in byModuleInstance, and any other in byBlock.
	byModuleInstance map[addr.AbsResource]*resourceSteps
	byBlock          map[addr.ConfigResource]*resourceSteps
	// movedFrom holds the undeclared addresses from which deleted objects have moved.
	movedFrom map[addr.ConfigResource]bool
	// optional holds, for each step, those of its needs that are dropped if they close a cycle.
	optional map[int][]int
}

// orderDeletes puts the deletes in order with each other and with the other steps.
func (b *builder) orderDeletes() hcl.Diagnostics {
	g, steps := &b.schedule.Graph, b.objectSteps
	if len(b.chains) == 0 && !slices.ContainsFunc(steps, func(s *objectStep) bool { return s.kind == Delete }) {
		return nil
	}
	o := &deleteOrder{
		schedule: b.schedule, byModuleInstance: map[addr.AbsResource]*resourceSteps{}, byBlock: map[addr.ConfigResource]*resourceSteps{},
		movedFrom: map[addr.ConfigResource]bool{}, optional: map[int][]int{},
	}
	writes := map[addr.Instance]*objectStep{}
	for _, s := range steps {
		at, from := s.change.Addr, b.storedAddress(s.change)
		addToGroups(o.byModuleInstance, at.AbsResource, s)
		addToGroups(o.byBlock, at.Config(), s)
		if s.kind != Delete {
			writes[at.Instance] = s
		} else if from.Config() != at.Config() && b.program.Resources[from.Config()] == nil {
			// The stored dependencies of others still name the address that it moved from.
			addToGroups(o.byModuleInstance, from.AbsResource, s)
			addToGroups(o.byBlock, from.Config(), s)
			o.movedFrom[from.Config()] = true
		}
	}
	for _, s := range steps {
		write := writes[s.change.Addr.Instance]
		switch {
		case s.kind != Delete || write == nil:
		case s.last:
			g.Need(s.id, write.id)
		default:
			g.Need(write.id, s.id)
		}
		o.orderByDependencies(s)
	}
	order, cycles := g.Sort()
	if len(cycles) > 0 {
		o.breakCycles()
		order, cycles = g.Sort()
	}
	if len(cycles) == 0 {
		orderCreatesAfterDeletes(b.schedule, order, steps)
	}
	if diags := b.checkInvocationCycles(cycles); diags.HasErrors() {
		return diags
	}
	return describeCycles(cycles, steps)
}

func (o *deleteOrder) orderByDependencies(x *objectStep) {
	own, dependencies := x.change.Addr.Config(), x.dependencies()
	for i, dependency := range slices.Concat(dependencies, x.formerDependencies) {
		y := o.byBlock[dependency]
		if y != nil && dependency.Module == own.Module {
			y = o.byModuleInstance[addr.AbsResource{Module: x.change.Addr.Module, Resource: dependency.Resource}]
		}
		// The dependencies of a deposed object, and those on a former address or block, are never refreshed, so they may form a cycle.
		stale := x.change.Addr.Deposed != "" || o.movedFrom[dependency] || i >= len(dependencies)
		switch {
		case y == nil || dependency == own:
		case x.kind != Delete:
			o.follow(x, &y.deletesFirst, stale)
			o.precede(x, &y.deletesLast, stale)
		default:
			o.precede(x, &y.deletesFirst, stale)
			o.precede(x, &y.deletesLast, stale)
			if !x.last {
				o.precede(x, &y.writes, stale)
			} else if x.change.Addr.Deposed == "" { // One that an earlier run deposed has been replaced already.
				o.follow(x, &y.writes, stale)
			}
		}
	}
}

// follow puts a step after all of a group.
func (o *deleteOrder) follow(s *objectStep, others *stepGroup, optional bool) {
	if len(others.steps) == 0 {
		return
	}
	if others.after == 0 {
		others.after = o.schedule.add(Step{Kind: Join})
		for _, other := range others.steps {
			o.schedule.Graph.Need(others.after, other.id)
		}
	}
	o.link(s.id, others.after, optional)
}

// precede puts a step before all of a group.
func (o *deleteOrder) precede(s *objectStep, others *stepGroup, optional bool) {
	if len(others.steps) == 0 {
		return
	}
	if others.before == 0 {
		others.before = o.schedule.add(Step{Kind: Join})
		for _, other := range others.steps {
			o.schedule.Graph.Need(other.id, others.before)
		}
	}
	// A delete may need a provider that is configured from a resource being changed.
	otherProvider := s.kind == Delete && s.change.Provider.ProviderConfig != others.steps[0].change.Provider.ProviderConfig
	o.link(others.before, s.id, optional || otherProvider)
}

func (o *deleteOrder) link(id, need int, optional bool) {
	o.schedule.Graph.Need(id, need)
	if optional {
		o.optional[id] = append(o.optional[id], need)
	}
}

// breakCycles drops all optional edges, and puts back those that close no cycle.
func (o *deleteOrder) breakCycles() {
	g := &o.schedule.Graph
	ids := slices.Sorted(maps.Keys(o.optional))
	for _, id := range ids {
		g.Drop(id, o.optional[id]...)
	}
	waiters := g.Reverse()
	for _, id := range ids {
		waiting := waiters.Closure([]int{id})
		for _, need := range o.optional[id] {
			if !waiting[need] {
				g.Need(id, need)
				waiters.Need(need, id)
			}
		}
	}
}

func describeCycles(cycles [][]int, steps []*objectStep) (diags hcl.Diagnostics) {
	for _, cycle := range cycles {
		var names []string
		for _, s := range steps {
			_, inCycle := slices.BinarySearch(cycle, s.id)
			if inCycle && s.kind == Delete {
				names = append(names, s.change.Addr.String()+" (destroy)")
			} else if inCycle {
				names = append(names, s.change.Addr.String())
			}
		}
		diags = append(diags, diag.Errorf(diag.Nowhere, "Cycle: "+strings.Join(names, ", "),
			"By the dependencies in the state and in the configuration, each of these changes must wait for another. "+
				"Make the change in smaller steps, or apply part of it with -target.")...)
	}
	return diags
}
