package planner

import (
	"slices"

	"loam/internal/base/addr"
	"loam/internal/engine/core"
	"loam/internal/lang/eval"
)

// These tell the session what a pass will ask of providers, so that it can start and end their processes, and pace their reads.

// workOfResource is that of planResource. A resource that picks among provider instances is not refreshed before its turn.
func (p *pass) workOfResource(r *eval.Resource) []core.Work {
	work := core.WorkOf(r)
	work.Reads = r.ProviderKey != nil && len(p.prior.byBlock[r.Addr]) > 0
	return []core.Work{work}
}

// workOfEphemeral is that of a resource in a pass that takes all but the ephemeral ones from the state.
func workOfEphemeral(r *eval.Resource) []core.Work {
	if r.Addr.Mode != addr.Ephemeral {
		return nil
	}
	return []core.Work{core.WorkOf(r)}
}

func (p *pass) workOfInstance(inst *core.Instance) core.Work {
	work, stored := inst.Work(), p.prior.objects[inst.At.Current()]
	work.Reads = inst.Addr.Mode == addr.Managed && stored != nil && !stored.loaded
	return work
}

// workOfObject is zero for a data source, which is dropped without a call.
func (p *pass) workOfObject(o *storedObject) core.Work {
	if o.at.Mode != addr.Managed {
		return core.Work{}
	}
	return core.Work{Provider: o.provider(p.program), Type: o.at.Type, Reads: true}
}

// workOfObjects has one entry for each provider instance.
func (p *pass) workOfObjects(objects []*storedObject) (all []core.Work) {
	for _, o := range objects {
		work := p.workOfObject(o)
		if work.Reads && !slices.ContainsFunc(all, func(other core.Work) bool { return other.Provider == work.Provider }) {
			all = append(all, work)
		}
	}
	return all
}

// keepProviders keeps the providers of some objects running until done is called.
func (p *pass) keepProviders(objects []*storedObject) (done func()) {
	var kept []func()
	for _, work := range p.workOfObjects(objects) {
		kept = append(kept, p.session.KeepProvider(work.Provider))
	}
	return func() {
		for _, done := range kept {
			done()
		}
	}
}

// expectReads announces the objects that the pass will read. Under -refresh=changed, they are read between passes.
func (p *pass) expectReads() {
	for at, o := range p.prior.objects {
		if !p.header.RefreshChanged && at.Mode == addr.Managed && p.prior.reads(at) && p.analysis.Selection.HasObject(at) {
			p.session.ExpectRead(o.provider(p.program).Provider)
		}
	}
}
