package planner

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/mark"
	"loam/internal/engine/core"
	"loam/internal/lang/config"
	"loam/internal/lang/eval"
	"loam/internal/model/event"
	"loam/internal/model/plan"
	"loam/internal/model/state"
	"loam/internal/provider"
	"loam/internal/secret"
)

// imports holds the objects that a pass is asked to import.
type imports struct {
	mu      sync.Mutex
	targets map[addr.Instance]*importTarget
	// found lists the objects that have been imported.
	found []*storedObject
}

// importTarget is one object that an import block, or the command, asks for.
type importTarget struct {
	plan.Import
	place hcl.Range
	used  bool
}

// evaluate works out the objects that an import block names, in every instance of its module.
func (i *imports) evaluate(w *core.Walk, block *eval.Import) hcl.Diagnostics {
	return core.Each(1, w.Table.Scopes(block.Module), func(scope *eval.Scope) hcl.Diagnostics { return i.evaluateIn(w, scope, block) })
}

func (i *imports) evaluateIn(w *core.Walk, scope *eval.Scope, block *eval.Import) hcl.Diagnostics {
	contexts, diags := importContexts(block, scope.Context(block.Refs))
	for _, ctx := range contexts {
		at, more := importAddress(scope.Addr, block.Config, ctx)
		target, problems := importSource(block, ctx)
		diags = slices.Concat(diags, more, problems)
		if diags.HasErrors() {
			break
		}
		w.Session.RegisterImport(target.Import)
		i.mu.Lock()
		if i.targets[at] != nil {
			diags = append(diags, diag.Errorf(block.Range, "Duplicate import configuration", "%s is already the target of an import.", at)...)
		}
		i.targets[at] = target
		i.mu.Unlock()
	}
	return diags
}

// importContexts repeats an import block. Unlike a resource's, its for_each may be any collection.
func importContexts(block *eval.Import, shared *hcl.EvalContext) ([]*hcl.EvalContext, hcl.Diagnostics) {
	if block.ForEach == nil {
		return []*hcl.EvalContext{shared}, nil
	}
	collection, diags := block.ForEach.Value(shared)
	collection = eval.Reveal(shared, collection)
	if diags.HasErrors() {
		return nil, diags
	}
	if collection.IsMarked() || collection.IsNull() || !collection.IsKnown() || !collection.CanIterateElements() {
		return nil, diag.Errorf(block.ForEach.Range(), "Invalid for_each argument",
			"An import block's for_each must be a collection that is known before apply, and not sensitive.")
	}
	var contexts []*hcl.EvalContext
	for key, value := range collection.Elements() {
		ctx := shared.NewChild()
		ctx.Variables = map[string]cty.Value{"each": cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})}
		contexts = append(contexts, ctx)
	}
	return contexts, diags
}

func importAddress(in addr.ModuleInstance, block *config.Import, ctx *hcl.EvalContext) (at addr.Instance, diags hcl.Diagnostics) {
	at.Module, at.Resource = in, block.To.Resource
	at.Key, diags = core.EvaluateKey(block.Key, ctx)
	for i, name := range block.To.Module.Calls() {
		key, more := core.EvaluateKey(block.ModuleKeys[i], ctx)
		at.Module = at.Module.Child(name, key)
		diags = append(diags, more...)
	}
	return at, diags
}

func importSource(block *eval.Import, ctx *hcl.EvalContext) (*importTarget, hcl.Diagnostics) {
	expr, argument := block.ObjectID, "id"
	if expr == nil {
		expr, argument = block.Identity, "identity"
	}
	value, diags := expr.Value(ctx)
	value = eval.RevealDeep(ctx, value)
	invalid := func(problem string) (*importTarget, hcl.Diagnostics) {
		return nil, diag.Errorf(expr.Range(), "Invalid import "+argument, "The %s %s.", argument, problem)
	}
	value, sensitive, ephemeral := mark.Split(value)
	target := &importTarget{Import: plan.Import{Sensitive: len(sensitive) > 0}, place: block.Range}
	switch {
	case diags.HasErrors():
		return nil, diags
	case len(ephemeral) > 0 || value.IsNull() || !value.IsWhollyKnown():
		return invalid("must be known before apply, and neither null nor ephemeral")
	case block.ObjectID != nil:
		id, err := convert.Convert(value, cty.String)
		if err != nil || id.AsString() == "" {
			return invalid("must be a string that is not empty")
		}
		target.ID = id.AsString()
	case block.To.Schema.Identity == nil:
		return invalid("cannot be used: " + block.To.Addr.Type + " has none, so give an id")
	default:
		identity, err := block.To.Schema.Identity.Coerce(value)
		if err != nil {
			return invalid("does not fit the resource type: " + diag.Describe(err))
		}
		target.Identity = identity
	}
	return target, diags
}

// take returns the import that names an instance, or nil.
func (i *imports) take(at addr.Instance) *importTarget {
	i.mu.Lock()
	defer i.mu.Unlock()
	target := i.targets[at]
	if target != nil {
		target.used = true
	}
	return target
}

func (i *imports) addFound(o *storedObject) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.found = append(i.found, o)
}

// checkAllUsed refuses imports to instances that a finished pass has not come across.
func (i *imports) checkAllUsed(p *pass) (diags hcl.Diagnostics) {
	for _, at := range slices.SortedFunc(maps.Keys(i.targets), addr.Instance.Compare) {
		if !i.targets[at].used && p.analysis.Selection.Has(at) && !p.deferrals.has(p.program.Resources[at.Config()]) {
			diags = append(diags, diag.Errorf(i.targets[at].place, "Import target is not declared",
				"The configuration has no instance %s. Check the keys against the count or for_each of the resource and its modules.", at)...)
		}
	}
	return diags
}

// importObject finds an existing object, reads it, and puts it in the prior state.
func (m *managed) importObject(target *importTarget) hcl.Diagnostics {
	inst, at := m.inst, m.inst.At.Current()
	// What the configuration hides stays hidden from the start, so that hiding it is no change.
	var config plan.Value
	if inst.Body != nil {
		config, _ = inst.EvaluateBody() // Its errors come when it is planned.
	}
	found, diags := core.Cached(m.pass.walk.Cache, inst.Client, "import "+target.ID, at, func() (core.Object, hcl.Diagnostics) {
		return findObject(m.pass.session, inst, target.Import, config.Sensitive)
	}, plan.Value{Value: target.Identity})
	diags = core.Locate(diags, nil, at)
	if diags.HasErrors() {
		return diags
	}
	if inst.Body != nil {
		found = core.NewObject(inst.Schema, found.Object, config.Sensitive)
	}
	target.Sensitive = target.Sensitive || found.Reveals(target.ID)
	notes := state.Notes{Location: inst.Client.Location}
	if target.Sensitive { // The object may hold its id in an attribute that is not sensitive.
		notes.Secrets = secret.DigestsWithin(found.Value, cty.StringVal(target.ID))
	}
	record, more := found.Encode(at, inst.Schema, state.Object{Provider: inst.Client.Addr, Notes: notes})
	if !more.HasErrors() {
		m.stored = &storedObject{at: at, previous: inst.At, record: record, imported: target, loaded: true, current: found, client: inst.Client}
		m.pass.prior.set(at, record)
		m.pass.imports.addFound(m.stored)
	}
	return append(diags, more...)
}

// findObject emits its events only afterwards, since the id may turn out to be one of the object's secrets.
func findObject(s *core.Session, inst *core.Instance, target plan.Import, sensitive []cty.Path) (core.Object, hcl.Diagnostics) {
	at := inst.At.Current()
	release := s.Limit(inst.Client.Reading(at.Type))
	found, diags := inst.Client.Import(s.CallContext(inst.At), inst.Addr.Type, target.ID, target.Identity)
	release()
	found = slices.DeleteFunc(found, func(o provider.Object) bool { return o.Type != inst.Addr.Type })
	if !diags.HasErrors() && (len(found) != 1 || found[0].Value.IsNull()) {
		diags = append(diags, diag.Errorf(diag.Nowhere, "Cannot import "+at.String(), "The provider found %d objects, where one is needed.", len(found))...)
	}
	if diags.HasErrors() {
		s.AnnounceImport(event.Import, at, target, false)
		return core.Object{}, diags
	}

	found[0].Value = cty.UnknownAsNull(found[0].Value)
	imported := core.NewObject(inst.Schema, found[0], nil)
	current, more := s.Read(inst.Client, at, inst.Schema, imported, inst.Meta)
	diags = append(diags, more...)
	target.Sensitive = target.Sensitive || imported.Reveals(target.ID) ||
		current.Exists() && core.NewObject(inst.Schema, current.Object, sensitive).Reveals(target.ID)
	s.RegisterImport(target)
	s.AnnounceImport(event.Import, at, target, true)
	s.Track(event.Refresh, at, imported)(!more.HasErrors(), current)
	if !diags.HasErrors() && !current.Exists() {
		diags = append(diags, diag.Errorf(diag.Nowhere, "Cannot import non-existent remote object",
			"The provider found nothing to import as %s. Check the id, and the provider's region or account.", at)...)
	}
	return current, diags
}

// explicitProvider is the provider argument that a generated block needs, or empty if its type implies it.
func explicitProvider(r *eval.Resource) string {
	name := r.Config.Provider.ProviderName
	if implied, _, _ := strings.Cut(r.Addr.Type, "_"); name == (config.ProviderName{Name: implied}) {
		return ""
	}
	return name.String()
}
