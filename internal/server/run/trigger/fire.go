package trigger

import (
	"context"

	"github.com/riverqueue/river"

	"loam/internal/server/base/fault"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/workspace"
)

// fireJob makes the run in a transaction of its own, since none may hold two workspaces.
type fireJob struct {
	TriggerID   string `db:"id" json:"trigger_id"`
	WorkspaceID string `db:"workspace_id" json:"workspace_id"`
}

func (fireJob) Kind() string { return "trigger.fire" }

// AddWorkers registers the job that makes triggered runs.
func (s *Service) AddWorkers(workers *river.Workers) {
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[fireJob]) error {
		err := s.Workspaces.Hold(ctx, auth.System, job.Args.WorkspaceID, workspace.Plan, func(ctx context.Context, w *workspace.Workspace) error {
			return s.fire(ctx, w, job.Args.TriggerID)
		})
		return fault.NotFound.Ignore(err) // It may have been deleted, or an earlier job may have made the run.
	}))
}

// RunChanged implements run.Subscriber.
func (s *Service) RunChanged(ctx context.Context, w *workspace.Workspace, r *run.Run) error {
	if r.Status != run.Applied {
		return nil
	}
	var jobs []fireJob
	if err := s.DB.Select(ctx, &jobs, `UPDATE run_triggers SET fired_by = $1 WHERE source_id = $2 RETURNING id, workspace_id`, r.ID, w.ID); err != nil {
		return err
	}
	for _, job := range jobs {
		if err := s.DB.Enqueue(ctx, job, nil); err != nil {
			return err
		}
	}
	return nil
}

// fire clears the trigger with the making of its run, so a job that is repeated makes no second one.
func (s *Service) fire(ctx context.Context, w *workspace.Workspace, id string) error {
	var t Trigger
	if err := s.DB.Get(ctx, &t, selectTriggers+`t.id = $1 AND fired_by <> ''`, id); err != nil {
		return err
	}
	if err := s.DB.Exec(ctx, `UPDATE run_triggers SET fired_by = '' WHERE id = $1 AND fired_by = $2`, id, t.FiredBy); err != nil {
		return err
	}
	// The message does not name the source, which this workspace's readers may not be allowed to see.
	_, err := s.Runs.CreateIn(ctx, auth.System, w, run.Request{
		Message: "After another workspace applied " + t.FiredBy, Source: "tfe-run-trigger", AutoApply: &w.AutoApplyTriggered,
	})
	if fault.Invalid.Is(err) { // The workspace has no configuration, or no runs.
		return s.Workspaces.Audit(ctx, auth.System, w, "run-trigger.skip", id, err.Error())
	}
	return err
}
