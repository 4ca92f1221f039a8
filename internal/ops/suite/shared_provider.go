package suite

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/engine"
	"loam/internal/model/schema"
	"loam/internal/provider"
)

// factories spares the runs that mock a provider the start of a process for each plan and apply.
// A rehearsal mocks every provider that could reach anything, and configures none of those.
func (f *fileRun) factories(mocks engine.Mocks) provider.Factories {
	factories := maps.Clone(f.runner.Engine.Providers)
	for at := range mocks.Unconfigured {
		if factories[at.Provider] != nil {
			factories[at.Provider] = f.runner.sharedFactoryOf(at.Provider)
		}
	}
	for source := range factories {
		if f.isRehearsal && !isLocalProvider(source) {
			factories[source] = unconfiguredFactory{f.runner.sharedFactoryOf(source)}
		}
	}
	return factories
}

func (r *Runner) sharedFactoryOf(source addr.Provider) *sharedFactory {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shared == nil {
		r.shared = map[addr.Provider]*sharedFactory{}
	}
	if r.shared[source] == nil {
		r.shared[source] = &sharedFactory{Factory: r.Engine.Providers[source]}
	}
	return r.shared[source]
}

// Close ends the processes that runs have shared.
func (r *Runner) Close() {
	for _, factory := range r.shared {
		if factory.shared != nil && !factory.diags.HasErrors() {
			factory.shared.Close()
		}
	}
}

// sharedFactory lends one process, which is never configured, to all who start the provider.
type sharedFactory struct {
	provider.Factory
	once   sync.Once
	shared provider.Provider
	diags  hcl.Diagnostics
}

func (f *sharedFactory) Start(ctx context.Context) (provider.Provider, hcl.Diagnostics) {
	f.once.Do(func() { f.shared, f.diags = f.Factory.Start(context.WithoutCancel(ctx)) })
	return &sharedProvider{factory: f}, f.diags
}

func (f *sharedFactory) Megabytes() int { return provider.MegabytesOf(f.Factory) }

// sharedProvider uses the shared process until it is configured, for which it starts its own.
type sharedProvider struct {
	// Provider is its own process, and serves the calls that come only after Configure.
	provider.Provider
	factory *sharedFactory
	owns    atomic.Bool
}

func (b *sharedProvider) current() provider.Provider {
	if b.owns.Load() {
		return b.Provider
	}
	return b.factory.shared
}

func (b *sharedProvider) Configure(ctx context.Context, config cty.Value) hcl.Diagnostics {
	if b.owns.Load() { // The call is being repeated.
		return b.Provider.Configure(ctx, config)
	}
	own, diags := b.factory.Factory.Start(ctx)
	if diags.HasErrors() {
		return diags
	}
	b.Provider = own
	b.owns.Store(true)
	return append(diags, own.Configure(ctx, config)...)
}

func (b *sharedProvider) ValidateConfig(ctx context.Context, config cty.Value) hcl.Diagnostics {
	return b.current().ValidateConfig(ctx, config)
}

func (b *sharedProvider) ValidateResource(ctx context.Context, kind schema.TypeName, config cty.Value) hcl.Diagnostics {
	return b.current().ValidateResource(ctx, kind, config)
}

func (b *sharedProvider) CallFunction(ctx context.Context, name string, args []cty.Value) (cty.Value, error) {
	return b.current().CallFunction(ctx, name, args)
}

func (b *sharedProvider) Functions(ctx context.Context) (map[string]*schema.Function, hcl.Diagnostics) {
	return b.current().Functions(ctx)
}

func (b *sharedProvider) Stop(ctx context.Context) {
	if b.owns.Load() {
		b.Provider.Stop(ctx)
	}
}

func (b *sharedProvider) Close() {
	if b.owns.Load() {
		b.Provider.Close()
	}
}
