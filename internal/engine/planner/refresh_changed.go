package planner

import (
	"bytes"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/engine/core"
)

// maxRounds keeps a long chain of drift, of which each round uncovers one link,
// from costing a round for each: after so many, all that is left is read.
const maxRounds = 25

// planInRounds is -refresh=changed. It plans on the stored values, and reads the objects that this plan depends on.
// Only if one is not as stored does it plan again. It returns the last pass, with the diagnostics of that one alone.
func planInRounds(j *job, m mode, run func(*pass) hcl.Diagnostics) (*pass, hcl.Diagnostics) {
	cache := &core.CallCache{}
	// read holds the objects that are to be read. It is written only between rounds.
	read := map[addr.Object]bool{}
	for round := 1; ; round++ {
		p := newPass(j, m, newPriorState(j, j.start.Clone()))
		p.walk.Cache = cache
		p.prior.reads = func(at addr.Object) bool { return !j.header.SkipRefresh && read[at] }
		if round == 1 { // Which objects are read is known only after the pass.
			p.keepProviders(slices.Collect(maps.Values(p.prior.objects)))
		}
		diags := run(p)

		unread := slices.DeleteFunc(readSetOf(p), func(o *storedObject) bool {
			known := read[o.at]
			read[o.at] = true
			return known || !o.loaded || o.failed
		})
		if areAsStored(p, unread) || j.session.Stopping() {
			for at, o := range p.prior.objects {
				if o.loaded && !read[at] {
					p.prior.unread++
				}
			}
			return p, diags
		}
		if round == maxRounds {
			for at := range p.prior.objects {
				read[at] = true
			}
		}
	}
}

// areAsStored reads objects that a pass took as stored. Any diagnostic counts
// as a difference, so that the next round finds it in the cache and reports it.
func areAsStored(p *pass, objects []*storedObject) bool {
	for _, o := range objects {
		p.session.ExpectRead(o.client.Addr.Provider)
	}
	var differs atomic.Bool
	work := func(o *storedObject) core.Work { return o.client.Reading(o.at.Type) }
	_ = core.EachWithProvider(p.walk, objects, work, func(o *storedObject) hcl.Diagnostics {
		var found core.Object
		diags := p.session.InReadSlot(func() (diags hcl.Diagnostics) {
			found, diags = p.prior.read(p.walk, o)
			return diags
		})
		stored := p.header.Stored.Objects[addr.Object{Instance: o.previous, Deposed: o.at.Deposed}]
		if len(diags) > 0 || !sameObject(found, o.current) || gainsSecrets(stored, found) {
			differs.Store(true)
		}
		return nil
	})
	return !differs.Load()
}

func sameObject(a, b core.Object) bool {
	return a.Value.RawEquals(b.Value) && a.Identity.RawEquals(b.Identity) && bytes.Equal(a.Private, b.Private)
}
