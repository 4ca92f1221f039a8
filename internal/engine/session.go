package engine

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/addr"
	"loam/internal/diag"
	"loam/internal/eval"
	"loam/internal/event"
	"loam/internal/graph"
	"loam/internal/moves"
	"loam/internal/schema"
	"loam/internal/state"
	"loam/internal/timing"
)

// session is one call of an Engine's method: what its walks over the program share.
type session struct {
	*Engine
	// interrupt is cancelled to start nothing new. Provider calls get ctx, which never is.
	interrupt, ctx context.Context
	halt           context.CancelFunc
	began          time.Time
	// timings is nil without -timings.
	timings *timing.Recorder

	program  *eval.Program
	removals moves.Removed
	// stillDeclared holds the errors of removed blocks, which stop a plan but not validate.
	stillDeclared hcl.Diagnostics
	processes     *processes
	leases        leases
	// rounds is nil without -refresh=changed.
	rounds *rounds
	// slots holds a token for each provider operation under way.
	slots chan struct{}

	mu    sync.Mutex
	diags hcl.Diagnostics
}

// open compiles the configuration, for objects stored in s. Close the session even if that fails.
func (e *Engine) open(ctx context.Context, s *state.State, generate bool) (*session, bool) {
	se := e.newSession(ctx)
	return se, se.compile(s, generate)
}

func (e *Engine) newSession(ctx context.Context) *session {
	parallelism := e.Parallelism
	if parallelism <= 0 {
		parallelism = DefaultParallelism
	}
	se := &session{Engine: e, ctx: context.WithoutCancel(ctx), began: time.Now(), slots: make(chan struct{}, parallelism)}
	se.interrupt, se.halt = context.WithCancel(ctx)
	se.timings = timing.From(ctx)
	se.processes = newProcesses(ctx, e.Providers)
	return se
}

func (s *session) compile(stored *state.State, generate bool) bool {
	if !s.report(s.Config.Validate()) {
		return false
	}
	options := eval.CompileOptions{Stored: storedProviders(stored), Generate: generate}
	if options.Schemas = s.loadSchemas(); s.failed() {
		return false
	}
	var diags hcl.Diagnostics
	s.removals, s.stillDeclared = moves.Removals(s.Config)
	s.program, diags = eval.Compile(s.Config, options)
	return s.report(diags)
}

func storedProviders(s *state.State) []addr.ProviderConfig {
	found := map[addr.ProviderConfig]bool{}
	for _, object := range s.Objects {
		found[object.Provider.ProviderConfig] = true
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b addr.ProviderConfig) int { return strings.Compare(a.String(), b.String()) })
}

func (s *session) loadSchemas() schema.Set {
	schemas := schema.Set{}
	graph.Each(len(s.Providers), slices.Collect(maps.Keys(s.Providers)), func(source addr.Provider) bool {
		offered, diags := s.Providers[source].Schema(s.ctx)
		s.mu.Lock()
		schemas[source] = offered
		s.mu.Unlock()
		return s.report(diags)
	})
	return schemas
}

// close ends all that the session started, and returns its diagnostics in the order of their places.
func (s *session) close() hcl.Diagnostics {
	s.releaseLeases()
	s.processes.close()
	s.halt()
	return diag.Tidy(s.diags)
}

// report keeps diags, and says whether they are free of errors.
func (s *session) report(diags hcl.Diagnostics) bool {
	if len(diags) == 0 {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.diags = append(s.diags, diags...)
	return !diags.HasErrors()
}

func (s *session) failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.diags.HasErrors()
}

func (s *session) stopping() bool { return s.interrupt.Err() != nil }

// reportInterruption makes an interrupted run a failed one.
func (s *session) reportInterruption(ctx context.Context) {
	if ctx.Err() != nil {
		s.report(diag.Errorf(diag.Nowhere, "Interrupted", "Loam was asked to stop, so it started nothing more. All that finished is kept."))
	}
}

// workers is how many goroutines keep every slot full while others evaluate or wait for the journal.
func (s *session) workers() int { return 2 * cap(s.slots) }

// inSlot runs one provider operation within the limit of -parallelism, unless the run is stopping.
func (s *session) inSlot(operation func() bool) bool {
	s.slots <- struct{}{}
	defer func() { <-s.slots }()
	return !s.stopping() && operation()
}

func (s *session) emit(e event.Event) {
	if s.Events != nil {
		s.Events(e)
	}
}

// announce emits the start of some work on an object, and returns the function that emits its end.
func (s *session) announce(e event.Event) (end func(ok bool, idKey, id string)) {
	s.emit(e)
	start := time.Now()
	return func(ok bool, idKey, id string) {
		if e.Stage, e.Elapsed, e.IDKey, e.ID = event.Failed, time.Since(start), idKey, id; ok {
			e.Stage = event.Done
		}
		s.emit(e)
	}
}

// track is announce for an object whose id a reader may see.
func (s *session) track(op event.Op, at addr.Object, before object) (end func(ok bool, after object)) {
	e := event.Event{Op: op, Object: at}
	e.IDKey, e.ID = s.observe(at, before)
	finish := s.announce(e)
	return func(ok bool, after object) {
		idKey, id := s.observe(at, after)
		finish(ok, idKey, id)
	}
}

// observe shows an object to Observe, and returns its id.
func (s *session) observe(at addr.Object, o object) (idKey, id string) {
	if s.Observe != nil && o.exists() {
		s.Observe(s.program.Schemas, at.Resource, o.planValue())
	}
	if s.Confide != nil && o.exists() {
		s.Confide(o.Value, o.Sensitive)
	}
	return o.id()
}

// confide shows a configuration to Confide. Its secrets are the marked paths, and what its schema names.
func (s *session) confide(shape *schema.Block, config cty.Value, marked ...[]cty.Path) {
	if s.Confide != nil {
		s.Confide(config, slices.Concat(append(marked, shape.SensitivePaths(config), shape.WriteOnlyPaths(config))...))
	}
}

// walk is one pass over the program, with a table of its own.
type walk struct {
	*session
	table *eval.Table
	// facts is indexed by node, and set for resources.
	facts []*facts
	// deferring leaves a provider unconfigured if its configuration is not known.
	deferring bool

	clientsMu sync.RWMutex
	clients   map[addr.ProviderInstance]*client
	// unknownProviders holds the provider blocks that were left unconfigured.
	unknownProviders map[*eval.Provider]bool
}

func (s *session) newWalk(options eval.Options) *walk {
	w := &walk{session: s, clients: map[addr.ProviderInstance]*client{}, unknownProviders: map[*eval.Provider]bool{}}
	options.Workspace, options.Cwd, options.Functions = s.Workspace, s.Cwd, w
	w.table = eval.NewTable(s.program, options)
	// A provider's function may be given a secret variable, and a provisioner may find it in the environment.
	for name, input := range options.Inputs {
		if v := s.Config.Variables[name]; s.Confide != nil && v != nil && (v.Sensitive || v.Ephemeral) && input.Value != cty.NilVal {
			s.Confide(input.Value, []cty.Path{nil})
		}
	}
	return w
}

// tasks is a graph with something to do at each node. It begins with a task
// for each node of the program, under the same number.
type tasks struct {
	graph.Graph
	// do is nil where a task only joins others.
	do []func() bool
	// despite, where a task has an entry, says whether it can do without one that it needs and that failed.
	despite map[int]func(failed int) bool
	// spans holds the names of tasks, if they are timed.
	spans map[int]*timing.Span
}

func (w *walk) newTasks() *tasks {
	t := &tasks{despite: map[int]func(int) bool{}}
	if w.timings != nil {
		t.spans = map[int]*timing.Span{}
	}
	for range w.program.Nodes {
		t.add(nil)
	}
	return t
}

func (t *tasks) add(do func() bool, needs ...int) int {
	task := t.Add()
	t.do = append(t.do, do)
	t.Need(task, needs...)
	return task
}

// run does the tasks. One that fails holds back all that need it, and no others.
func (w *walk) run(t *tasks) {
	defer w.timed(t)()
	done := make([]bool, t.Len())
	t.Run(w.workers(), func(task int) {
		despite := t.despite[task]
		held := slices.ContainsFunc(t.Needs(task), func(other int) bool { return !done[other] && (despite == nil || !despite(other)) })
		done[task] = !held && !w.stopping() && (t.do[task] == nil || t.do[task]())
	})
}

// evaluate is the task of a node that is not a resource.
func (w *walk) evaluate(node eval.Node) bool {
	if p, ok := node.(*eval.Provider); ok {
		return w.configureProvider(p)
	}
	return w.report(w.table.Evaluate(node))
}

// publish gives a resource the value that its instances add up to.
func publish(scope *eval.Scope, r *eval.Resource, instances map[addr.Key]cty.Value, absent cty.Value) {
	scope.Set(r, eval.Collect(r.Config.Kind(), instances, absent))
}
