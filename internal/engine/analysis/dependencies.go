package analysis

import (
	"slices"
	"strings"
	"sync"

	"loam/internal/base/addr"
	"loam/internal/lang/eval"
)

// ranks is a sorted set of resources. A resource's rank is its position among all resources sorted by address.
type ranks []int32

// dependencies finds the resources that a node depends on, directly or not. The sets together can be
// quadratic in size, so each is found only when it is asked for, and nodes share one where they can.
type dependencies struct {
	program *eval.Program
	byRank  []*eval.Resource
	// own holds the rank of each node that counts as a dependency. An action passes its dependencies on, but is none itself.
	own map[int]int32

	mu     sync.Mutex
	before map[int]ranks
	// lists lets the resources that share a set share one list of addresses too. The key points at the set's first element.
	lists map[*int32][]addr.ConfigResource
	// upTo holds, by rank, what a resource depends on together with the resource itself.
	upTo map[int32]ranks
}

func newDependencies(program *eval.Program) *dependencies {
	d := &dependencies{
		program: program, own: map[int]int32{}, before: map[int]ranks{}, lists: map[*int32][]addr.ConfigResource{}, upTo: map[int32]ranks{},
	}
	names := make([]string, len(program.Nodes))
	for _, r := range program.Resources {
		if r.Addr.Mode != addr.Action {
			d.byRank = append(d.byRank, r)
			names[r.ID] = r.Addr.String()
		}
	}
	slices.SortFunc(d.byRank, func(a, b *eval.Resource) int { return strings.Compare(names[a.ID], names[b.ID]) })
	for rank, r := range d.byRank {
		d.own[r.ID] = int32(rank)
	}
	return d
}

// addresses lists what a node depends on. The caller must not change the list.
func (d *dependencies) addresses(id int) []addr.ConfigResource {
	d.mu.Lock()
	defer d.mu.Unlock()
	set := d.setBefore(id)
	if len(set) == 0 {
		return nil
	}
	if d.lists[&set[0]] == nil {
		list := make([]addr.ConfigResource, len(set))
		for i, rank := range set {
			list[i] = d.byRank[rank].Addr
		}
		d.lists[&set[0]] = list
	}
	return d.lists[&set[0]]
}

// resources lists what a node depends on.
func (d *dependencies) resources(node eval.Node) []*eval.Resource {
	d.mu.Lock()
	defer d.mu.Unlock()
	set := d.setBefore(node.Declaration().ID)
	list := make([]*eval.Resource, len(set))
	for i, rank := range set {
		list[i] = d.byRank[rank]
	}
	return list
}

func (d *dependencies) setBefore(id int) ranks {
	if set, found := d.before[id]; found {
		return set
	}
	d.before[id] = nil // This ends the search of a cycle.
	var sets []ranks
	var direct ranks
	for _, need := range d.program.Graph.Needs(id) {
		sets = append(sets, d.setBefore(need))
		if rank, counts := d.own[need]; counts {
			direct = append(direct, rank)
		}
	}
	if len(direct) == 1 { // Many blocks may refer to one resource, and then they share its set.
		sets, direct = append(sets, d.setUpTo(direct[0])), nil
	}
	d.before[id] = union(sets, direct)
	return d.before[id]
}

func (d *dependencies) setUpTo(rank int32) ranks {
	if d.upTo[rank] == nil {
		set := d.setBefore(d.byRank[rank].ID)
		at, _ := slices.BinarySearch(set, rank)
		d.upTo[rank] = slices.Insert(slices.Clip(set), at, rank)
	}
	return d.upTo[rank]
}

// union merges some sets and some more ranks. Where one set holds all of them it is shared, not copied.
func union(sets []ranks, more ranks) ranks {
	var largest, extra ranks
	for _, set := range sets {
		if len(set) > len(largest) {
			largest = set
		}
	}
	merged := map[*int32]bool{}
	for _, set := range append(sets, more) {
		if len(set) == 0 || len(largest) > 0 && &set[0] == &largest[0] || merged[&set[0]] {
			continue
		}
		merged[&set[0]] = true
		for _, rank := range set {
			if _, found := slices.BinarySearch(largest, rank); !found {
				extra = append(extra, rank)
			}
		}
	}
	if extra == nil {
		return largest
	}
	extra = append(extra, largest...)
	slices.Sort(extra)
	return slices.Clone(slices.Compact(extra))
}
