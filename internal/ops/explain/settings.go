package explain

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/engine/core"
	"loam/internal/engine/fingerprint"
	"loam/internal/lang/eval"
	"loam/internal/lang/refs"
	"loam/internal/model/attrpath"
)

// provider is the provider of the object's block or, if that is gone, the one that it was stored under. It may be nil.
func (o *object) provider() *eval.Provider {
	if o.Block != nil {
		return o.Block.Provider
	}
	if record := o.record(); record != nil {
		return o.e.program.Providers[record.Provider.ProviderConfig]
	}
	return nil
}

// providerSite is the site of the settings of the object's provider. Its block is nil if the object has none.
func (o *object) providerSite() refs.Site {
	p := o.provider()
	if p == nil {
		return refs.Site{}
	}
	site := refs.Site{Module: p.Module, In: addr.ModuleInstance(p.Module.Path), Block: p, Repetition: p.Repetition}
	if record := o.e.plan.Prior.Objects[o.Addr.Current()]; o.Change != nil {
		site.Each = eval.KeyOnly(o.Change.Provider.Key)
	} else if record != nil {
		site.Each = eval.KeyOnly(record.Provider.Key)
	}
	return site
}

// traceSetting traces the part of the provider's settings that a query is about.
func (o *object) traceSetting(site refs.Site, q query) []*Step {
	p, key := o.provider(), fingerprint.KeyOf(site.Block)
	return o.e.cached(q.asQuestion(question{topic: aboutSettings, node: p, key: site.Each.Key}), func() []*Step {
		name := "provider." + p.Addr.Provider.Type
		if p.Addr.Alias != "" {
			name += "." + p.Addr.Alias
		}
		s := &Step{Address: name + attrpath.Format(q.path), Range: p.Body.RangeOf(q.path)}
		return s.passingOn(o.e.tracer(site).inBlock(key, q.since).body(key, p.Body, q))
	})
}

// changedSettings traces those settings of the object's provider that are wanted, and are no credentials.
func (o *object) changedSettings(wanted func(name string) bool) (steps []*Step) {
	site, since := o.providerSite(), o.lastApply()
	if site.Block == nil {
		return nil
	}
	p := o.provider()
	if record := o.record(); record != nil && record.Provider.ProviderConfig != p.Addr {
		return []*Step{edited("the choice of its provider", o.Block.Range)}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Body.Schema.Type().AttributeTypes())) {
		path := cty.GetAttrPath(name)
		arguments, blocks := p.Body.Find(path)
		if wanted(name) && !fingerprint.IsCredential(p.Body.Schema, name) && (len(arguments)+len(blocks) > 0 || since.isRecorded()) {
			// A setting of any other kind may hold a credential all the same.
			steps = append(steps, o.traceSetting(site, query{path: path, since: since, secret: !core.IsLocationSetting(name)})...)
		}
	}
	return likeliest(steps)
}

// traceCopiedSetting traces the settings that have the text which the provider plans for an attribute, as a default tag does.
func (a attribute) traceCopiedSetting() (steps []*Step) {
	site, since := a.o.providerSite(), a.o.lastApply()
	planned := a.planned()
	if site.Block == nil || planned.IsMarked() || !planned.IsKnown() {
		return nil
	}
	for _, setting := range a.o.e.settingsAt(site) {
		if setting.value.RawEquals(planned) {
			steps = append(steps, a.o.traceSetting(site, query{path: setting.path, since: since})...)
		}
	}
	if len(steps) == 0 && planned.IsNull() { // An entry of a map has gone, perhaps from the settings too.
		for _, setting := range a.o.e.settingsAt(site) {
			if setting.value.Type().IsMapType() && len(a.path) > 1 {
				steps = append(steps, facts(a.o.traceSetting(site, query{path: append(setting.path.Copy(), a.path[len(a.path)-1]), since: since}))...)
			}
		}
	}
	return conclude(steps, since)
}

// setting is a text or a map among a provider's settings.
type setting struct {
	path  cty.Path
	value cty.Value
}

func (e *Explainer) settingsAt(site refs.Site) []setting {
	p := site.Block.(*eval.Provider)
	at := addr.ProviderInstance{ProviderConfig: p.Addr, Key: site.Each.Key}
	all, ok := e.settings[at]
	if ok {
		return all
	}
	if ctx := e.planned.Context(site, p.Body.Refs); ctx != nil {
		value, _ := p.Body.Value(ctx)
		_ = cty.Walk(value, func(path cty.Path, part cty.Value) (bool, error) {
			if len(path) == 0 {
				return true, nil
			}
			if name, _ := attrpath.Name(path[0]); part.IsMarked() || fingerprint.IsCredential(p.Body.Schema, name) {
				return false, nil
			}
			if !part.IsNull() && (part.Type() == cty.String || part.Type().IsMapType()) {
				all = append(all, setting{path.Copy(), part})
			}
			return !part.Type().IsSetType(), nil
		})
	}
	e.settings[at] = all
	return all
}

// blameProvider completes a step about a change that no argument of the object asks for.
func (o *object) blameProvider(s *Step) {
	if s.Because = o.changedArguments(false); len(s.Because) > 0 {
		return
	}
	s.Because = o.changedSettings(func(string) bool { return true })
	own := &Step{Text: "the provider decides so, though none of the object's inputs has changed", Range: s.Range, Cause: Provider}
	switch {
	case len(facts(s.Because)) > 0:
	case len(s.Because) > 0 || !o.lastApply().isRecorded():
		s.Because = append(slices.Clip(s.Because), own.guessed("this may be the provider's own decision"))
	default:
		s.Because = []*Step{own}
	}
}
