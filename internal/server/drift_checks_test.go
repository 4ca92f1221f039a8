package server_test

import (
	"context"
	"testing"

	tfe "github.com/hashicorp/go-tfe"
	"golang.org/x/sync/errgroup"

	"loam/internal/server/checks/driftcheck"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/workspace"
)

func driftReport(findings string) run.Outcome {
	return run.Outcome{Artifacts: map[run.ArtifactName][]byte{run.DriftReport: []byte(`{"drift":[` + findings + `]}`)}}
}

var (
	harmlessDrift   = driftReport(`{"address":"a.b","matters":false}`)
	matteringDrift  = driftReport(`{"address":"a.b","matters":false},{"address":"a.b","matters":true},{"address":"a.b","matters":true}`)
	uncheckedObject = run.Outcome{Artifacts: map[run.ArtifactName][]byte{run.DriftReport: []byte(`{"drift":[],"unchecked":[{"address":"a.b"}]}`)}}
)

func (b overseen) health() driftcheck.Health {
	b.t.Helper()
	return must(b.Drift.Of(b.t.Context(), &workspace.Workspace{ID: b.w.ID}))(b.t)[b.w.ID]
}

func (b overseen) checkDrift() string {
	b.t.Helper()
	return must(b.Drift.Check(b.t.Context(), auth.System, b.w.ID))(b.t).ID
}

func TestHealthIsToldOfOnlyWhenItTurns(t *testing.T) {
	b, h := newOverseen(t), newWebhook(t)
	b.notify(h, tfe.NotificationDestinationTypeGeneric, tfe.NotificationTriggerAssessmentDrifted, tfe.NotificationTriggerAssessmentFailed)
	wantRefusal(t, errorOf(b.Drift.Check(t.Context(), auth.System, b.w.ID)), "none to check")
	b.applied(tfe.RunCreateOptions{})
	b.enforce("not-for-checks", false, b.policy("fails", tfe.EnforcementMandatory, regoFails))
	for i, step := range []struct {
		outcome run.Outcome
		status  driftcheck.Status
		told    int
	}{
		{harmlessDrift, driftcheck.Healthy, 0},
		{matteringDrift, driftcheck.Drifted, 1},
		{matteringDrift, driftcheck.Drifted, 1},
		{run.Outcome{Failed: true}, driftcheck.Failed, 2},
		{run.Outcome{}, driftcheck.Failed, 2},
		{matteringDrift, driftcheck.Drifted, 2},
		{driftReport(""), driftcheck.Healthy, 2},
		{uncheckedObject, driftcheck.Unchecked, 2},
		{matteringDrift, driftcheck.Drifted, 3},
	} {
		id := b.checkDrift()
		b.DoPhase(t, id, run.PlanPhase, step.outcome)
		if got := b.health(); got.Status != step.status || got.RunID != id || got.CheckedAt == 0 || b.queuedNotifications() != step.told {
			t.Fatalf("step %d: got %+v after %d notifications", i, got, b.queuedNotifications())
		}
		if i != 1 {
			continue
		}
		if got := nextSent[struct{ Trigger, Message string }](h, "X-TFE-Notification-Signature"); got.Trigger != "assessment:drifted" || got.Message != "Drift in 1 resource" {
			t.Errorf("got %+v", got)
		}
	}
}

func TestADueCheckStartsOnce(t *testing.T) {
	b := newOverseen(t)
	wantChecks := func(want int) {
		t.Helper()
		var servers errgroup.Group
		for range 4 {
			servers.Go(func() error { return b.Drift.StartDue(t.Context()) })
		}
		check(t, servers.Wait())
		if got := b.count(`runs WHERE kind = 'drift'`); got != want {
			t.Fatalf("there are %d checks, not %d", got, want)
		}
	}
	age := func() { check(t, b.DB.Exec(t.Context(), `UPDATE health SET started_at = started_at - 86400000000`)) }
	must(b.Admin.Workspaces.UpdateByID(t.Context(), b.w.ID, tfe.WorkspaceUpdateOptions{AssessmentsEnabled: new(true)}))(t)
	wantChecks(0)
	must(b.Admin.Workspaces.UpdateByID(t.Context(), b.w.ID, tfe.WorkspaceUpdateOptions{AssessmentsEnabled: new(false)}))(t)
	for _, size := range []string{"1", "2"} {
		b.applied(tfe.RunCreateOptions{Variables: []*tfe.RunVariable{{Key: "size", Value: size}}})
	}
	b.planned(tfe.RunCreateOptions{PlanOnly: new(true), Variables: []*tfe.RunVariable{{Key: "size", Value: "3"}}})
	wantChecks(0)
	must(b.Admin.Workspaces.UpdateByID(t.Context(), b.w.ID, tfe.WorkspaceUpdateOptions{AssessmentsEnabled: new(true)}))(t)
	wantChecks(1)
	claimed := b.Claim(t, b.health().CheckingID, run.PlanPhase)
	if len(claimed.Variables) != 1 || claimed.Variables[0].Value != "2" {
		t.Errorf("the check has the variables %+v", claimed.Variables)
	}
	wantRefusal(t, errorOf(b.Drift.Check(t.Context(), auth.System, b.w.ID)), "already in progress")
	check(t, b.Runs.Jobs.Finish(t.Context(), claimed.Job, matteringDrift))
	wantChecks(1)
	age()
	wantChecks(2)
	age()
	wantChecks(2)
	b.DoPhase(t, b.health().CheckingID, run.PlanPhase, matteringDrift)
	wantChecks(3)
}

func TestAnApplyIsNotTakenForDrift(t *testing.T) {
	b := newOverseen(t)
	b.applied(tfe.RunCreateOptions{})
	wantUnchecked := func(when string) {
		t.Helper()
		if got := b.health(); got.Status != driftcheck.Unchecked || got.StartedAt != 0 || got.CheckingID != "" {
			t.Errorf("%s: got %+v", when, got)
		}
	}
	id := b.planned(tfe.RunCreateOptions{})
	during := b.checkDrift() // A run that waits for approval does not stand in the way.
	b.confirm(id)
	apply := b.Claim(t, id, run.ApplyPhase)
	b.DoPhase(t, during, run.PlanPhase, matteringDrift)
	wantUnchecked("during an apply")
	wantRefusal(t, errorOf(b.Drift.Check(t.Context(), auth.System, b.w.ID)), "may be changing")
	check(t, b.Runs.Jobs.Finish(t.Context(), apply.Job, run.Outcome{}))

	overtaken := b.Claim(t, b.checkDrift(), run.PlanPhase)
	b.hold(func(ctx context.Context, w *workspace.Workspace) error {
		w.CurrentStateID = "sv-newer"
		return b.Workspaces.Save(ctx, w)
	})
	check(t, b.Runs.Jobs.Finish(t.Context(), overtaken.Job, matteringDrift))
	wantUnchecked("after a newer state")

	b.DoPhase(t, b.checkDrift(), run.PlanPhase, matteringDrift)
	b.applied(tfe.RunCreateOptions{})
	wantUnchecked("after an apply")
}
