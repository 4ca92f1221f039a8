package twins

import (
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/fastcty"
	"loam/internal/engine/planeval"
	"loam/internal/lang/eval"
	"loam/internal/model/attrpath"
	"loam/internal/model/plan"
	"loam/internal/model/schema"
)

// follower evaluates the configuration as if the twins found so far had been moved. A reference to one, which
// the plan leaves unknown, then has the value that it had. So has one to an object that changes only because of them.
type follower struct {
	index      *planeval.Index
	evaluation *planeval.Evaluation
	managed    *matcher
	// reads holds the stored results of data sources.
	reads *matcher
	// kept holds the values that objects would keep.
	kept map[*plan.Change]plan.Value
}

// Follow is Find for what one plan creates, with its references followed. The changes that destroy may be those of other plans.
func Follow(index *planeval.Index, destroying []*plan.Change) Result {
	f := &follower{index: index, managed: newMatcher(destroying, index.Plan.Schemas), reads: storedReads(index.Plan), kept: map[*plan.Change]plan.Value{}}
	f.evaluation = index.Evaluate(func(o *planeval.Object) cty.Value {
		if kept, ok := f.kept[o.Change]; ok {
			return kept.Marked()
		}
		return o.Planned()
	}, index.Inputs())
	for _, objects := range inBatches(index) {
		f.settle(objects)
	}
	return f.managed.result()
}

func storedReads(p *plan.Plan) *matcher {
	m := newMatcher(nil, p.Schemas)
	for _, at := range p.Stored.Addresses() {
		stored := p.Stored.Objects[at]
		if shape := p.Schemas.Resource(stored.Provider.Provider, at.Resource); at.Mode == addr.Data && shape != nil {
			if v := attrpath.Unmarked(stored.Value(shape)); fastcty.IsWhollyKnown(v) && !v.IsNull() {
				m.add(&plan.Change{Addr: at, Provider: stored.Provider, Before: plan.Value{Value: v}})
			}
		}
	}
	return m
}

// inBatches lists the objects that change, so that each refers only to those of earlier batches.
func inBatches(index *planeval.Index) (batches [][]*planeval.Object) {
	program := index.Program
	depths := make([]int, len(program.Nodes)) // the number of batches up to and with each node
	for _, node := range program.Order {
		id := node.Declaration().ID
		for _, needed := range program.Graph.Needs(id) {
			depths[id] = max(depths[id], depths[needed])
		}
		r, ok := node.(*eval.Resource)
		if !ok || r.Body == nil {
			continue
		}
		if depths[id] == len(batches) {
			batches = append(batches, nil)
		}
		for _, o := range index.ByBlock[r.Addr] {
			if o.Action() != plan.NoOp && !o.Change.After.IsNull() {
				batches[depths[id]] = append(batches[depths[id]], o)
			}
		}
		depths[id]++
	}
	return batches
}

// settle finds out which of a batch of objects would keep a value.
func (f *follower) settle(objects []*planeval.Object) {
	var created, reads []*candidate
	for _, o := range objects {
		switch c := o.Change; {
		case creates(c) && f.managed.has(c):
			created = append(created, f.candidates(o)...)
		case c.Action == plan.Read && f.reads.has(c):
			reads = append(reads, f.candidates(o)...)
		case c.Action == plan.Update:
			for _, updated := range f.candidates(o) {
				if own := (&candidate{existing: valueOf(o.Block.Schema.Block, c.Before.Value)}); own.fits(updated) {
					f.kept[c] = c.Before
				}
			}
		}
	}
	f.managed.pair(created)
	for _, c := range created {
		if c.twin != nil {
			f.kept[c.change] = c.twin.change.Before
		}
	}
	for _, g := range f.reads.group(reads) { // Equal questions have equal answers, so any will do.
		for _, c := range g.created {
			f.kept[c.change] = g.destroyed[0].change.Before
		}
	}
}

// candidates describes what an object is to be. It gives nothing if an argument stays unknown, as one does that refers to a truly new object.
func (f *follower) candidates(o *planeval.Object) []*candidate {
	shape := o.Block.Schema.Block
	configured := attrpath.Unmarked(f.evaluation.Configuration(o))
	if !configured.IsKnown() || configured.IsNull() {
		return nil
	}
	configured = shape.WithoutWriteOnly(configured)
	planned, references := o.Change.After.AsValueMap(), shape.Pending(configured).AsValueMap()
	arguments := configured.AsValueMap()
	for _, ignored := range o.Block.Config.IgnoreChanges {
		if path := addr.PathOf(ignored); len(path) == 1 {
			name, _ := attrpath.Name(path[0])
			planned[name], references[name] = cty.DynamicVal, cty.DynamicVal
			delete(arguments, name)
		}
	}
	for name, argument := range arguments {
		switch {
		case !fastcty.IsWhollyKnown(argument):
			return nil
		case fastcty.IsWhollyKnown(planned[name]): // It has the provider's defaults too, so the configuration adds nothing.
			references[name] = cty.DynamicVal
		case shape.HasLegacyID():
			references[name] = withRoomForDefaults(references[name], shape.Blocks[name])
		}
	}
	return []*candidate{{change: o.Change, patterns: []*value{valueOf(shape, cty.ObjectVal(planned)), valueOf(shape, cty.ObjectVal(references))}}}
}

// withRoomForDefaults makes unknown what some blocks leave unset, since the legacy SDK fills in defaults and whole blocks.
func withRoomForDefaults(blocks cty.Value, shape *schema.Nested) cty.Value {
	if shape == nil {
		return blocks
	}
	open, _ := cty.Transform(blocks, func(_ cty.Path, v cty.Value) (cty.Value, error) {
		ty := v.Type()
		if v.IsNull() || v.IsKnown() && ty.IsCollectionType() && ty.ElementType().IsObjectType() && v.LengthInt() == 0 {
			return cty.UnknownVal(ty), nil
		}
		return v, nil
	})
	return open
}
