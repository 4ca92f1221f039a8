// Package worker does the phases of runs: it gives loam a box with the run's files, variables and token, and keeps what comes of it.
// It has neither the database nor the key. All that it knows comes from a Dispatcher, so the server's own workers and agents are alike.
package worker

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"

	"loam/internal/server/base/fault"
	"loam/internal/server/run"
	"loam/internal/server/run/providercache"
	"loam/internal/server/run/sandbox"
)

// Dispatcher is the server, as a worker has it. Package dispatch implements it within the server's process, and package
// agent over HTTPS. It answers only about the jobs that this worker has claimed. A fault.Unavailable asks the worker to wait.
type Dispatcher interface {
	// Claim starts the next job that fits an offer. It gives nil if there is none.
	Claim(context.Context, run.Offer) (*run.Assignment, error)
	// Input returns run.ConfigurationInput to a plan, and run.Files or run.PlanFile to an apply.
	Input(context.Context, run.Job, run.ArtifactName) ([]byte, error)

	// Sign and Fetch stand in for an SSH key and for the tokens of connections, until a plan calls EndInstall.
	Sign(context.Context, run.Job, run.Challenge) (run.Signature, error)
	Fetch(w http.ResponseWriter, r *http.Request, job run.Job, path string) error
	EndInstall(context.Context, run.Job, run.Installed) (run.Learned, error)

	Heartbeat(context.Context, run.Job) error
	// Order says whether a phase may go on.
	Order(context.Context, run.Job) (run.Order, error)
	// AppendLog takes whole lines. Batches count from 0, and one that comes again is left out.
	AppendLog(ctx context.Context, job run.Job, batch int, lines []byte) error
	// Finish does nothing if the phase has already ended.
	Finish(context.Context, run.Job, run.Outcome) error
}

// Worker does the jobs of runs. Call Listen and Prepare before TakeJobs.
type Worker struct {
	Config
	Dispatcher Dispatcher
	// Poll is how soon a free slot finds a job.
	Poll time.Duration
	// Single makes TakeJobs return after one job.
	Single bool
	// URL is where the server is. Runs reach it through API instead, whose services at an origin are ServicesAt.
	URL        *url.URL
	API        http.Handler
	ServicesAt func(origin string) map[string]string
	// Secrets are values that the Dispatcher does not know of, and that the worker must therefore hide itself.
	Secrets []string
	// Unfit says why every run must fail, if it must.
	Unfit error
	Log   *slog.Logger

	loopback
	sandbox sandbox.Sandbox
	// providers is nil if there is no cache.
	providers *providercache.Cache
	// installation is the operator's part of a run's CLI configuration.
	installation string
}

// longest is how long a phase can last.
func (w *Worker) longest() time.Duration { return w.TimeLimit + 2*applyGrace }

// work does a phase, and records what came of it. When stopping ends, the phase has Drain to finish.
func (w *Worker) work(stopping context.Context, assignment *run.Assignment) error {
	ctx := context.WithoutCancel(stopping)
	p := &phase{Worker: w, Assignment: assignment, log: &logWriter{}, stopping: stopping, interrupt: make(chan struct{}), kill: make(chan struct{})}
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	go p.watch(watching)
	logging, stopLogging := context.WithCancel(ctx)
	var logger sync.WaitGroup
	logger.Go(func() { p.keepSendingLog(logging) })
	outcome := p.do(ctx)
	outcome = outcome.Masked(p.masker)
	stopLogging()
	logger.Wait()
	p.log.endLine()
	err := p.persist(ctx, func() error {
		if err := p.flushLog(ctx); err != nil {
			return err
		}
		return w.Dispatcher.Finish(ctx, p.Job, outcome)
	})
	return fault.NotFound.Ignore(err) // The workspace may have been deleted.
}
