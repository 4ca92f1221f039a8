package project

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/lang/config"
	"loam/internal/model/schema"
	"loam/internal/model/state"
	"loam/internal/project/backendsetup"
	"loam/internal/project/install/providers"
	"loam/internal/provider"
	"loam/internal/provider/builtin"
	"loam/internal/provider/plugin"
	"loam/internal/storage/planfile"
)

// Providers finds a project's providers: built in, reattached, overridden or installed.
type Providers struct {
	project *Project
	// mu is needed because a backend may ask for schemas whenever it saves a state, which a recovery does during loading.
	mu        sync.Mutex
	factories provider.Factories
	// packages identifies the installed ones among them, as a plan file does.
	packages map[string]planfile.Package
}

// Requirements lists the providers that the configuration, its tests and a state need. The state may be nil.
func (c Config) Requirements(s *state.State) providers.Requirements {
	required := providers.Requirements(c.Tree.Requirements())
	if s != nil {
		required.AddStored(StoredProviders(s), c.Tree.ProviderHost())
	}
	for _, test := range c.Tests {
		for source, constraints := range test.Requirements() {
			required[source] = append(required[source], constraints...)
		}
	}
	return required
}

// NamedProviders holds the providers whose source is written with its host, in the configuration or the modules of its tests.
func (c Config) NamedProviders() map[addr.Provider]bool {
	named := c.Tree.NamedProviders()
	for _, test := range c.Tests {
		for _, tree := range test.Modules() {
			maps.Copy(named, tree.NamedProviders())
		}
	}
	return named
}

// Requirements is Config.Requirements without tests.
func Requirements(tree *config.Tree, s *state.State) providers.Requirements {
	return Config{Tree: tree}.Requirements(s)
}

// StoredProviders lists, in order, the providers of a state's objects.
func StoredProviders(s *state.State) []addr.Provider {
	seen := map[addr.Provider]bool{}
	for _, object := range s.Objects {
		seen[object.Provider.Provider] = true
	}
	return slices.SortedFunc(maps.Keys(seen), addr.Provider.Compare)
}

// WithResolvedProviders returns s with the provider addresses of the other public registry
// replaced by those under which the configuration knows the same providers.
func WithResolvedProviders(tree *config.Tree, s *state.State) *state.State {
	required := providers.Requirements(tree.Requirements())
	resolved := s
	for at, object := range s.Objects {
		source := required.Resolve(object.Provider.Provider, tree.ProviderHost())
		if source == object.Provider.Provider {
			continue
		}
		if resolved == s {
			resolved = s.Clone()
		}
		changed := *object
		changed.Provider.Provider = source
		resolved.Objects[at] = &changed
	}
	return resolved
}

// Factories returns the required providers and the built-in one. It starts none. After an error it returns those that it found.
func (ps *Providers) Factories(ctx context.Context, required providers.Requirements) (provider.Factories, hcl.Diagnostics) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	diags := ps.find(ctx, required)
	factories := maps.Clone(ps.factories)
	maps.DeleteFunc(factories, func(source addr.Provider, _ provider.Factory) bool {
		_, needed := required[source]
		return !needed && source != addr.Builtin
	})
	return factories, diags
}

// find needs ps.mu held.
func (ps *Providers) find(ctx context.Context, required providers.Requirements) hcl.Diagnostics {
	p := ps.project
	if ps.factories == nil {
		reattached, err := plugin.Reattached(p.Env)
		if err != nil {
			return diag.FromError("Invalid TF_REATTACH_PROVIDERS", err)
		}
		ps.factories = provider.Factories{addr.Builtin: builtin.New(p.State.remoteState(ctx), backendsetup.CheckSettings)}
		ps.packages = map[string]planfile.Package{}
		maps.Copy(ps.factories, reattached)
	}
	missing := maps.Clone(required)
	maps.DeleteFunc(missing, func(source addr.Provider, _ []string) bool { return ps.factories[source] != nil })
	if len(missing) == 0 {
		return nil
	}
	settings, diags := p.Settings()
	locks, more := p.Locks()
	diags = append(diags, more...)
	if diags.HasErrors() {
		return diags
	}
	found, diags := providers.Find(p.DataDir(), locks, settings, missing)
	for source, installed := range found {
		pkg := plugin.Package{Addr: source, Executable: installed.Executable, PluginCache: settings.PluginCachePath()}
		// An override may be a script that runs the newest build, so its hash does not identify its schema.
		if _, overridden := settings.DevOverride(source); !overridden {
			pkg.Hash = installed.Hash
		}
		ps.factories[source] = p.Shared.Plugins.New(p.Env, pkg)
		ps.packages[source.String()] = planfile.Package{Version: installed.Version, Hash: installed.Hash}
	}
	return p.KeepWarnings(diags)
}

// Packages identifies, by source address, the installed providers that have been asked for.
func (ps *Providers) Packages() map[string]planfile.Package {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return maps.Clone(ps.packages)
}

// Megabytes estimates the memory that the processes of a configuration's providers take. It counts those that have been asked for.
func (ps *Providers) Megabytes(tree *config.Tree) (total int) {
	configurations := map[addr.Provider]int{}
	for module := range tree.All() {
		for name := range module.Providers {
			configurations[module.ProviderSource(name.Name)]++
		}
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for source, factory := range ps.factories {
		total += max(1, configurations[source]) * provider.MegabytesOf(factory)
	}
	return total
}

// Schemas returns the schemas of the required providers, fetched side by side.
func (ps *Providers) Schemas(ctx context.Context, required providers.Requirements) (schema.Set, hcl.Diagnostics) {
	factories, diags := ps.Factories(ctx, required)
	if diags.HasErrors() {
		return nil, diags
	}
	if tree, _ := ps.project.Tree(ctx); tree.UsesStore() { // Whoever needs the configuration reports its errors.
		factories = builtin.WithStore(factories)
	}
	sources := slices.SortedFunc(maps.Keys(required), addr.Provider.Compare)
	fetched := make([]*schema.Provider, len(sources))
	problems := make([]hcl.Diagnostics, len(sources))
	var group sync.WaitGroup
	for i, source := range sources {
		group.Go(func() { fetched[i], problems[i] = factories[source].Schema(ctx) })
	}
	group.Wait()
	schemas := schema.Set{}
	for i, source := range sources {
		schemas[source] = fetched[i]
	}
	return schemas, ps.project.KeepWarnings(slices.Concat(problems...))
}

// SchemasForState returns s with its providers resolved, and their schemas and the configuration's.
func (ps *Providers) SchemasForState(ctx context.Context, s *state.State) (*state.State, schema.Set, hcl.Diagnostics) {
	tree, diags := ps.project.Tree(ctx)
	if diags.HasErrors() {
		return nil, nil, diags
	}
	schemas, diags := ps.Schemas(ctx, Requirements(tree, s))
	return WithResolvedProviders(tree, s), schemas, diags
}

func (ps *Providers) close() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	var group sync.WaitGroup
	for _, factory := range ps.factories {
		group.Go(factory.Close)
	}
	group.Wait()
}
