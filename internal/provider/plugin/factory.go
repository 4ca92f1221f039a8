// Package plugin runs provider programs and speaks protocols 5 and 6 to them.
package plugin

import (
	"context"
	"os"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"
	"google.golang.org/protobuf/types/known/emptypb"

	"loam/internal/base/addr"
	"loam/internal/base/cachefile"
	"loam/internal/base/diag"
	"loam/internal/base/environ"
	"loam/internal/base/timing"
	"loam/internal/model/schema"
	"loam/internal/provider"
)

// Package is an installed provider.
type Package struct {
	Addr       addr.Provider
	Executable string
	// Hash identifies the content and keys the schema cache. Without one, nothing is cached.
	Hash string
	// PluginCache is the folder of plugin_cache_dir, or empty.
	PluginCache string
}

// New returns the factory of an installed provider, whose processes run in env. It starts nothing yet.
func New(env environ.Env, pkg Package) provider.Factory { return new(Packages).New(env, pkg) }

// Packages lets the factories of several root modules share what they know of each package. It is safe for concurrent use.
type Packages struct{ byCache sync.Map }

// knowledge is what the factories of one package share.
type knowledge struct {
	running atomic.Int32

	mu       sync.Mutex
	declared *declaration
}

// New is like the function New.
func (p *Packages) New(env environ.Env, pkg Package) provider.Factory {
	cache, known := cacheFor(env, pkg), &knowledge{}
	if cache != (cachefile.Entry{}) {
		first, _ := p.byCache.LoadOrStore(cache, known)
		known = first.(*knowledge)
	}
	running := &known.running
	return &factory{addr: pkg.Addr, megabytes: megabytesOf(pkg), cache: cache, knowledge: known, connect: func(ctx context.Context) (*connection, error) {
		starting <- struct{}{}
		defer func() { <-starting }()
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		c, err := launch(ctx, env, pkg, tuning(env, pkg, int(running.Add(1))))
		if err != nil {
			running.Add(-1)
			return nil, err
		}
		c.closed = func() { running.Add(-1) }
		return c, nil
	}}
}

type factory struct {
	addr      addr.Provider
	megabytes int
	cache     cachefile.Entry
	connect   func(context.Context) (*connection, error)

	*knowledge
	// spare is the connection that fetched the schema, until a Start takes it. It is guarded by mu too.
	spare *connection
}

// megabytesOf estimates the memory that a process of a package takes.
func megabytesOf(pkg Package) int {
	// A process was measured to take about this much, and this share of its program's size.
	const least, share = 16, 5
	info, err := os.Stat(pkg.Executable)
	if err != nil {
		return least
	}
	return least + int(info.Size()>>20)/share
}

// Megabytes is zero for a provider that somebody else started.
func (f *factory) Megabytes() int { return f.megabytes }

func (f *factory) Schema(ctx context.Context) (*schema.Provider, hcl.Diagnostics) {
	f.mu.Lock()
	defer f.mu.Unlock()
	diags := f.declare(ctx)
	if diags.HasErrors() {
		return nil, diags
	}
	return f.declared.schema, diags
}

func (f *factory) declare(ctx context.Context) hcl.Diagnostics {
	if f.declared == nil {
		f.declared = loadDeclaration(f.cache)
	}
	if f.declared != nil {
		return nil
	}
	conn, diags := f.open(ctx)
	if diags.HasErrors() {
		return diags
	}
	declared, diags := fetchDeclaration(ctx, conn, f.cache)
	if diags.HasErrors() {
		conn.close()
		return diags
	}
	f.declared, f.spare = declared, conn
	return diags
}

func (f *factory) open(ctx context.Context) (*connection, hcl.Diagnostics) {
	defer timing.Start(ctx, timing.Provider(f.addr.Short()), "start")()
	conn, err := f.connect(ctx)
	if err != nil {
		return nil, diag.Errorf(diag.Nowhere, "Cannot start the provider", "The provider %s did not start: %s", f.addr.Short(), err)
	}
	return conn, nil
}

func (f *factory) Start(ctx context.Context) (provider.Provider, hcl.Diagnostics) {
	f.mu.Lock()
	diags := f.declare(ctx)
	declared, conn := f.declared, f.spare
	f.spare = nil
	f.mu.Unlock()
	if diags.HasErrors() {
		return nil, diags
	}
	if conn != nil {
		return &client{conn, declared}, diags
	}
	conn, diags = f.open(ctx)
	if diags.HasErrors() {
		return nil, diags
	}
	// Older providers set themselves up while they answer this call.
	if !declared.schemaOptional {
		if diags := conn.call(ctx, "GetProviderSchema", &emptypb.Empty{}, &emptypb.Empty{}); diags.HasErrors() {
			conn.close()
			return nil, diags
		}
	}
	return &client{conn, declared}, nil
}

func (f *factory) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.spare != nil {
		f.spare.close()
		f.spare = nil
	}
}
