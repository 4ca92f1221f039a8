package run

import (
	"context"

	"loam/internal/server/auth"
	"loam/internal/server/fault"
	"loam/internal/server/store"
	"loam/internal/server/workspace"
)

// Confirm approves a plan.
func (s *Service) Confirm(ctx context.Context, who *auth.Subject, id, comment string) error {
	return s.Hold(ctx, who, id, workspace.Write, func(ctx context.Context, w *workspace.Workspace, r *Run) error {
		if err := s.decide(ctx, who, w, r, r.Confirmable(), "confirm", comment); err != nil {
			return err
		}
		return s.confirm(ctx, w, r, Event{Status: Confirmed, By: who.Name, Comment: comment})
	})
}

// Discard ends a run that waits.
func (s *Service) Discard(ctx context.Context, who *auth.Subject, id, comment string) error {
	return s.stop(ctx, who, id, func(ctx context.Context, w *workspace.Workspace, r *Run) error {
		if err := s.decide(ctx, who, w, r, r.Discardable(), "discard", comment); err != nil {
			return err
		}
		return s.end(ctx, w, r, Event{Status: Discarded, By: who.Name, Comment: comment}, "The run was discarded by "+who.Name+".")
	})
}

// Cancel ends a run that goes on by itself. One that a worker has is interrupted, and ends when it has stopped.
func (s *Service) Cancel(ctx context.Context, who *auth.Subject, id, comment string) error {
	return s.stop(ctx, who, id, func(ctx context.Context, w *workspace.Workspace, r *Run) error {
		if err := s.decide(ctx, who, w, r, r.Cancelable(), "cancel", comment); err != nil {
			return err
		}
		r.CanceledAt, r.Reason = store.Now(), "The run was cancelled by "+who.Name+"."
		if r.Working() {
			return s.save(ctx, r)
		}
		return s.end(ctx, w, r, Event{Status: Canceled, By: who.Name, Comment: comment}, r.Reason)
	})
}

// ForceCancel ends a run that has not stopped after Cancel, without waiting for calls in flight.
func (s *Service) ForceCancel(ctx context.Context, who *auth.Subject, id, comment string) error {
	return s.Hold(ctx, who, id, workspace.Admin, func(ctx context.Context, w *workspace.Workspace, r *Run) error {
		if r.Cancelable() {
			return fault.Conflict.Errorf("cancel the run before you force it")
		}
		if err := s.decide(ctx, who, w, r, r.ForceCancelable(), "force-cancel", comment); err != nil {
			return err
		}
		return s.end(ctx, w, r, Event{Status: Canceled, By: who.Name, Comment: comment}, "The run was cancelled by force by "+who.Name+".")
	})
}

// MayStop reports whether the subject for whom w was read may discard or cancel the run. A planner may stop their own plan.
func (r *Run) MayStop(who *auth.Subject, w *workspace.Workspace) bool {
	return w.Level >= workspace.Write || w.Level >= workspace.Plan && r.CreatorID == who.ID && !r.Had(Confirmed)
}

func (s *Service) stop(ctx context.Context, who *auth.Subject, id string, work func(context.Context, *workspace.Workspace, *Run) error) error {
	return s.Hold(ctx, who, id, workspace.Plan, func(ctx context.Context, w *workspace.Workspace, r *Run) error {
		if !r.MayStop(who, w) {
			return w.Need(workspace.Write)
		}
		return work(ctx, w, r)
	})
}

// decide audits a decision, or refuses it if the run's status does not allow it.
func (s *Service) decide(ctx context.Context, who *auth.Subject, w *workspace.Workspace, r *Run, allowed bool, verb, comment string) error {
	if !allowed {
		return fault.Conflict.Errorf("cannot %s the run: its status is %s", verb, r.Status)
	}
	return s.Workspaces.Audit(ctx, who, w, "run."+verb, r.ID, comment)
}
