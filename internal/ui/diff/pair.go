package diff

import (
	"maps"
	"slices"
	"strconv"

	"loam/internal/base/pathtree"
	"loam/internal/model/plan"
	"loam/internal/secret"
)

// pair is the two sides of one place in an object.
type pair struct {
	before, after *value
	// forcing holds the paths below here that force a replacement.
	forcing *pathtree.Tree
	// relevant holds the paths below here whose changes are shown. Nil means all.
	relevant *pathtree.Tree
	// unveiled is set inside a sensitive value, where marks say nothing new.
	unveiled bool
	// full is set to compare long values as short ones are.
	full bool
}

// pair begins a comparison. It hides the copied secrets in both sides, which it changes.
func (o Options) pair(before, after *value, copied *secret.Copied) pair {
	if !o.ShowSensitive {
		secrets := copied.Parts()
		before.hide(secrets)
		if after != before {
			after.hide(secrets)
		}
	}
	return pair{before: before, after: after, full: o.Full}
}

// isLong reports whether the sides are too long for OpenTofu's lines to show what changes.
func (p pair) isLong() bool { return !p.full && max(p.before.height(), p.after.height()) > longValue }

// field steps to a member.
func (p pair) field(name string) pair {
	return p.narrow(name, pair{before: p.before.field(name), after: p.after.field(name), forcing: p.forcing.Child(name), unveiled: p.unveiled, full: p.full})
}

// position steps to the elements at one index.
func (p pair) position(i int) pair { return p.narrow(strconv.Itoa(i), p.item(match{i, i})) }

// narrow makes a child that is not relevant appear unchanged.
func (p pair) narrow(name string, child pair) pair {
	if p.relevant != nil && !p.relevant.Here() {
		child.relevant = p.relevant.Child(name)
		if child.relevant == nil {
			child.after = child.before
		}
	}
	return child
}

// item steps to two elements. They may have shifted, so all of them is relevant.
func (p pair) item(m match) pair {
	index := m.before
	if index == none {
		index = m.after
	}
	return pair{before: p.before.item(m.before), after: p.after.item(m.after), forcing: p.forcing.Index(index), unveiled: p.unveiled, full: p.full}
}

func (p pair) items(matches []match) []pair {
	items := make([]pair, len(matches))
	for i, m := range matches {
		items[i] = p.item(m)
	}
	return items
}

// listItems pairs the elements of lists by what they have in common.
func (p pair) listItems() []pair {
	before, after := p.before.elements(), p.after.elements()
	if p.isLong() {
		return p.items(byLikeness(before, after))
	}
	return p.items(bySequence(digests(before), digests(after), func(i, j int) bool {
		return before[i].is(object) && after[j].is(object) || before[i].sharesLine(after[j])
	}))
}

// positionalItems pairs the elements that have the same index. A long list that has shifted is paired by likeness, unless a path names one of its indexes.
func (p pair) positionalItems() []pair {
	if (p.forcing == nil || p.forcing.Here()) && (p.relevant == nil || p.relevant.Here()) && p.isLong() {
		if matches, ok := ifShifted(p.before.elements(), p.after.elements()); ok {
			return p.items(matches)
		}
	}
	var items []pair
	for i := range max(len(p.before.elements()), len(p.after.elements())) {
		if item := p.position(i); item.before != nil || item.after != nil {
			items = append(items, item)
		}
	}
	return items
}

// keys lists the members of both sides, in order.
func (p pair) keys() []string {
	var keys []string
	for _, side := range []*value{p.before, p.after} {
		if side != nil {
			keys = slices.AppendSeq(keys, maps.Keys(side.fields))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// nullAsAbsent is for attributes that a type declares, where null only means not set.
func (p pair) nullAsAbsent() pair {
	if !p.before.exists() {
		p.before = absent(p.before)
	}
	if !p.after.exists() {
		p.after = absent(p.after)
	}
	return p
}

// emptyAsAbsent is for the attributes of blocks, where the legacy SDK stores "" for not set.
func (p pair) emptyAsAbsent() pair {
	if p.before.is(text) && p.before.text == "" {
		p.before = absent(p.before)
	}
	if p.after.is(text) && p.after.text == "" {
		p.after = absent(p.after)
	}
	return p.nullAsAbsent()
}

// absent stands for v where it counts as not there, and keeps its mark.
func absent(v *value) *value {
	if v.isSensitive() {
		return absentSecret
	}
	return nil
}

var absentSecret = &value{sensitive: true}

// isBlank reports whether neither side has anything to show.
func (p pair) isBlank() bool { return !p.before.exists() && !p.after.exists() }

// leafAction is what happens to a value that has no parts.
func (p pair) leafAction() plan.Action {
	switch {
	case p.before == nil && p.after == nil:
		return plan.NoOp
	case p.before == nil:
		return plan.Create
	case p.after == nil:
		return plan.Delete
	case p.before.kind == p.after.kind && p.before.text == p.after.text:
		return plan.NoOp
	default:
		return plan.Update
	}
}

// wholeAction is what happens to a value with parts, before its parts are looked at.
func (p pair) wholeAction() plan.Action {
	switch {
	case p.before.exists() == p.after.exists():
		return plan.NoOp
	case p.after.exists():
		return plan.Create
	default:
		return plan.Delete
	}
}
