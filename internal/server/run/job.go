package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/riverqueue/river"

	"loam/internal/server/auth"
	"loam/internal/server/fault"
	"loam/internal/server/store"
	"loam/internal/server/workspace"
)

// Queue holds the jobs of runs, so that they keep no other job waiting.
const Queue = "runs"

// Job asks a worker to do a phase. It may be delivered twice, since Claim gives a phase only once.
type Job struct {
	RunID string `json:"run_id"`
	Phase Phase  `json:"phase"`
}

// Kind implements river.JobArgs.
func (Job) Kind() string { return "run" }

// InsertOpts implements river.JobArgsWithInsertOpts. Sweep repeats a job that was lost.
func (Job) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: Queue, MaxAttempts: 1} }

// Assignment is a phase that a worker has claimed.
type Assignment struct {
	Job
	Run       *Run
	Workspace *workspace.Workspace
	Variables []Variable
	// Token is for the phase's own use of the API.
	Token string
}

// Claim starts a queued phase, with a token that lasts at most so long. It returns nil if the phase is not queued.
func (s *Service) Claim(ctx context.Context, job Job, life time.Duration) (claimed *Assignment, err error) {
	err = s.Hold(ctx, auth.System, job.RunID, workspace.Read, func(ctx context.Context, w *workspace.Workspace, r *Run) error {
		if r.StatusOf(job.Phase) != PhaseQueued {
			return nil
		}
		claimed = &Assignment{Job: job, Run: r, Workspace: w, Token: auth.NewSecret()}
		if variables, err := s.artifact(ctx, r.ID, runVariables); err != nil {
			return err
		} else if err := json.Unmarshal(variables, &claimed.Variables); err != nil {
			return err
		}
		token := &auth.Token{OwnerID: r.ID, WorkspaceID: w.ID, Applies: job.Phase == ApplyPhase, ExpiresAt: store.Now().Add(life)}
		if err := s.Accounts.Issue(ctx, token, claimed.Token); err != nil {
			return err
		}
		*r.phase(job.Phase), r.HeartbeatAt = PhaseRunning, store.Now()
		if job.Phase == ApplyPhase {
			return s.move(ctx, w, r, Event{Status: Applying})
		}
		r.BaseStateID = w.CurrentStateID
		return s.move(ctx, w, r, Event{Status: Planning})
	})
	if fault.NotFound.Is(err) { // The workspace has been deleted.
		return nil, nil
	}
	return claimed, err
}

// Heartbeat records that a run's worker is alive.
func (s *Service) Heartbeat(ctx context.Context, id string) error {
	return s.DB.Exec(ctx, `UPDATE runs SET heartbeat_at = $1 WHERE id = $2`, store.Now(), id)
}

// Outcome is what came of a phase.
type Outcome struct {
	Failed bool
	// Reason says why it failed, if its log does not.
	Reason string
	// Summary and Artifacts are those of a plan, even of one that failed.
	Summary
	Artifacts map[ArtifactName][]byte
}

// Finish ends a phase. It does nothing if that has already ended.
func (s *Service) Finish(ctx context.Context, job Job, outcome Outcome) error {
	return s.Hold(ctx, auth.System, job.RunID, workspace.Read, func(ctx context.Context, w *workspace.Workspace, r *Run) error {
		if r.StatusOf(job.Phase) != PhaseRunning {
			return nil
		}
		for name, data := range outcome.Artifacts {
			if err := s.putArtifact(ctx, r.ID, name, data); err != nil {
				return err
			}
		}
		if job.Phase == PlanPhase {
			r.Summary = outcome.Summary
		}
		switch {
		case r.CanceledAt != 0 && (outcome.Failed || job.Phase == PlanPhase):
			return s.end(ctx, w, r, Event{Status: Canceled}, r.Reason)
		case outcome.Failed:
			return s.end(ctx, w, r, Event{Status: Errored}, outcome.Reason)
		}
		r.Reason = "" // An apply may finish although it was cancelled.
		if err := s.Accounts.RevokeAll(ctx, r.ID); err != nil {
			return err
		}
		if *r.phase(job.Phase) = PhaseFinished; !r.awaitsChecks() {
			if err := s.closePhase(ctx, r, job.Phase, PhaseFinished); err != nil {
				return err
			}
		}
		if job.Phase == PlanPhase {
			return s.reach(ctx, w, r, PostPlan)
		}
		if err := s.Workspaces.Audit(ctx, auth.System, w, "run.apply", r.ID, ""); err != nil {
			return err
		}
		return s.end(ctx, w, r, Event{Status: Applied}, "")
	})
}

// Vanished ends the run that has the lock of a held workspace, because its apply has gone silent.
func (s *Service) Vanished(ctx context.Context, w *workspace.Workspace) error {
	r, err := s.Load(ctx, w.HolderID)
	if err != nil {
		return err
	}
	return s.lose(ctx, w, r)
}

func (s *Service) lose(ctx context.Context, w *workspace.Workspace, r *Run) error {
	reason := "The worker stopped answering."
	if r.is(Applying) {
		reason += " What the apply had finished is in the state. It is not tried again: start a new run."
	}
	if err := s.Workspaces.Audit(ctx, auth.System, w, "run.lose", r.ID, string(r.Status)); err != nil {
		return err
	}
	return s.end(ctx, w, r, Event{Status: Errored}, reason)
}

// Sweep ends the runs whose workers have been silent for so long. A job that has waited as long is queued
// once more, since a worker may have died between taking it and claiming its phase.
func (s *Service) Sweep(ctx context.Context, silence time.Duration) error {
	var ids []string
	since := store.Now().Add(-silence)
	err := s.DB.Select(ctx, &ids, `SELECT id FROM runs WHERE ended_at = 0 AND status IN ($1, $2, $3, $4) AND heartbeat_at < $5`,
		PlanQueued, Planning, ApplyQueued, Applying, since)
	for _, id := range ids {
		err = errors.Join(err, s.Hold(ctx, auth.System, id, workspace.Read, func(ctx context.Context, w *workspace.Workspace, r *Run) error {
			switch {
			case r.HeartbeatAt >= since:
				return nil
			case r.Working():
				return s.lose(ctx, w, r)
			case r.is(PlanQueued):
				return cmp.Or(s.Heartbeat(ctx, id), s.DB.Enqueue(ctx, Job{id, PlanPhase}, nil))
			case r.is(ApplyQueued):
				return cmp.Or(s.Heartbeat(ctx, id), s.DB.Enqueue(ctx, Job{id, ApplyPhase}, nil))
			}
			return nil
		}))
	}
	return err
}
