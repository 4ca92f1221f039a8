package engine

import (
	"bytes"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/addr"
	"loam/internal/graph"
	"loam/internal/mark"
	"loam/internal/plan"
)

// mostRounds keeps a long chain of drift, of which each round uncovers one link,
// from costing a round for each: after so many, all that is left is read.
const mostRounds = 25

// rounds is what the plans of -refresh=changed hand on to each other.
type rounds struct {
	// read holds the objects that are to be read. It is written only between rounds.
	read map[addr.Object]bool
	// answers holds an answer[T] for each inquiry[T].
	answers sync.Map
}

// planInRounds plans on the stored values, and reads what that plan rests on. Only if
// a read brings news does it plan again. It returns the planner of the last round.
func (p *planner) planInRounds(moved map[addr.Instance]addr.Instance) *planner {
	start, known := p.result.Prior.Clone(), len(p.diags)
	p.rounds = &rounds{read: map[addr.Object]bool{}}
	for round := 1; ; round++ {
		p.planAll()
		if !p.readAnew(p.groundsOfChanges()) || p.stopping() {
			break
		}
		if round == mostRounds {
			for at := range p.entries {
				p.rounds.read[at] = true
			}
		}
		p.diags = p.diags[:known] // The next round finds those that still hold.
		p, _ = p.newPlanner(p.result.Stored, start.Clone(), p.request, moved)
	}
	for at, e := range p.entries {
		if e.loaded && !p.rounds.read[at] {
			p.result.Unread++
		}
	}
	return p
}

// reads reports whether a stored object is read when it is loaded.
func (p *planner) reads(at addr.Object) bool {
	return !p.request.SkipRefresh && (p.rounds == nil || p.rounds.read[at])
}

// readAnew reads those of some objects that this round took on trust, and reports whether any is not as stored.
func (p *planner) readAnew(entries []*entry) (news bool) {
	entries = slices.DeleteFunc(entries, func(e *entry) bool {
		known := p.rounds.read[e.at]
		p.rounds.read[e.at] = true
		return known || !e.loaded || e.broken
	})
	return !graph.Each(cap(p.slots), entries, func(e *entry) bool {
		return p.inSlot(func() bool {
			shape := p.program.Schemas.Resource(e.client.addr.Provider, e.at.Resource)
			found, diags := p.readOnce(p.program.Resources[e.at.Config()], e, shape)
			return len(diags) == 0 && sameObject(found, e.current) && !gainsSecrets(p.result.Stored.Objects[storedAt(e)], found)
		})
	})
}

func storedAt(e *entry) addr.Object { return addr.Object{Instance: e.previous, Deposed: e.at.Deposed} }

func sameObject(a, b object) bool {
	return a.Value.RawEquals(b.Value) && a.Identity.RawEquals(b.Identity) && bytes.Equal(a.Private, b.Private)
}

func sameValue(a, b plan.Value) bool {
	return a.RawEquals(b.Value) && mark.SamePaths(a.Sensitive, b.Sensitive)
}

// inquiry is one kind of provider call about one object, whose result is a T.
type inquiry[T any] struct {
	kind string
	at   addr.Object
}

type answer[T any] struct {
	provider addr.ProviderInstance
	given    []plan.Value
	result   T
	diags    hcl.Diagnostics
}

// recall asks a provider, unless an earlier round gave it the same values under the same configuration.
func recall[T any](r *rounds, c *client, q inquiry[T], ask func() (T, hcl.Diagnostics), values ...plan.Value) (T, hcl.Diagnostics) {
	if r == nil {
		return ask()
	}
	given := append([]plan.Value{{Value: c.config}}, values...)
	found, _ := r.answers.Load(q)
	a, ok := found.(answer[T])
	if !ok || a.provider != c.addr || !slices.EqualFunc(a.given, given, sameValue) {
		a = answer[T]{provider: c.addr, given: given}
		a.result, a.diags = ask()
		r.answers.Store(q, a)
	}
	return a.result, slices.Clip(a.diags)
}
