package diff

import (
	"maps"
	"slices"
	"strconv"

	"loam/internal/model/plan"
	"loam/internal/model/schema"
)

// block compares the bodies of a resource or of a nested block.
func block(s *schema.Block) comparison {
	return func(p pair) *node {
		return compareUnlessHidden(p, func(p pair) *node {
			n := p.open(blockForm)
			n.addAttributes(p, s, pair.emptyAsAbsent)
			for _, name := range slices.Sorted(maps.Keys(s.Blocks)) {
				n.addBlocks(name, p.field(name).nullAsAbsent(), s.Blocks[name])
			}
			return n
		})
	}
}

func (n *node) addAttributes(p pair, s *schema.Block, normalize func(pair) pair) {
	var writeOnly []*node
	for _, name := range slices.Sorted(maps.Keys(s.Attributes)) {
		switch attribute, member := s.Attributes[name], normalize(p.field(name)); {
		case attribute.WriteOnly && member.forcing.Here():
			n.add(name, &node{form: writeOnlyForm, action: plan.Update, forces: true})
		case attribute.WriteOnly:
			writeOnly = append(writeOnly, &node{form: writeOnlyForm, action: plan.NoOp})
			n.add(name, writeOnly[len(writeOnly)-1])
		case member.isBlank():
		case attribute.Nested == nil:
			n.add(name, typed(attribute.Type)(member))
		default:
			n.add(name, compareNested(member, attribute.Nested))
		}
	}
	for _, attribute := range writeOnly { // Nobody knows whether it changes, so it goes with the rest.
		attribute.action = n.action
	}
}

func compareNested(p pair, s *schema.Nested) *node {
	if s.Nesting == schema.NestSingle || s.Nesting == schema.NestGroup {
		return nestedObject(s.Block)(p)
	}
	return compareUnlessHidden(p, func(p pair) *node {
		var n *node
		switch s.Nesting {
		case schema.NestMap:
			n = compareKeyed(p, mapForm, nestedObject(s.Block))
		case schema.NestSet:
			n = compareItems(p, setForm, p.setItems(), nestedObject(s.Block))
		default:
			n = compareItems(p, listForm, p.positionalItems(), nestedObject(s.Block))
		}
		n.nested = true
		return n
	})
}

func nestedObject(s *schema.Block) comparison {
	return func(p pair) *node {
		wholeUnknown := p.after.is(unknown)
		return compareUnlessHidden(p, func(p pair) *node {
			n := p.open(objectForm)
			n.nested = true
			if wholeUnknown { // Each attribute is then shown to become unknown.
				p.after = &value{kind: object, fields: map[string]*value{}}
				for name := range s.Attributes {
					p.after.fields[name] = &value{kind: unknown}
				}
			}
			n.addAttributes(p, s, pair.nullAsAbsent)
			return n
		})
	}
}

// addBlocks adds all the blocks of one kind. What is said of them together is said of each.
func (n *node) addBlocks(name string, p pair, s *schema.Nested) {
	if p.isBlank() {
		return
	}
	n.takesBlocks = true
	each := func(label string, member pair) {
		member.before, member.after = member.before.within(p.before), member.after.within(p.after)
		child := block(s.Block)(member)
		child.forces = child.forces || p.forcing.Here()
		if s.Nesting == schema.NestSet {
			child.identify(member)
		}
		n.addBlock(name, label, child)
	}
	switch s.Nesting {
	case schema.NestSingle, schema.NestGroup:
		n.addBlock(name, "", block(s.Block)(p))
		return
	case schema.NestMap:
		for _, key := range p.keys() {
			each(" "+strconv.Quote(key), p.field(key))
		}
	case schema.NestSet:
		for _, item := range p.setItems() {
			each("", item)
		}
	default:
		for _, item := range p.positionalItems() {
			each("", item)
		}
	}
	if p.after.is(unknown) {
		n.addBlock(name, "", &node{form: unknownForm, action: plan.Create, forces: p.forcing.Here()})
	}
}

func (n *node) addBlock(name, label string, child *node) {
	n.blocks = append(n.blocks, part{key: name, label: label, node: child})
	n.includeAction(child.action)
}
