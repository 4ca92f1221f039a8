// Package twins finds the objects that a plan would destroy only to create them again at another address,
// and works out the moved blocks that keep them. It calls no provider, and its cost is linear in the changes.
//
//	value.go   what it means for a planned object to equal an existing one
//	match.go   pairs equal objects, and chooses among several
//	follow.go  fills in the references of planned objects to other twins
//	blocks.go  turns the pairs into moved blocks
//	state_moves.go  orders state mv commands for the pairs that no block can keep
package twins

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/fastcty"
	"loam/internal/engine/planeval"
	"loam/internal/lang/eval"
	"loam/internal/model/plan"
	"loam/internal/model/schema"
	"loam/internal/model/state"
)

// Pair is a change that destroys an object, and one that creates its equal.
type Pair struct {
	Destroyed, Created *plan.Change
	// ByAddress is set if other objects are equal too, so that only the likeness of the addresses made this pair.
	ByAddress bool
}

// Group is equal objects that could be paired in more than one way.
type Group struct{ Destroyed, Created []*plan.Change }

// Result lists the twins in the order of their new addresses.
type Result struct {
	Pairs     []Pair
	Ambiguous []Group
}

// Find pairs what one list of changes destroys with what another creates. They may be one list, or come from different plans.
// The schemas are those of the second. Without the configuration, Find cannot follow references: an object has no twin
// if an argument is unknown, except that one which the provider may compute is taken to be unset.
func Find(destroying, creating []*plan.Change, schemas schema.Set) Result {
	m := newMatcher(destroying, schemas)
	var created []*candidate
	for _, c := range creating {
		if shape := schemas.Resource(c.Provider.Provider, c.Addr.Resource); shape != nil && creates(c) && m.has(c) && argumentsAreKnown(shape.Block, c.After.Value) {
			created = append(created, &candidate{change: c, patterns: []*value{valueOf(shape.Block, c.After.Value)}})
		}
	}
	m.pair(created)
	return m.result()
}

// argumentsAreKnown reports whether a planned object is known in each of its own attributes that only a configuration can set.
func argumentsAreKnown(shape *schema.Block, planned cty.Value) bool {
	for name, attribute := range shape.Attributes {
		if !attribute.Computed && attribute.Nested == nil && !fastcty.IsWhollyKnown(planned.GetAttr(name)) {
			return false
		}
	}
	return true
}

// InPlan finds the twins within a plan, following references, and the moved blocks for them.
// Of the options it uses the workspace, the folders and the environment.
func InPlan(p *plan.Plan, program *eval.Program, options eval.Options) plan.Twins {
	if p.Mode != plan.Normal || p.Prior == nil || !mayHaveTwins(p, program) {
		return plan.Twins{}
	}
	found := Follow(planeval.NewIndex(p, program, options), healthy(p.Changes, p.Prior))
	blocks, movable := movedBlocks(p, program.Root.Tree, found.Pairs)
	var out plan.Twins
	for _, pair := range found.Pairs {
		move := plan.Move{From: source(pair.Destroyed).String(), To: pair.Created.Addr.String()}
		out.Pairs = append(out.Pairs, plan.Twin{Move: move, ByAddress: pair.ByAddress, Movable: movable[pair.Created]})
	}
	out.StateMoves = stateMoves(p, slices.DeleteFunc(slices.Clone(found.Pairs), func(pair Pair) bool { return movable[pair.Created] }))
	for _, group := range found.Ambiguous {
		var equal plan.EqualObjects
		for _, c := range group.Destroyed {
			equal.Destroyed = append(equal.Destroyed, source(c).String())
		}
		for _, c := range group.Created {
			equal.Created = append(equal.Created, c.Addr.String())
		}
		out.Ambiguous = append(out.Ambiguous, equal)
	}
	for _, block := range blocks {
		out.Moves = append(out.Moves, plan.Move{From: block.from.String(), To: block.to.String()})
	}
	return out
}

// mayHaveTwins spares most plans a second evaluation: a chain of twins begins with one that refers to no other.
func mayHaveTwins(p *plan.Plan, program *eval.Program) bool {
	if !slices.ContainsFunc(p.Changes, destroys) {
		return false
	}
	ignoresChanges := func(c *plan.Change) bool {
		block := program.Resources[c.Addr.Config()]
		return c.Action == plan.Create && block != nil && block.Config != nil && len(block.Config.IgnoreChanges) > 0
	}
	found := Find(p.Changes, p.Changes, p.Schemas)
	return len(found.Pairs)+len(found.Ambiguous) > 0 || slices.ContainsFunc(p.Changes, ignoresChanges)
}

// healthy leaves out the changes of tainted objects, which would be replaced at any address.
func healthy(changes []*plan.Change, prior *state.State) []*plan.Change {
	return slices.DeleteFunc(slices.Clone(changes), func(c *plan.Change) bool {
		stored := prior.Objects[c.Addr]
		return stored != nil && stored.Tainted
	})
}

func destroys(c *plan.Change) bool {
	return isOrdinary(c) && (c.Action == plan.Delete || isForced(c)) && !c.Before.IsNull()
}

func creates(c *plan.Change) bool { return isOrdinary(c) && (c.Action == plan.Create || isForced(c)) }

func isOrdinary(c *plan.Change) bool {
	return c.Addr.Mode == addr.Managed && c.Addr.Deposed == "" && c.Import == nil
}

// isForced reports whether an object is replaced because of its arguments, and not because someone wants a new one.
func isForced(c *plan.Change) bool { return c.Action.Deletes() && c.Reason == plan.ReplaceCannotUpdate }
