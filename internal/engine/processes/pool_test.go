package processes_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/engine/processes"
	"loam/internal/provider"
	"loam/internal/testing/fakeprovider"
)

// tunnels starts processes of one megabyte, whose ephemeral resources live in them.
type tunnels struct {
	*fakeprovider.Cloud
	running atomic.Int64
}

func (*tunnels) Megabytes() int { return 1 }

func (f *tunnels) Start(ctx context.Context) (provider.Provider, hcl.Diagnostics) {
	f.running.Add(1)
	started, diags := f.Cloud.Start(ctx)
	return &tunnelProcess{Provider: started, factory: f}, diags
}

type tunnelProcess struct {
	provider.Provider
	factory *tunnels
	open    bool
}

func (p *tunnelProcess) Close() { p.factory.running.Add(-1) }

func (p *tunnelProcess) Open(context.Context, string, cty.Value) (cty.Value, provider.Ephemeral, hcl.Diagnostics) {
	p.open = true
	return cty.EmptyObjectVal, provider.Ephemeral{}, nil
}

func (p *tunnelProcess) Release(context.Context, provider.Ephemeral) hcl.Diagnostics {
	if !p.open {
		return diag.Errorf(diag.Nowhere, "No tunnel", "It was opened in another process.")
	}
	return nil
}

func TestAProcessWithAnOpenEphemeralResourceOutlastsItsWorkAndBlocksNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &tunnels{Cloud: fakeprovider.New()}
		pool := processes.New(t.Context(), processes.Options{Factories: provider.Factories{fakeprovider.Source: f}, Megabytes: 1, MaxActive: 1})
		work := func(alias string, do func(provider.Provider)) provider.Provider {
			at := addr.ProviderInstance{ProviderConfig: addr.ProviderConfig{Provider: fakeprovider.Source, Alias: alias}}
			c := pool.Configuration(at, cty.EmptyObjectVal, func(diags hcl.Diagnostics) hcl.Diagnostics { return diags })
			pool.Expect(at)
			defer pool.Done(at)
			defer c.Hold()()
			do(c)
			return c
		}
		tunnel := work("tunnel", func(p provider.Provider) { _, _, _ = p.Open(t.Context(), "fake_tunnel", cty.EmptyObjectVal) })
		work("other", func(p provider.Provider) { _, _ = p.Functions(t.Context()) })
		synctest.Wait()
		if running := f.running.Load(); running != 1 {
			t.Errorf("%d processes are running when all work is done", running)
		}
		pool.Pause()
		if diags := tunnel.Release(t.Context(), provider.Ephemeral{}); diags.HasErrors() {
			t.Error(diags)
		}
		if pool.Close(); f.running.Load() != 0 {
			t.Error("a process is left")
		}
	})
}
