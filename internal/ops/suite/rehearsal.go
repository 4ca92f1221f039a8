package suite

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/lang/config"
	"loam/internal/ops/suite/result"
	"loam/internal/provider"
)

// rehearse runs the whole file in one dialect, with mocks for all that is real, and without provisioners.
func (f *fileRun) rehearse(ctx context.Context, dialect config.Dialect) *fileRun {
	rehearsal := newFileRun(f.runner, f.file)
	rehearsal.isRehearsal, rehearsal.dialects = true, []config.Dialect{dialect}
	for _, b := range rehearsal.blocks {
		b.effects = effects{}
	}
	rehearsal.run(ctx)
	return rehearsal
}

// settleByRehearsal puts first the dialect in which more passes. What needs a real provider's values usually fails in both.
func (f *fileRun) settleByRehearsal(ctx context.Context) {
	switch ours, theirs := f.rehearse(ctx, f.dialects[0]).score(), f.rehearse(ctx, f.dialects[1]).score(); {
	case ours > theirs:
		f.settled = true
	case ours < theirs:
		f.settleOn(f.dialects[1])
	}
}

// score counts the assertions that held and the runs that passed.
func (f *fileRun) score() (points int) {
	for _, b := range f.blocks {
		points += b.held
	}
	return points + result.Count(f.outcome())[result.Pass]
}

func dropProvisioners(m *config.Module) {
	m.Resources, m.Removed = maps.Clone(m.Resources), slices.Clone(m.Removed)
	for name, block := range m.Resources {
		m.Resources[name] = new(*block)
		m.Resources[name].Provisioners = nil
	}
	for i, block := range m.Removed {
		m.Removed[i] = new(*block)
		m.Removed[i].Provisioners = nil
	}
}

// unconfiguredFactory gives providers that only pretend to be configured, so that they contact nothing.
type unconfiguredFactory struct{ provider.Factory }

func (f unconfiguredFactory) Start(ctx context.Context) (provider.Provider, hcl.Diagnostics) {
	started, diags := f.Factory.Start(ctx)
	return unconfiguredProvider{started}, diags
}

type unconfiguredProvider struct{ provider.Provider }

func (unconfiguredProvider) Configure(context.Context, cty.Value) hcl.Diagnostics { return nil }
