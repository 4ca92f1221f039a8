package diff

import (
	"hash/maphash"
	"slices"
	"strings"

	"loam/internal/base/base64text"
)

// likenessTable is the most pairs of elements whose likeness is measured together. It keeps the cost linear.
const likenessTable = 64 * 64

// byLikeness pairs the equal elements of two lists, and between those the ones that have the most in common.
func byLikeness(before, after []*value) []match {
	return measure(before, after).matches
}

// ifShifted is byLikeness, but fails unless pairing by index would give a long diff, and one much longer.
func ifShifted(before, after []*value) ([]match, bool) {
	l := measure(before, after)
	cost := func(a, b *value) int { return len(l.traitsOf(a)) + len(l.traitsOf(b)) - 2*l.shared(a, b) }
	olds, news := &value{items: before}, &value{items: after}
	byIndex, alike := 0, 0
	for i := range max(len(before), len(after)) {
		byIndex += cost(olds.item(i), news.item(i))
	}
	for _, m := range l.matches {
		alike += cost(olds.item(m.before), news.item(m.after))
	}
	return l.matches, byIndex > longValue && byIndex > 2*alike
}

func measure(before, after []*value) *likeness {
	l := &likeness{before: before, after: after, traits: map[*value][]uint64{nil: nil}}
	equal := slices.DeleteFunc(byEquality(digests(before), digests(after)), func(m match) bool { return m.before == none || m.after == none })
	l.around(stretch{end: match{len(before), len(after)}}, equal, l.edited)
	return l
}

// likeness collects the matches of two lists in order.
type likeness struct {
	before, after []*value
	traits        map[*value][]uint64
	matches       []match
}

// stretch is a range of elements on each side.
type stretch struct{ start, end match }

func (s stretch) size() (before, after int) {
	return s.end.before - s.start.before, s.end.after - s.start.after
}

// around adds some pairs, and has rest deal with the stretches between them.
func (l *likeness) around(s stretch, pairs []match, rest func(stretch)) {
	for _, m := range pairs {
		rest(stretch{s.start, m})
		l.matches, s.start = append(l.matches, m), match{m.before + 1, m.after + 1}
	}
	rest(s)
}

// edited deals with a stretch that has no equal elements.
func (l *likeness) edited(s stretch) {
	if n, m := s.size(); n*m > likenessTable {
		l.around(s, l.byRareTraits(s), l.measured)
	} else {
		l.measured(s)
	}
}

func (l *likeness) measured(s stretch) {
	if n, m := s.size(); n*m > 0 && n*m <= likenessTable {
		l.around(s, l.mostAlike(s), l.leftOver)
	} else {
		l.leftOver(s)
	}
}

// leftOver takes elements for edits of each other only if as many come as go.
func (l *likeness) leftOver(s stretch) {
	n, m := s.size()
	edits := n == m
	for k := 0; edits && k < n; k++ {
		a, b := l.before[s.start.before+k], l.after[s.start.after+k]
		edits = a.is(object) && b.is(object) || l.score(a, b) > 0
	}
	for k := range n {
		gone := match{s.start.before + k, none}
		if edits {
			gone.after = s.start.after + k
		}
		l.matches = append(l.matches, gone)
	}
	for k := 0; !edits && k < m; k++ {
		l.matches = append(l.matches, match{none, s.start.after + k})
	}
}

// mostAlike finds the pairs, in order, that have the highest sum of scores.
func (l *likeness) mostAlike(s stretch) (pairs []match) {
	n, m := s.size()
	width := m + 1
	best := make([]float64, (n+1)*width) // for the elements from i and from j on
	for i := n - 1; i >= 0; i-- {
		for j := m - 1; j >= 0; j-- {
			cell := i*width + j
			best[cell] = max(best[cell+1], best[cell+width], best[cell+width+1]+l.score(l.before[s.start.before+i], l.after[s.start.after+j]))
		}
	}
	for i, j := 0, 0; i < n && j < m; {
		switch cell := i*width + j; best[cell] {
		case best[cell+width]:
			i++
		case best[cell+1]:
			j++
		default:
			pairs = append(pairs, match{s.start.before + i, s.start.after + j})
			i, j = i+1, j+1
		}
	}
	return pairs
}

// byRareTraits pairs, in order, elements that have a trait which no other has.
func (l *likeness) byRareTraits(s stretch) []match {
	between := func(start, end int) (indexes []int) {
		for i := start; i < end; i++ {
			indexes = append(indexes, i)
		}
		return indexes
	}
	var pairs []match
	tried := map[match]bool{}
	for _, m := range l.sharingRareTraits(between(s.start.before, s.end.before), between(s.start.after, s.end.after)) {
		if !tried[m] && (len(pairs) == 0 || pairs[len(pairs)-1].before != m.before) && l.score(l.before[m.before], l.after[m.after]) > 0 {
			pairs = append(pairs, m)
		}
		tried[m] = true
	}
	return inOrder(pairs)
}

// sharingRareTraits has a pair for each trait, such as a name, that only one of the given elements has on each side.
func (l *likeness) sharingRareTraits(gone, come []int) (pairs []match) {
	list := func(elements []*value, indexes []int) (traits []uint64, owners []int) {
		for _, i := range indexes {
			for _, trait := range l.traitsOf(elements[i]) {
				traits, owners = append(traits, trait), append(owners, i)
			}
		}
		return traits, owners
	}
	oldTraits, oldOwners := list(l.before, gone)
	newTraits, newOwners := list(l.after, come)
	for _, shared := range uniquePairs(oldTraits, newTraits) {
		pairs = append(pairs, match{oldOwners[shared.before], newOwners[shared.after]})
	}
	return pairs
}

// score is the share of their traits that two elements have in common, or zero if that is too small for one to be an edit of the other.
func (l *likeness) score(a, b *value) float64 {
	const least = 0.4
	total := max(len(l.traitsOf(a))+len(l.traitsOf(b)), 1)
	if share := float64(2*l.shared(a, b)) / float64(total); share >= least && a.kind == b.kind {
		return share
	}
	return 0
}

// shared counts the traits that two elements have in common.
func (l *likeness) shared(a, b *value) (n int) {
	for x, y := l.traitsOf(a), l.traitsOf(b); len(x) > 0 && len(y) > 0; {
		switch {
		case x[0] < y[0]:
			x = x[1:]
		case x[0] > y[0]:
			y = y[1:]
		default:
			x, y, n = x[1:], y[1:], n+1
		}
	}
	return n
}

// traitsOf lists, sorted, a hash for each scalar, line or word within v, with the names that lead to it.
func (l *likeness) traitsOf(v *value) []uint64 {
	if _, known := l.traits[v]; !known {
		traits := appendTraits(nil, v, 0, true)
		slices.Sort(traits)
		l.traits[v] = slices.Compact(traits)
	}
	return l.traits[v]
}

func appendTraits(traits []uint64, v *value, path uint64, unpack bool) []uint64 {
	type step struct {
		path uint64
		text string
	}
	var pieces []string
	held, isEncoded := base64text.Decode(v.text, unpack)
	switch document := v.document(); {
	case isEncoded:
		return appendTraits(traits, &value{kind: text, text: held.Decoded}, path, unpack && !held.Compressed)
	case document != nil:
		return appendTraits(traits, document, path, unpack)
	case v.isMultiline():
		pieces = strings.Split(v.text, "\n")
	case v.is(text) && len(v.text) > longString:
		pieces = words(v.text)
	case v.text != "":
		pieces = []string{v.text}
	}
	for _, piece := range pieces {
		traits = append(traits, maphash.Comparable(seed, step{path, piece}))
	}
	for _, item := range v.items {
		traits = appendTraits(traits, item, path, unpack)
	}
	for name, field := range v.fields {
		traits = appendTraits(traits, field, maphash.Comparable(seed, step{path, name}), unpack)
	}
	return traits
}
