package gate

import (
	"context"
	"fmt"
	"time"

	"github.com/riverqueue/river"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
)

const (
	// attempts is how often a task is asked, or an evaluation begun. River waits 1, 16 and 81 seconds between them.
	attempts = 4
	// evaluationLimit is for all the policies of a stage, with the wait for a worker.
	evaluationLimit = 10 * time.Minute
	// silences is how many times Service.TaskSilence a task has in all, if it keeps reporting.
	silences = 6
)

type (
	askJob struct {
		StageID  string `json:"stage_id"`
		ResultID string `json:"result_id"`
	}
	evaluateJob struct {
		StageID string `json:"stage_id"`
	}
	// expireJob is what ends a stage whose task is silent, or whose policies take too long.
	expireJob struct {
		StageID string `json:"stage_id"`
	}
)

func (askJob) Kind() string      { return "gate.ask" }
func (evaluateJob) Kind() string { return "gate.evaluate" }
func (expireJob) Kind() string   { return "gate.expire" }

// AddWorkers registers the jobs of stages.
func (s *Service) AddWorkers(workers *river.Workers) {
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[askJob]) error {
		ask := func() error { return s.ask(ctx, job.Args, job.Attempt >= job.MaxAttempts) }
		return fault.NotFound.Ignore(s.withHeartbeat(ctx, check(job.Args), ask))
	}))
	river.AddWorker(workers, &evaluator{service: s})
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[expireJob]) error {
		return fault.NotFound.Ignore(s.expire(ctx, job.Args.StageID))
	}))
}

type evaluator struct {
	river.WorkerDefaults[evaluateJob]
	service *Service
}

func (*evaluator) Timeout(*river.Job[evaluateJob]) time.Duration { return evaluationLimit }

func (e *evaluator) Work(ctx context.Context, job *river.Job[evaluateJob]) error {
	evaluate := func() error { return e.service.evaluate(ctx, job.Args.StageID, job.Attempt >= job.MaxAttempts) }
	return fault.NotFound.Ignore(e.service.withHeartbeat(ctx, check{StageID: job.Args.StageID}, evaluate))
}

func (s *Service) enqueue(ctx context.Context, st *Stage) error {
	for _, result := range st.Tasks {
		if err := s.DB.Enqueue(ctx, askJob{st.ID, result.ID}, &river.InsertOpts{MaxAttempts: attempts}); err != nil {
			return err
		}
	}
	if st.PolicyStatus == Running {
		if err := s.DB.Enqueue(ctx, evaluateJob{st.ID}, &river.InsertOpts{MaxAttempts: attempts}); err != nil {
			return err
		}
	}
	return s.DB.Enqueue(ctx, expireJob{st.ID}, &river.InsertOpts{ScheduledAt: s.nextDeadline(st).UTC()})
}

func (s *Service) deadline(st *Stage, result *Result) store.Time {
	return min(result.UpdatedAt.Add(s.TaskSilence), st.StartedAt.Add(silences*s.TaskSilence))
}

// nextDeadline is the first among the checks of a busy stage.
func (s *Service) nextDeadline(st *Stage) store.Time {
	next := st.StartedAt.Add(evaluationLimit + silences*s.TaskSilence)
	if st.PolicyStatus == Running {
		next = st.StartedAt.Add(evaluationLimit)
	}
	for _, result := range st.Tasks {
		if result.Status == Running {
			next = min(next, s.deadline(st, result))
		}
	}
	return next
}

// expire ends the checks that are overdue, and comes back for the others.
func (s *Service) expire(ctx context.Context, stageID string) error {
	var next store.Time
	err := s.hold(ctx, auth.System, stageID, func(ctx context.Context, h stageInRun) error {
		if h.Status == Failed && h.r.Stage() == h.At { // See clientLag.
			return s.Runs.Resume(ctx, h.w, h.r, run.Failed)
		} else if h.Status != Running {
			return nil
		}
		if err := s.endOverdue(ctx, h); err != nil {
			return err
		}
		if h.busy() {
			next = s.nextDeadline(h.Stage)
		}
		return s.conclude(ctx, h)
	})
	if err != nil || next == 0 {
		return err
	}
	return river.JobSnooze(max(time.Until(next.UTC()), 0))
}

func (s *Service) endOverdue(ctx context.Context, h stageInRun) error {
	st, now := h.Stage, store.Now()
	for _, result := range st.Tasks {
		if result.Status != Running || s.deadline(st, result) > now {
			continue
		}
		result.Status = Errored
		result.Message = fmt.Sprintf("The task gave no result in time. It has %s between reports, and %s in all.", s.TaskSilence, silences*s.TaskSilence)
		if err := s.saveResult(ctx, result); err != nil {
			return err
		}
	}
	if st.PolicyStatus != Running || st.StartedAt.Add(evaluationLimit) > now {
		return nil
	}
	return s.recordUnevaluated(ctx, h, fmt.Sprintf("The policies were not evaluated within %s.", evaluationLimit))
}
