package diff

import (
	"cmp"
	"slices"

	"loam/internal/model/plan"
)

// setItems pairs the equal elements of sets. In a long set it also pairs an element that goes with the most alike that comes.
func (p pair) setItems() []pair {
	before, after := p.before.elements(), p.after.elements()
	matches := byIdentity(digests(before), digests(after))
	if !p.isLong() {
		return p.items(matches)
	}
	var gone, come []int
	for _, m := range matches {
		if m.after == none {
			gone = append(gone, m.before)
		} else if m.before == none {
			come = append(come, m.after)
		}
	}
	l := &likeness{before: before, after: after, traits: map[*value][]uint64{nil: nil}}
	partners, taken := map[int]int{}, map[int]bool{}
	for _, m := range l.bestFirst(gone, come) {
		if _, paired := partners[m.before]; !paired && !taken[m.after] {
			partners[m.before], taken[m.after] = m.after, true
		}
	}
	matches = slices.DeleteFunc(matches, func(m match) bool { return m.before == none && taken[m.after] })
	for i, m := range matches {
		if partner, ok := partners[m.before]; ok {
			matches[i].after = partner
		}
	}
	return p.items(matches)
}

// bestFirst lists the pairs of which one element could be an edit of the other, the most alike first.
func (l *likeness) bestFirst(gone, come []int) []match {
	scores := map[match]float64{}
	var pairs []match
	for _, m := range l.candidates(gone, come) {
		if _, tried := scores[m]; tried {
			continue
		}
		if scores[m] = l.score(l.before[m.before], l.after[m.after]); scores[m] > 0 {
			pairs = append(pairs, m)
		}
	}
	slices.SortFunc(pairs, func(a, b match) int {
		return cmp.Or(cmp.Compare(scores[b], scores[a]), a.before-b.before, a.after-b.after)
	})
	return pairs
}

// candidates lists all pairs or, if those are too many, the ones with a trait that no other has.
func (l *likeness) candidates(gone, come []int) (pairs []match) {
	if len(gone)*len(come) > likenessTable {
		return l.sharingRareTraits(gone, come)
	}
	for _, i := range gone {
		for _, j := range come {
			pairs = append(pairs, match{i, j})
		}
	}
	return pairs
}

// identify has an edited element of a set drawn with its short unchanged members. It has no position to say which one it is.
func (n *node) identify(item pair) {
	if n.action != plan.Update || item.before == nil || item.after == nil {
		return
	}
	for i, member := range n.parts {
		n.parts[i].identifies = member.action == plan.NoOp && item.before.field(member.key).height() <= longContext
	}
}
