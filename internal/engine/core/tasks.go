package core

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/graph"
	"loam/internal/base/pace"
	"loam/internal/base/timing"
	"loam/internal/lang/eval"
)

var skipped = &hcl.Diagnostic{Severity: hcl.DiagError, Summary: "Skipped", Detail: "This work was left undone."}

// Skipped is the error of work that is left undone for a reason that is reported elsewhere, or not at all.
// Like any error it holds back what depends on the work, but Run and Close drop it, so the user never sees it.
func Skipped() hcl.Diagnostics { return hcl.Diagnostics{skipped} }

// OnlySkipped reports whether diags has no error but that of Skipped.
func OnlySkipped(diags hcl.Diagnostics) bool { return !withoutSkipped(slices.Clone(diags)).HasErrors() }

func withoutSkipped(diags hcl.Diagnostics) hcl.Diagnostics {
	return slices.DeleteFunc(diags, func(d *hcl.Diagnostic) bool { return d == skipped })
}

// collector gathers the diagnostics of several goroutines.
type collector struct {
	mu    sync.Mutex
	diags hcl.Diagnostics
}

func (c *collector) add(diags hcl.Diagnostics) {
	if len(diags) > 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.diags = append(c.diags, diags...)
	}
}

// Each calls do for every item, on at most workers goroutines. A failure does not hold back the other items.
func Each[T any](workers int, items []T, do func(T) hcl.Diagnostics) hcl.Diagnostics {
	var all collector
	graph.Each(workers, items, func(item T) bool {
		all.add(do(item))
		return true
	})
	return all.diags
}

// Tasks is work in the shape of a graph. A task is a node of that graph.
type Tasks interface {
	Do(task int) hcl.Diagnostics
	// ToleratesFailure reports whether a task runs although one that it needs has failed or was skipped.
	ToleratesFailure(task, failed int) bool
	// Describe names a task in logs and timings. The verb is empty for one that does no work.
	Describe(task int) (verb, subject string)
	// Work lists what a task may ask of providers.
	Work(task int) []Work
}

// Work is some calls to a provider about one type.
type Work struct {
	// Provider stands for all the instances of its block if it has no key.
	Provider addr.ProviderInstance
	Type     string
	// Reads is set if they read.
	Reads bool
}

// WorkOf is the work on all the instances of a resource.
func WorkOf(r *eval.Resource) Work {
	return Work{Provider: addr.ProviderInstance{ProviderConfig: r.Provider.Addr}, Type: r.Addr.Type}
}

// Run does the tasks of a plan. One that fails holds back all that need it, and no others.
func (s *Session) Run(g *graph.Graph, tasks Tasks) hcl.Diagnostics {
	run := s.NewTaskRun(g, tasks)
	run.VisitAll()
	s.checkUnusedProviders()
	return run.End()
}

// TaskRun is Run for a caller that decides when each task has its turn.
type TaskRun struct {
	session     *Session
	graph       *graph.Graph
	tasks       Tasks
	do          func(task int) hcl.Diagnostics
	reportTimes func()
	succeeded   []bool
	all         collector
}

// NewTaskRun starts no task.
func (s *Session) NewTaskRun(g *graph.Graph, tasks Tasks) *TaskRun {
	r := &TaskRun{session: s, graph: g, tasks: tasks, do: tasks.Do, reportTimes: func() {}, succeeded: make([]bool, g.Len())}
	for task := range g.Len() {
		for _, work := range tasks.Work(task) {
			s.processes.Expect(work.Provider)
		}
	}
	if s.debug {
		r.do = func(task int) hcl.Diagnostics { return s.doLogged(tasks, task) }
	}
	if s.timings != nil {
		r.do, r.reportTimes = s.timed(g, tasks, r.do)
	}
	return r
}

// VisitAll gives every task its turn. A task that waits for a provider, or for a limit of loam.hcl, holds up only those that wait for the same.
func (r *TaskRun) VisitAll() {
	type lane struct {
		provider addr.ProviderInstance
		paced    bool
		limit    slots
	}
	s := r.session
	lanes, laneOf, workers := map[lane]int{{}: 0}, make([]int, r.graph.Len()), []int{s.Workers()}
	for task := range laneOf {
		work := r.tasks.Work(task)
		if len(work) == 0 {
			continue
		}
		key := lane{work[0].Provider, work[0].Reads && s.pacer != nil, s.limits.tightest(work[0])}
		if _, known := lanes[key]; !known {
			lanes[key], workers = len(workers), append(workers, s.Workers())
			if key.paced {
				workers[lanes[key]] = min(s.limits.mostReads(work[0]), pace.Max)
			}
		}
		laneOf[task] = lanes[key]
	}
	r.graph.RunLanes(workers, func(task int) int { return laneOf[task] }, func(task int) { r.Visit(task) })
}

// Visit does a task unless it is held back, and reports whether it succeeded.
// All that it needs must have had their turn. One that was passed over counts as failed.
func (r *TaskRun) Visit(task int) bool {
	defer func() {
		for _, work := range r.tasks.Work(task) {
			r.session.processes.Done(work.Provider)
		}
	}()
	blocks := func(need int) bool { return !r.succeeded[need] && !r.tasks.ToleratesFailure(task, need) }
	if slices.ContainsFunc(r.graph.Needs(task), blocks) || r.session.Stopping() {
		return false
	}
	diags := r.do(task)
	r.succeeded[task] = !diags.HasErrors()
	r.all.add(diags)
	return r.succeeded[task]
}

// End returns the diagnostics of the tasks.
func (r *TaskRun) End() hcl.Diagnostics {
	r.reportTimes()
	return withoutSkipped(append(r.all.diags, r.session.processes.TakeDiagnostics()...))
}

func (s *Session) doLogged(tasks Tasks, task int) hcl.Diagnostics {
	verb, subject := tasks.Describe(task)
	if verb == "" {
		return tasks.Do(task)
	}
	start := time.Now()
	slog.DebugContext(s.ctx, "step started", "step", verb, "address", subject)
	diags := tasks.Do(task)
	slog.DebugContext(s.ctx, "step finished", "step", verb, "address", subject, "failed", diags.HasErrors(), "took", time.Since(start))
	return diags
}

// timed makes do note the times of the tasks. Once they have run, report adds their critical path to the timings.
func (s *Session) timed(g *graph.Graph, tasks Tasks, do func(int) hcl.Diagnostics) (timedDo func(int) hcl.Diagnostics, report func()) {
	starts, ends := make([]time.Duration, g.Len()), make([]time.Duration, g.Len())
	timedDo = func(task int) hcl.Diagnostics {
		starts[task] = s.timings.Now()
		defer func() { ends[task] = s.timings.Now() }()
		return do(task)
	}
	return timedDo, func() {
		var path []timing.Span
		for _, task := range g.CriticalPath(func(task int) int64 { return int64(ends[task]) }) {
			verb, subject := tasks.Describe(task)
			took := ends[task] - starts[task]
			if verb != "" && took > 0 && (verb != "evaluate" || took >= time.Millisecond) {
				path = append(path, timing.Span{Name: verb, Subject: subject, Start: starts[task], Took: took})
			}
		}
		s.timings.ExtendPath(path...)
	}
}
