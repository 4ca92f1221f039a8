package diff

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/model/plan"
)

// form is the way in which a node is drawn.
type form uint8

const (
	leafForm      form = iota
	unknownForm        // inner is what was there, if anything
	sensitiveForm      // inner is what is hidden
	writeOnlyForm
	retypedForm // the two parts are what goes and what comes
	objectForm
	mapForm
	listForm
	setForm
	blockForm
)

// node is what happens at one place in an object: NoOp, Create, Update or Delete.
type node struct {
	form   form
	action plan.Action
	forces bool
	// nested is set where the schema, not a type, gives the shape.
	nested bool
	// before and after are set in the leaf and the sensitive form.
	before, after *value
	inner         *node
	parts         []part
	blocks        []part
	// takesBlocks is set in a block that could hold others, even if it holds none.
	takesBlocks bool
	// remark says what changes, where drawing the node would not show it.
	remark string
}

// part is a member, an element or a nested block of a node.
type part struct {
	key string
	// label follows the key of a block in a map of blocks.
	label string
	// bulky is set on an element of a long list that is too large to be drawn only to say where a change is.
	bulky bool
	// identifies is set on an unchanged member that is drawn to say which element of a set this is.
	identifies bool
	*node
}

func (p pair) open(f form) *node {
	return &node{form: f, action: p.wholeAction(), forces: p.forcing.Here()}
}

func (n *node) add(key string, child *node) {
	n.parts = append(n.parts, part{key: key, node: child})
	n.includeAction(child.action)
}

// includeAction makes n an update if a part does something else than n as a whole.
func (n *node) includeAction(action plan.Action) {
	if action != plan.NoOp && action != n.action {
		n.action = plan.Update
	}
}

type comparison func(pair) *node

// compareUnlessHidden deals with sensitive and unknown values, and leaves all others to compare.
func compareUnlessHidden(p pair, compare comparison) *node {
	switch {
	case !p.unveiled && (p.before.isSensitive() || p.after.isSensitive()):
		return compareSensitive(p, compare)
	case p.after.is(unknown):
		return compareUnknown(p, compare)
	case !p.unveiled && (p.before.isEcho() || p.after.isEcho()):
		return compareSensitive(p, compare)
	default:
		return compare(p)
	}
}

func compareSensitive(p pair, compare comparison) *node {
	n := &node{form: sensitiveForm, forces: p.forcing.Here(), before: p.before, after: p.after}
	p.unveiled = true
	if p.before == absentSecret {
		p.before = nil
	}
	if p.after == absentSecret {
		p.after = nil
	}
	n.inner = compareUnlessHidden(p, compare)
	n.action = n.inner.action
	if n.action == plan.NoOp && p.before != nil && n.before.isSensitive() != n.after.isSensitive() {
		n.action = plan.Update
	}
	return n
}

func compareUnknown(p pair, compare comparison) *node {
	n := &node{form: unknownForm, action: plan.Update, forces: p.forcing.Here()}
	if p.before == nil {
		n.action = plan.Create
	} else {
		p.after = nil
		n.inner = compareUnlessHidden(p, compare)
	}
	return n
}

func leaf(p pair) *node {
	return &node{form: leafForm, action: p.leafAction(), forces: p.forcing.Here(), before: p.before, after: p.after}
}

func typed(ty cty.Type) comparison {
	return func(p pair) *node { return compareUnlessHidden(p, func(p pair) *node { return compareTyped(p, ty) }) }
}

func compareTyped(p pair, ty cty.Type) *node {
	switch {
	case ty == cty.DynamicPseudoType:
		return compareShapes(p)
	case ty.IsObjectType():
		n := p.open(objectForm)
		for _, name := range slices.Sorted(maps.Keys(ty.AttributeTypes())) {
			if member := p.field(name).nullAsAbsent(); !member.isBlank() {
				n.add(name, typed(ty.AttributeType(name))(member))
			}
		}
		return n
	case ty.IsMapType():
		return compareKeyed(p, mapForm, typed(ty.ElementType()))
	case ty.IsListType():
		return compareItems(p, listForm, p.listItems(), typed(ty.ElementType()))
	case ty.IsSetType():
		return compareItems(p, setForm, p.setItems(), typed(ty.ElementType()))
	case ty.IsTupleType():
		n := p.open(listForm)
		for i, element := range ty.TupleElementTypes() {
			n.add("", typed(element)(p.position(i)))
		}
		return n
	default:
		return leaf(p)
	}
}

// untyped compares values whose type the schema leaves open.
func untyped(p pair) *node { return compareUnlessHidden(p, compareShapes) }

func compareShapes(p pair) *node {
	p.forcing = nil // OpenTofu does not say that such a value forces a replacement, and tools compare its lines.
	switch {
	case p.before != nil && p.after != nil && p.before.kind != p.after.kind:
		goes, comes := p, p
		goes.after, comes.before = nil, nil
		return &node{form: retypedForm, action: plan.Update, parts: []part{{node: compareShapes(goes)}, {node: compareShapes(comes)}}}
	case p.before.is(object) || p.after.is(object):
		return compareKeyed(p, objectForm, untyped)
	case p.before.is(array) || p.after.is(array):
		return compareItems(p, listForm, p.listItems(), untyped)
	default:
		return leaf(p)
	}
}

func compareKeyed(p pair, f form, element comparison) *node {
	n := p.open(f)
	for _, key := range p.keys() {
		if member := p.field(key); member.before != nil || member.after != nil {
			n.add(key, element(member))
		}
	}
	n.remarkOnLookalikes()
	return n
}

func compareItems(p pair, f form, items []pair, element comparison) *node {
	n := p.open(f)
	long := p.isLong()
	for i, item := range items {
		n.add("", element(item))
		n.parts[i].bulky = long && item.before.height() > longContext
		if f == setForm {
			n.parts[i].identify(item)
		}
	}
	n.remarkOnLookalikes()
	return n
}
