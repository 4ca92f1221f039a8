package core

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/pace"
	"loam/internal/base/timing"
	"loam/internal/engine/moves"
	"loam/internal/engine/processes"
	"loam/internal/lang/eval"
	"loam/internal/model/schema"
	"loam/internal/model/state"
	"loam/internal/provider"
	"loam/internal/provider/builtin"
	"loam/internal/provider/provisioner"
)

// Session is one validation, plan, import or apply: what all its walks over the program share.
type Session struct {
	Setup
	// Program and Removals are set by Compile.
	Program  *eval.Program
	Removals moves.Removed
	// RemovalErrors holds the errors of removed blocks, which stop a plan but not a validation.
	RemovalErrors hcl.Diagnostics
	Began         time.Time
	// Interrupt is cancelled when nothing new may start. Halt cancels it.
	Interrupt context.Context
	Halt      context.CancelFunc

	// caller is the context that the session was given. Providers get ctx, which is never cancelled.
	caller, ctx context.Context
	// timings is nil without -timings.
	timings *timing.Recorder
	// debug is set if debug logs are kept.
	debug     bool
	processes *processes.Pool
	// pacer is nil in an apply, and under -parallelism. The three kinds of slots are then the same.
	pacer                       *pace.Pacer
	slots, dataSlots, readSlots slots
	limits                      limits

	ephemeralsMu sync.Mutex
	// ephemerals holds the open ephemeral resources, in the order of their opening.
	ephemerals []*openEphemeral
}

// NewSession starts nothing yet. The session must be closed.
func NewSession(ctx context.Context, setup Setup) *Session {
	paced := setup.Parallelism == 0 && !setup.Applies
	setup.Parallelism = cmp.Or(setup.Parallelism, DefaultParallelism)
	if setup.Config.UsesStore() {
		setup.Providers = builtin.WithStore(setup.Providers)
	}
	s := &Session{
		Setup: setup, Began: time.Now(), caller: ctx, ctx: context.WithoutCancel(ctx),
		timings: timing.From(ctx), debug: slog.Default().Enabled(ctx, slog.LevelDebug),
		slots: make(slots, setup.Parallelism), limits: newLimits(setup.Rules),
	}
	s.Interrupt, s.Halt = context.WithCancel(ctx)
	s.dataSlots, s.readSlots = s.slots, s.slots
	maxActive := s.Parallelism
	if paced {
		s.pacer = pace.New(cmp.Or(setup.Pace, new(pace.Shared)))
		s.dataSlots, s.readSlots, maxActive = make(slots, s.Parallelism), nil, math.MaxInt
	}
	s.processes = processes.New(ctx, processes.Options{
		Factories: setup.Providers, Megabytes: cmp.Or(setup.Megabytes, ProviderMegabytes()), MaxActive: maxActive,
		KeepOne: !setup.Applies, Pacer: s.pacer, LogCalls: s.debug, Skipped: Skipped,
	})
	return s
}

// Compile loads the providers' schemas and compiles the configuration, for the objects in a state.
// With generate, an import block may name a resource that is not declared.
func (s *Session) Compile(stored *state.State, generate bool) hcl.Diagnostics {
	defer s.LogPhase("compile")()
	diags := s.Config.Validate()
	if diags.HasErrors() {
		return diags
	}
	schemas, more := s.loadSchemas()
	diags = append(diags, more...)
	if diags.HasErrors() {
		return diags
	}
	s.Removals, s.RemovalErrors = moves.Removals(s.Config)
	s.Program, more = eval.Compile(s.Config, eval.CompileOptions{
		Schemas: schemas, Provisioners: provisioner.Schemas(), Stored: StoredProviders(stored), Generate: generate,
	})
	return append(diags, more...)
}

// StoredProviders lists the provider configurations of the objects in a state.
func StoredProviders(s *state.State) []addr.ProviderConfig {
	found := map[addr.ProviderConfig]bool{}
	for _, object := range s.Objects {
		found[object.Provider.ProviderConfig] = true
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b addr.ProviderConfig) int { return strings.Compare(a.String(), b.String()) })
}

func (s *Session) loadSchemas() (schema.Set, hcl.Diagnostics) {
	var mu sync.Mutex
	schemas := schema.Set{}
	return schemas, Each(len(s.Providers), slices.Collect(maps.Keys(s.Providers)), func(source addr.Provider) hcl.Diagnostics {
		offered, diags := s.Providers[source].Schema(s.ctx)
		mu.Lock()
		defer mu.Unlock()
		schemas[source] = offered
		return diags
	})
}

// Interrupted is the error of work that was asked to stop.
func Interrupted() hcl.Diagnostics {
	return diag.Errorf(diag.Nowhere, "Interrupted", "Loam was asked to stop, so it started nothing more. All that finished is kept.")
}

// Close ends all that the session started. It takes the diagnostics of the session's work, and
// returns them as the user is to see them. An interrupted run counts as a failed one.
func (s *Session) Close(diags hcl.Diagnostics) hcl.Diagnostics {
	if s.caller.Err() != nil {
		diags = append(diags, Interrupted()...)
	}
	for _, l := range slices.Backward(s.ephemerals) { // A later one may depend on an earlier one.
		diags = append(diags, l.release()...)
	}
	s.processes.Close()
	diags = append(diags, s.processes.TakeDiagnostics()...)
	s.recordPace()
	s.Halt()
	return diag.Sorted(withoutSkipped(diags))
}

// Stopping reports whether the run was interrupted or halted.
func (s *Session) Stopping() bool { return s.Interrupt.Err() != nil }

// Unconfigured returns a process of a provider for the calls that need no configuration.
func (s *Session) Unconfigured(source addr.Provider) (provider.Provider, hcl.Diagnostics) {
	return s.processes.Unconfigured(source)
}

// CallContext is the context of a provider call for an instance. It is never cancelled.
func (s *Session) CallContext(at addr.Instance) context.Context {
	if s.timings == nil && !s.debug {
		return s.ctx
	}
	return provider.WithSubject(s.ctx, at)
}

// LogPhase logs the start of a phase, and returns the function that logs its end.
func (s *Session) LogPhase(name string) (end func()) {
	start := time.Now()
	slog.DebugContext(s.ctx, "phase started", "phase", name)
	return func() { slog.DebugContext(s.ctx, "phase finished", "phase", name, "took", time.Since(start)) }
}
