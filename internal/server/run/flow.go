package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/workspace"
)

const staleReason = "The state has changed since this plan was made. Plan again."

// Advance gives a free workspace to the run whose turn it is.
func (s *Service) Advance(ctx context.Context, w *workspace.Workspace) error {
	if w.Locked() {
		return nil
	}
	var open []*Run
	if err := s.DB.Select(ctx, &open, `SELECT * FROM runs WHERE workspace_id = $1 AND ended_at = 0 ORDER BY created_at, id`, w.ID); err != nil {
		return err
	}
	for _, r := range open {
		if err := s.endIfOvertaken(ctx, w, r); err != nil {
			return err
		}
	}
	// A confirmed plan goes first, since any other apply would make it stale.
	next := slices.IndexFunc(open, func(r *Run) bool { return r.is(Confirmed) })
	if next < 0 {
		next = slices.IndexFunc(open, func(r *Run) bool { return r.is(Pending) && !r.AwaitsCommit })
	}
	// In doubt the lock stays free, since whoever looks into it may need to import.
	if next < 0 || w.Doubt != "" {
		return nil
	}
	r := open[next]
	w.CurrentRunID = r.ID
	if err := s.Workspaces.Take(ctx, w, ActorOf(r.ID), store.NewID("lock"), ""); err != nil {
		return err
	}
	if r.is(Confirmed) {
		return s.enterStage(ctx, w, r, PreApply)
	}
	return s.begin(ctx, w, r)
}

// begin starts a run whose turn has come.
func (s *Service) begin(ctx context.Context, w *workspace.Workspace, r *Run) error {
	if err := s.inherit(ctx, w, r); err != nil {
		return err
	}
	if err := s.addConfigurationAuthors(ctx, w, r); err != nil {
		return err
	}
	return s.enterStage(ctx, w, r, PrePlan)
}

// endIfOvertaken ends a run of a free workspace that has lost the lock, or whose saved plan is stale.
func (s *Service) endIfOvertaken(ctx context.Context, w *workspace.Workspace, r *Run) error {
	switch {
	case r.ID == w.CurrentRunID:
		return s.end(ctx, w, r, Event{Status: Canceled}, "The workspace was unlocked by force.")
	case !r.stale(w):
		return nil
	case r.is(Confirmed): // Stock clients would take a discarded apply for a success.
		return s.end(ctx, w, r, Event{Status: Errored}, staleReason)
	}
	return s.end(ctx, w, r, Event{Status: Discarded}, staleReason)
}

func (r *Run) stale(w *workspace.Workspace) bool {
	return r.Kind == Saved && r.PlanStatus == PhaseFinished && r.BaseStateID != w.CurrentStateID
}

// enterStage brings a run to a stage, and through it unless there are checks to wait for.
func (s *Service) enterStage(ctx context.Context, w *workspace.Workspace, r *Run, stage Stage) error {
	wait, err := s.Gate.Reach(ctx, w, r, stage)
	if err != nil {
		return err
	}
	if wait {
		return s.move(ctx, w, r, Event{Status: Status(stage + "_running")})
	}
	return s.leaveStage(ctx, w, r, stage)
}

// Resume gives the verdict on the stage at which a run of a held workspace waits. After NeedsOverride it
// waits for another verdict, unless it could never be applied: then it ends as PolicySoftFailed.
func (s *Service) Resume(ctx context.Context, w *workspace.Workspace, r *Run, verdict Verdict) error {
	stage := r.Stage()
	if stage == "" {
		return fault.Conflict.Errorf("the run waits for no checks: its status is %s", r.Status)
	}
	r.AwaitsOverride = false
	switch {
	case verdict == Passed:
		return s.leaveStage(ctx, w, r, stage)
	case verdict != NeedsOverride:
		return s.end(ctx, w, r, Event{Status: Errored}, fmt.Sprintf("The %s checks failed.", strings.ReplaceAll(string(stage), "_", "-")))
	case !r.Kind.Applies():
		return s.end(ctx, w, r, Event{Status: PolicySoftFailed}, "")
	}
	r.AwaitsOverride = true
	if r.is(PostPlanRunning) {
		return s.move(ctx, w, r, Event{Status: AwaitingDecision})
	}
	return s.save(ctx, r)
}

func (s *Service) leaveStage(ctx context.Context, w *workspace.Workspace, r *Run, stage Stage) error {
	switch {
	case stage == PrePlan:
		return s.queue(ctx, w, r, PlanPhase, PlanQueued)
	case stage == PreApply:
		return s.queue(ctx, w, r, ApplyPhase, ApplyQueued)
	case !r.Kind.Applies() || !r.HasChanges && !r.Options.V.AllowEmpty:
		return s.end(ctx, w, r, Event{Status: PlannedAndFinished}, "")
	case r.stale(w):
		return s.end(ctx, w, r, Event{Status: Discarded}, staleReason)
	case r.Kind == Saved:
		return s.move(ctx, w, r, Event{Status: PlannedAndSaved})
	case r.AutoApply:
		return s.confirm(ctx, w, r, Event{Status: Confirmed})
	}
	return s.move(ctx, w, r, Event{Status: Planned})
}

// confirm is the only way to an apply.
func (s *Service) confirm(ctx context.Context, w *workspace.Workspace, r *Run, confirmation Event) error {
	if r.MissingApprovals(w) > 0 {
		return s.awaitApprovals(ctx, w, r)
	}
	if err := s.move(ctx, w, r, confirmation); err != nil {
		return err
	}
	if w.HolderID == r.ID {
		return s.enterStage(ctx, w, r, PreApply)
	}
	return s.Advance(ctx, w)
}

func (s *Service) queue(ctx context.Context, w *workspace.Workspace, r *Run, phase Phase, status Status) error {
	*r.phase(phase) = PhaseQueued
	return s.move(ctx, w, r, Event{Status: status})
}

func (s *Service) move(ctx context.Context, w *workspace.Workspace, r *Run, event Event) error {
	if r.awaitsChecks() && event.Status != PostPlanRunning {
		if err := s.closePhase(ctx, r, PlanPhase, PhaseFinished); err != nil {
			return err
		}
	}
	event.At = store.Now()
	r.Status, r.History.V = event.Status, append(r.History.V, event)
	if err := s.save(ctx, r); err != nil {
		return err
	}
	return s.publish(ctx, w, r)
}

func (s *Service) save(ctx context.Context, r *Run) error { return s.DB.Update(ctx, "runs", r.ID, r) }

// cancel ends a run, or asks its worker to stop if it has one.
func (s *Service) cancel(ctx context.Context, w *workspace.Workspace, r *Run, last Event, reason string) error {
	r.CanceledAt, r.Reason = store.Now(), reason
	if !r.Working() {
		return s.end(ctx, w, r, last, reason)
	}
	last.Status, last.At = CancelRequested, r.CanceledAt
	r.History.V = append(r.History.V, last)
	return s.save(ctx, r)
}

// end gives a run its last status, and passes its lock on.
func (s *Service) end(ctx context.Context, w *workspace.Workspace, r *Run, last Event, reason string) error {
	holds := w.HolderID == r.ID
	if holds && r.is(Applying) {
		if err := s.Journals.Abandon(ctx, w, strings.TrimSpace("The apply of "+r.ID+" ended. "+reason)); err != nil {
			return err
		}
	}
	r.Reason, r.EndedAt, r.AwaitsOverride = reason, store.Now(), false
	if err := s.stopAwaitingApprovals(ctx, r, &last); err != nil {
		return err
	}
	for _, phase := range []Phase{PlanPhase, ApplyPhase} {
		if err := s.abortPhase(ctx, r, phase, last.Status); err != nil {
			return err
		}
	}
	if err := s.Accounts.RevokeAll(ctx, r.ID); err != nil {
		return err
	}
	if err := s.artifacts.drop(ctx, r.ID, Files); err != nil {
		return err
	}
	if err := s.makeBaselineIfUnchanged(ctx, r, last.Status); err != nil {
		return err
	}
	if err := s.move(ctx, w, r, last); err != nil || !holds {
		return err
	}
	return s.Workspaces.Release(ctx, w)
}

// abortPhase ends a phase of a run that is ending. The phase that a client would be following tells why.
func (s *Service) abortPhase(ctx context.Context, r *Run, phase Phase, last Status) error {
	switch {
	case r.StatusOf(phase).Over():
		return nil
	case phase == ApplyPhase && !r.Had(Confirmed):
		r.ApplyStatus = PhaseUnreachable
		return nil
	case last == Errored:
		return s.closePhase(ctx, r, phase, PhaseErrored)
	}
	return s.closePhase(ctx, r, phase, PhaseCanceled)
}

// closePhase ends a phase and its log. Saving the run first keeps its worker from adding to that log.
func (s *Service) closePhase(ctx context.Context, r *Run, phase Phase, status PhaseStatus) error {
	*r.phase(phase) = status
	if err := s.save(ctx, r); err != nil {
		return err
	}
	last := EndOfText
	if r.Reason != "" {
		last = "\n" + r.Reason + "\n" + last
	}
	return s.Logs.add(ctx, Job{r.ID, phase}, []byte(last))
}
