// Package suite runs test files: each run block is a plan or an apply on a
// state that is kept apart from the real one, and destroyed when its file ends.
//
// A Runner runs files, a fileRun schedules the run blocks of one, and an
// attempt carries out one block as one dialect of the test language reads it.
package suite

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"loam/internal/base/addr"
	"loam/internal/engine"
	"loam/internal/lang/config"
	"loam/internal/model/schema"
	"loam/internal/ops/suite/result"
	"loam/internal/storage/backend"
)

// Runner runs test files.
type Runner struct {
	// Engine is the model for each run's own. Its Providers, and Schemas, must cover every file.
	Engine  engine.Engine
	Schemas schema.Set
	// Values holds the variables from the environment, variables files and flags. RootValues lacks the test directory's files.
	Values, RootValues config.Values
	Verbose            bool
	// Cipher encrypts the journals of real objects.
	Cipher backend.Cipher
	// KeepLeftover is given each state that was not cleaned up, and reports whether its objects are now on record elsewhere.
	KeepLeftover func(result.Leftover) (kept bool)

	mu sync.Mutex
	// shared holds the processes that mocks share.
	shared map[addr.Provider]*sharedFactory
	// alone is the latest file that may have made real objects.
	alone *fileRun
}

// Run runs files, and gives their outcomes to done in order. A file that could affect another runs alone,
// and is cleaned up before the next starts. Other files run side by side. Once ctx is cancelled, runs are skipped.
func (r *Runner) Run(ctx context.Context, files []*config.TestFile, done func(*result.File)) (outcomes []*result.File) {
	report := func(outcome *result.File) {
		outcomes = append(outcomes, outcome)
		done(outcome)
	}
	var waiting []*fileRun
	for _, file := range files {
		f := newFileRun(r, file)
		if !slices.ContainsFunc(f.blocks, (*blockRun).needsToRunAlone) {
			waiting = append(waiting, f)
			continue
		}
		r.runSideBySide(ctx, waiting, report)
		waiting = nil
		r.mu.Lock()
		r.alone = f
		r.mu.Unlock()
		report(f.runInBestDialect(ctx))
		f.cleanUp(ctx)
	}
	r.runSideBySide(ctx, waiting, report)
	return outcomes
}

// runSideBySide takes files that make nothing real, and so need no clean-up.
func (r *Runner) runSideBySide(ctx context.Context, files []*fileRun, report func(*result.File)) {
	outcomes := make([]chan *result.File, len(files))
	for i := range outcomes {
		outcomes[i] = make(chan *result.File, 1)
	}
	go func() {
		var group errgroup.Group
		group.SetLimit(min(r.Engine.Slots(), runtime.GOMAXPROCS(0)))
		for i, f := range files {
			group.Go(func() error {
				outcomes[i] <- f.runInBestDialect(ctx)
				return nil
			})
		}
	}()
	for _, outcome := range outcomes {
		report(<-outcome)
	}
}

// Abandon gives up the states that still hold real objects. It may be called beside Run.
func (r *Runner) Abandon() {
	r.mu.Lock()
	f := r.alone
	r.mu.Unlock()
	if f == nil {
		return
	}
	for _, live := range f.states.latestFirst() {
		f.states.release(live, nil, r.KeepLeftover)
	}
}
