package explain

import (
	"slices"
	"strings"

	"loam/internal/base/addr"
	"loam/internal/engine/core"
	"loam/internal/engine/fingerprint"
	"loam/internal/engine/planeval"
	"loam/internal/lang/refs"
	"loam/internal/model/state"
)

// relocation explains why the object's provider looks in another place than at the object's last apply. It is empty if it does not.
func (o *object) relocation() []*Step {
	site, record := o.providerSite(), o.record()
	if site.Block == nil || record == nil {
		return nil
	}
	about := question{topic: aboutLocation, node: site.Block, key: site.Each.Key, path: record.Provider.String() + record.Location, since: o.lastApply()}
	if record.Provider.ProviderConfig != o.provider().Addr { // The answer then has the place of the object's block.
		about.object = o
	}
	return o.e.cached(about, func() []*Step { return o.findRelocation(site, record) })
}

func (o *object) findRelocation(site refs.Site, record *state.Object) []*Step {
	p := o.provider()
	saysWhere := func(name string) bool { return fingerprint.SaysWhere(p.Body.Schema, name) }
	now := ""
	if ctx := o.e.planned.Context(site, p.Body.Refs); ctx != nil {
		if settings, diags := p.Body.Value(ctx); !diags.HasErrors() {
			now = core.LocationOf(p.Body.Schema, settings)
		}
	}
	switch {
	case now == "" || record.Location == "":
		return facts(o.changedSettings(saysWhere))
	case now != record.Location:
		if steps := conclude(o.changedSettings(saysWhere), o.lastApply()); len(steps) > 0 {
			return steps
		}
		return []*Step{{Text: "a setting of its provider, such as the region or account, has changed", Range: p.Range, Cause: Edit}}
	case record.Provider.ProviderConfig != p.Addr:
		return nil
	default: // An edit may give the same value. But the location covers no list or block of endpoints.
		return facts(o.changedSettings(func(name string) bool {
			singular, found := strings.CutSuffix(name, "s")
			return found && core.IsLocationSetting(singular)
		}))
	}
}

// Relocated says, for each stored object whose provider now looks in another place, which settings have changed.
// What the plan has read for such an object may be another object, or none.
func Relocated(subject Subject, index *planeval.Index) map[addr.Instance]string {
	e := newExplainer(subject, index)
	reasons := map[addr.Instance]string{}
	for at, o := range index.Objects {
		if at.Mode != addr.Managed {
			continue
		}
		if steps := e.object(o).relocation(); len(steps) > 0 {
			reasons[at] = describeRelocation(steps)
		}
	}
	return reasons
}

func describeRelocation(steps []*Step) string {
	var settings []string
	for _, s := range facts(steps) {
		if s.Address != "" {
			settings = append(settings, s.Address)
		}
	}
	if len(settings) == 0 {
		return "the region, account or endpoint of its provider has changed since its last apply"
	}
	slices.Sort(settings)
	return strings.Join(settings, " and ") + " changed since its last apply"
}
