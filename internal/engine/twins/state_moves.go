package twins

import (
	"slices"

	"loam/internal/base/addr"
	"loam/internal/model/plan"
)

// mover orders state mv commands, each of which needs a free address to move to.
type mover struct {
	// taken holds the stored addresses, and reserved those and all that the plan has.
	taken, reserved map[addr.Instance]bool
	// wanted gives the object that each address waits for.
	wanted map[addr.Instance]addr.Instance
	// spareIndex is beyond that of any instance.
	spareIndex int
	moves      []plan.Move
}

// stateMoves gives the commands for pairs that no moved block can keep. An object that is in the way, and has no twin,
// goes to an address that is not declared, where the next plan destroys it. There are none if the plan itself
// moves any object that they would touch, since the stored addresses are then not those of the plan.
func stateMoves(p *plan.Plan, pairs []Pair) []plan.Move {
	if len(pairs) == 0 || slices.ContainsFunc(pairs, func(pair Pair) bool { return pair.Destroyed.Moved() || pair.Created.Moved() }) {
		return nil
	}
	m := newMover(p)
	leaves := map[addr.Instance]bool{}
	for _, pair := range pairs {
		leaves[pair.Destroyed.Addr.Instance] = true
		if pair.Destroyed != pair.Created {
			m.wanted[pair.Created.Addr.Instance] = pair.Destroyed.Addr.Instance
		}
	}
	for _, pair := range pairs {
		if to := pair.Created.Addr.Instance; !leaves[to] {
			if m.taken[to] {
				m.setAside(to)
			}
			m.fill(to)
		}
	}
	// What is left goes round in circles.
	for _, pair := range pairs {
		if from, waits := m.wanted[pair.Created.Addr.Instance]; waits {
			m.wanted[pair.Created.Addr.Instance] = m.setAside(from)
			m.fill(from)
		}
	}
	return m.moves
}

func newMover(p *plan.Plan) *mover {
	m := &mover{taken: map[addr.Instance]bool{}, reserved: map[addr.Instance]bool{}, wanted: map[addr.Instance]addr.Instance{}}
	reserve := func(at addr.Instance) {
		m.reserved[at], m.spareIndex = true, max(m.spareIndex, at.Key.Int+1)
	}
	for at := range p.Stored.Objects {
		m.taken[at.Instance] = true
		reserve(at.Instance)
	}
	for _, c := range p.Changes {
		reserve(c.Addr.Instance)
	}
	return m
}

// fill moves into a free address the object that it waits for, and so on for the address which that leaves.
func (m *mover) fill(to addr.Instance) {
	for from, waits := m.wanted[to]; waits; from, waits = m.wanted[to] {
		delete(m.wanted, to)
		m.moves = append(m.moves, plan.Move{From: from.String(), To: to.String()})
		to = from
	}
}

// setAside moves an object to an address that nothing has.
func (m *mover) setAside(from addr.Instance) addr.Instance {
	to := from
	for m.reserved[to] {
		switch to.Key.Kind {
		case addr.IntKeys:
			to.Key = addr.IntKey(m.spareIndex)
			m.spareIndex++
		case addr.StringKeys:
			to.Key.Str += "_old"
		case addr.NoKeys:
			to.Name += "_old"
		}
	}
	m.reserved[to] = true
	m.moves = append(m.moves, plan.Move{From: from.String(), To: to.String()})
	return to
}
