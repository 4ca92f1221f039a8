package run

import (
	"cmp"
	"context"
	"slices"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// Decisions carries out what people decide about runs.
type Decisions struct{ runs *Service }

// Confirm approves a plan. It applies unless its workspace requires more approvals than it has then.
func (s *Decisions) Confirm(ctx context.Context, who *auth.Subject, id, comment string) error {
	return s.runs.Hold(ctx, who, id, workspace.Approve, func(ctx context.Context, w *workspace.Workspace, r *Run) error {
		if err := cmp.Or(r.checkDecision(ctx, r.Confirmable(), "confirm"), r.CheckApprover(who, w)); err != nil {
			return err
		}
		if r.MissingApprovals(w) > 0 {
			if err := s.runs.approve(ctx, who, w, r, comment); err != nil {
				return err
			}
		}
		if r.MissingApprovals(w) > 0 {
			return s.runs.awaitApprovals(ctx, w, r)
		}
		if err := s.runs.Workspaces.Audit(ctx, who, w, "run.confirm", r.ID, comment); err != nil {
			return err
		}
		r.ConfirmerID = who.ID
		return s.runs.confirm(ctx, w, r, Event{Status: Confirmed, By: who.Name, Comment: comment})
	})
}

// Discard ends a run that waits.
func (s *Decisions) Discard(ctx context.Context, who *auth.Subject, id, comment string) error {
	return s.stop(ctx, who, id, func(ctx context.Context, w *workspace.Workspace, r *Run) error {
		if err := s.decide(ctx, who, w, r, r.Discardable(), "discard", comment); err != nil {
			return err
		}
		return s.runs.end(ctx, w, r, Event{Status: Discarded, By: who.Name, Comment: comment}, "The run was discarded by "+who.Name+".")
	})
}

// Cancel ends a run that goes on by itself. One that a worker has is interrupted, and ends when it has stopped.
func (s *Decisions) Cancel(ctx context.Context, who *auth.Subject, id, comment string) error {
	return s.stop(ctx, who, id, func(ctx context.Context, w *workspace.Workspace, r *Run) error {
		if err := s.decide(ctx, who, w, r, r.Cancelable(), "cancel", comment); err != nil {
			return err
		}
		return s.runs.cancel(ctx, w, r, Event{Status: Canceled, By: who.Name, Comment: comment}, "The run was cancelled by "+who.Name+".")
	})
}

// ForceCancel ends a run that has not stopped after Cancel, without waiting for calls in flight.
func (s *Decisions) ForceCancel(ctx context.Context, who *auth.Subject, id, comment string) error {
	return s.runs.Hold(ctx, who, id, workspace.Admin, func(ctx context.Context, w *workspace.Workspace, r *Run) error {
		if err := w.Need(workspace.Write); err != nil { // An organization's token is an administrator without it.
			return err
		}
		if r.Cancelable() {
			return fault.Conflict.Errorf("cancel the run before you force it")
		}
		if err := s.decide(ctx, who, w, r, r.ForceCancelable(), "force-cancel", comment); err != nil {
			return err
		}
		forced := Event{Status: Canceled, By: who.Name, Comment: comment, How: "by force"}
		return s.runs.end(ctx, w, r, forced, "The run was cancelled by force by "+who.Name+".")
	})
}

// LockForced ends the run that has the lock of a held workspace, because someone has broken that lock.
func (s *Service) LockForced(ctx context.Context, who *auth.Subject, w *workspace.Workspace, reason string) error {
	r, err := s.Load(ctx, w.HolderID)
	if err != nil {
		return err
	}
	forced := Event{Status: Canceled, By: who.Name, Comment: reason, How: "by force unlock"}
	return s.end(ctx, w, r, forced, "The workspace was unlocked by force by "+who.Name+".")
}

// DecisionVersion is what a decision depends on. Whoever chose to stop a plan has not chosen to stop what another has approved since.
func (r *Run) DecisionVersion() store.Version { return store.VersionOf(r.decidedBy(Confirmed)) }

// MayStop reports whether the subject for whom w was read may discard or cancel the run. A planner may stop their own plan,
// and an approver may turn down any that waits for approval.
func (r *Run) MayStop(who *auth.Subject, w *workspace.Workspace) bool {
	return w.Allows(workspace.Write) || w.Allows(workspace.Approve) && r.Confirmable() ||
		w.Allows(workspace.Plan) && r.CreatorID == who.ID && !r.Had(Confirmed)
}

func (s *Decisions) stop(ctx context.Context, who *auth.Subject, id string, work func(context.Context, *workspace.Workspace, *Run) error) error {
	return s.runs.Hold(ctx, who, id, workspace.Plan, func(ctx context.Context, w *workspace.Workspace, r *Run) error {
		if !r.MayStop(who, w) {
			return w.Need(workspace.Write)
		}
		return work(ctx, w, r)
	})
}

// decide audits a decision, or refuses it if the run's status does not allow it.
func (s *Decisions) decide(ctx context.Context, who *auth.Subject, w *workspace.Workspace, r *Run, allowed bool, verb, comment string) error {
	if err := r.checkDecision(ctx, allowed, verb); err != nil {
		return err
	}
	return s.runs.Workspaces.Audit(ctx, who, w, "run."+verb, r.ID, comment)
}

func (r *Run) checkDecision(ctx context.Context, allowed bool, verb string) error {
	if !allowed {
		return fault.Conflict.Errorf("cannot %s the run: %s", verb, r.describeStatus())
	}
	return r.DecisionVersion().Check(ctx, "the run has been approved")
}

// describeStatus says in plain words why a run allows some decisions and not others.
func (r *Run) describeStatus() string {
	switch {
	case r.is(Applied):
		return "it has been applied"
	case r.is(PlannedAndFinished):
		return "it has ended, with nothing to apply"
	case r.is(Errored, PolicySoftFailed):
		return "it has failed"
	case r.is(Canceled):
		return "it has been cancelled" + r.decidedBy(CancelRequested, Canceled)
	case r.is(Discarded):
		return "it has been discarded" + r.decidedBy(Discarded)
	case r.CanceledAt != 0:
		return "it has been asked to stop" + r.decidedBy(CancelRequested)
	case r.AwaitsOverride:
		return "it waits for an override"
	case r.Confirmable():
		return "it waits for approval"
	case r.Had(Confirmed):
		return "it has already been approved" + r.decidedBy(Confirmed)
	}
	return "its plan is not ready"
}

// decidedBy is " by NAME" for the first person who brought about one of the statuses, or nothing.
func (r *Run) decidedBy(statuses ...Status) string {
	for _, event := range r.History.V {
		if event.By != "" && slices.Contains(statuses, event.Status) {
			return " by " + event.By
		}
	}
	return ""
}
