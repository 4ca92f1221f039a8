package server_test

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	tfe "github.com/hashicorp/go-tfe"

	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/workspace"
	"loam/internal/testing/servertest"
)

// runBench is a workspace with a configuration, for which the test is the worker.
type runBench struct {
	*servertest.Server
	t *testing.T
	w *tfe.Workspace
}

var planWithChanges = run.Outcome{
	Summary:   run.Summary{HasChanges: true, Additions: 2},
	Artifacts: map[run.ArtifactName][]byte{run.JSONPlan: []byte(`{"secret":1}`), run.RedactedPlan: []byte(`{}`)},
}

func newRunBench(t *testing.T) *runBench {
	t.Parallel()
	b := &runBench{Server: start(t), t: t}
	b.w = b.Workspace(t, "app")
	b.Upload(t, b.w.ID, "")
	return b
}

func (b *runBench) create(options tfe.RunCreateOptions) string {
	b.t.Helper()
	options.Workspace = b.w
	return must(b.Admin.Runs.Create(b.t.Context(), options))(b.t).ID
}

// planned returns a run whose plan has found changes.
func (b *runBench) planned(options tfe.RunCreateOptions) string {
	b.t.Helper()
	id := b.create(options)
	b.DoPhase(b.t, id, run.PlanPhase, planWithChanges)
	return id
}

func (b *runBench) confirm(id string) {
	b.t.Helper()
	check(b.t, b.Admin.Runs.Apply(b.t.Context(), id, tfe.RunApplyOptions{}))
}

func (b *runBench) want(id string, status tfe.RunStatus) *tfe.Run {
	b.t.Helper()
	r := must(b.Admin.Runs.ReadWithOptions(b.t.Context(), id, &tfe.RunReadOptions{Include: []tfe.RunIncludeOpt{tfe.RunPlan, tfe.RunApply, tfe.RunWorkspace}}))(b.t)
	if r.Status != status {
		b.t.Fatalf("the run is %s, not %s", r.Status, status)
	}
	return r
}

func (b *runBench) wantHolder(id string) {
	b.t.Helper()
	if got := must(b.Workspaces.Get(b.t.Context(), auth.System, b.w.ID, workspace.Read))(b.t).HolderID; got != id {
		b.t.Fatalf("the lock's holder is %q, not %q", got, id)
	}
}

func (b *runBench) hold(work func(context.Context, *workspace.Workspace) error) {
	b.t.Helper()
	check(b.t, b.Workspaces.Hold(b.t.Context(), auth.System, b.w.ID, workspace.Admin, work))
}

// changeState stands for any write of a state.
func (b *runBench) changeState() {
	b.hold(func(ctx context.Context, w *workspace.Workspace) error {
		w.CurrentStateID = store.NewID("sv")
		return b.Workspaces.Save(ctx, w)
	})
}

func (b *runBench) wantRefusal(err error, text string) {
	b.t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		b.t.Errorf("got %v, want an error about %s", err, text)
	}
}

func (b *runBench) wantInLog(id string, phase run.Phase, text string) {
	b.t.Helper()
	if log := b.log(id, phase); !strings.Contains(log, text) || !strings.HasPrefix(log, run.StartOfText) || !strings.HasSuffix(log, run.EndOfText) {
		b.t.Errorf("the log %q is not a whole one that says %q", log, text)
	}
}

func (b *runBench) log(id string, phase run.Phase) string {
	b.t.Helper()
	return string(must(b.Runs.Log(b.t.Context(), auth.System, id, phase, 0, 0))(b.t))
}

func TestRunsTakeTurnsAndSpeculativeOnesDoNot(t *testing.T) {
	b := newRunBench(t)
	first, second := b.create(tfe.RunCreateOptions{}), b.create(tfe.RunCreateOptions{AutoApply: new(true)})
	b.want(first, tfe.RunPlanQueued)
	b.wantHolder(first)
	if !b.want(second, tfe.RunPending).AutoApply {
		t.Error("auto-apply is not echoed")
	}
	b.want(b.planned(tfe.RunCreateOptions{PlanOnly: new(true)}), tfe.RunPlannedAndFinished)

	b.DoPhase(t, first, run.PlanPhase, planWithChanges)
	if r := b.want(first, tfe.RunPlanned); !r.Actions.IsConfirmable || !r.HasChanges || r.Plan.ResourceAdditions != 2 || r.Workspace.Name != "app" {
		t.Errorf("got %+v with the plan %+v", r, r.Plan)
	}
	b.confirm(first)
	apply := b.Claim(t, first, run.ApplyPhase)
	check(t, b.Runs.Logs.Append(t.Context(), apply.Job, []byte("done\n")))
	check(t, b.Runs.Jobs.Finish(t.Context(), apply.Job, run.Outcome{}))
	r := b.want(first, tfe.RunApplied)
	log := must(io.ReadAll(must(b.Admin.Applies.Logs(t.Context(), r.Apply.ID))(t)))(t)
	if lines := strings.Split(string(log), "\n"); len(lines) != 5 || lines[3] != "done" || r.StatusTimestamps.AppliedAt.IsZero() {
		t.Errorf("got the log %q and the times %+v", log, r.StatusTimestamps)
	}

	b.wantHolder(second)
	b.DoPhase(t, second, run.PlanPhase, planWithChanges)
	b.DoPhase(t, second, run.ApplyPhase, run.Outcome{Failed: true})
	b.want(second, tfe.RunErrored)
	b.wantHolder("")
}

func TestASavedPlanHoldsNoLockUntilItIsConfirmed(t *testing.T) {
	b := newRunBench(t)
	save := tfe.RunCreateOptions{SavePlan: new(true)}
	first, second, third := b.planned(save), b.planned(save), b.planned(save)
	b.want(first, tfe.RunPlannedAndSaved)
	b.wantHolder("")

	must(b.Admin.Workspaces.Lock(t.Context(), b.w.ID, tfe.WorkspaceLockOptions{}))(t)
	pending := b.create(tfe.RunCreateOptions{})
	b.confirm(first)
	b.confirm(second)
	b.want(first, tfe.RunConfirmed)
	must(b.Admin.Workspaces.Unlock(t.Context(), b.w.ID))(t)
	b.wantHolder(first)

	apply := b.Claim(t, first, run.ApplyPhase)
	planning := b.Claim(t, b.create(save), run.PlanPhase)
	b.changeState()
	check(t, b.Runs.Jobs.Finish(t.Context(), apply.Job, run.Outcome{}))
	check(t, b.Runs.Jobs.Finish(t.Context(), planning.Job, planWithChanges))
	b.want(second, tfe.RunErrored)
	b.wantInLog(second, run.ApplyPhase, "The state has changed")
	b.want(third, tfe.RunDiscarded)
	b.want(planning.RunID, tfe.RunDiscarded)
	b.wantHolder(pending)
}

func TestCancelWaitsForTheWorkerUnlessForced(t *testing.T) {
	b := newRunBench(t)
	cancel := func(id string) error { return b.Admin.Runs.Cancel(t.Context(), id, tfe.RunCancelOptions{}) }
	queued := b.create(tfe.RunCreateOptions{})
	check(t, cancel(queued))
	b.wantInLog(queued, run.PlanPhase, "cancelled by admin")
	if must(b.Runs.Jobs.Claim(t.Context(), run.Job{RunID: queued, Phase: run.PlanPhase}, time.Hour))(t) != nil {
		t.Error("a cancelled run was claimed")
	}

	plan := b.Claim(t, b.create(tfe.RunCreateOptions{AutoApply: new(true)}), run.PlanPhase)
	check(t, cancel(plan.RunID))
	b.want(plan.RunID, tfe.RunPlanning)
	check(t, b.Runs.Jobs.Finish(t.Context(), plan.Job, planWithChanges))
	b.want(plan.RunID, tfe.RunCanceled)

	apply := b.Claim(t, b.planned(tfe.RunCreateOptions{AutoApply: new(true)}), run.ApplyPhase)
	force := func() error {
		return b.Admin.Runs.ForceCancel(t.Context(), apply.RunID, tfe.RunForceCancelOptions{})
	}
	b.wantRefusal(force(), "before you force")
	b.wantRefusal(b.Admin.Runs.Discard(t.Context(), apply.RunID, tfe.RunDiscardOptions{}), "it has already been approved")
	check(t, cancel(apply.RunID))
	b.wantHolder(apply.RunID)
	check(t, force())
	check(t, b.Runs.Logs.Append(t.Context(), apply.Job, []byte("late\n")))
	check(t, b.Runs.Jobs.Finish(t.Context(), apply.Job, run.Outcome{}))
	b.want(apply.RunID, tfe.RunCanceled)
	b.wantInLog(apply.RunID, run.ApplyPhase, "by force")
	b.wantHolder("")
}

func TestForceUnlockEndsTheRunThatHadTheLock(t *testing.T) {
	b := newRunBench(t)
	first, second := b.planned(tfe.RunCreateOptions{}), b.create(tfe.RunCreateOptions{})
	must(b.Admin.Workspaces.ForceUnlock(t.Context(), b.w.ID))(t)
	b.want(first, tfe.RunCanceled)
	b.wantHolder(second)
}

func TestDoubtKeepsAppliesWaitingAndTheLockFree(t *testing.T) {
	b := newRunBench(t)
	b.hold(func(ctx context.Context, w *workspace.Workspace) error {
		w.Doubt = "a create has no result"
		return b.Workspaces.Save(ctx, w)
	})
	waiting := b.create(tfe.RunCreateOptions{AutoApply: new(true)})
	b.want(waiting, tfe.RunPending)
	b.wantHolder("")
	b.want(b.create(tfe.RunCreateOptions{PlanOnly: new(true)}), tfe.RunPlanQueued)
	if events := must(b.Admin.RunEvents.List(t.Context(), waiting, nil))(t).Items; !strings.Contains(events[len(events)-1].Description, "no result") {
		t.Error("the run's events do not tell of the doubt")
	}
	b.hold(b.Workspaces.Settle)
	b.want(waiting, tfe.RunPlanQueued)
}

func TestASilentWorkersRunErrorsAndIsNotRetried(t *testing.T) {
	b := newRunBench(t)
	apply := b.Claim(t, b.planned(tfe.RunCreateOptions{AutoApply: new(true)}), run.ApplyPhase)
	next := b.create(tfe.RunCreateOptions{})
	check(t, b.Runs.Jobs.Sweep(t.Context(), time.Hour))
	b.want(apply.RunID, tfe.RunApplying)
	check(t, b.Runs.Jobs.Sweep(t.Context(), -time.Second))
	b.want(apply.RunID, tfe.RunErrored)
	b.wantInLog(apply.RunID, run.ApplyPhase, "not tried again")
	if must(b.Runs.Jobs.Claim(t.Context(), apply.Job, time.Hour))(t) != nil {
		t.Error("the apply was given out twice")
	}

	check(t, b.Runs.Jobs.Sweep(t.Context(), -time.Second))
	b.want(next, tfe.RunPlanQueued)
}

func TestGatesHoldARunAtEachStage(t *testing.T) {
	b := newRunBench(t)
	var changes []run.Status
	b.Runs.Gate = closedGate{}
	b.Runs.Subscribers = []run.Subscriber{subscriberFunc(func(_ context.Context, _ *workspace.Workspace, r *run.Run) error {
		changes = append(changes, r.Status)
		return nil
	})}
	resume := func(id string, verdict run.Verdict) {
		check(t, b.Runs.Hold(t.Context(), auth.System, id, workspace.Read, func(ctx context.Context, w *workspace.Workspace, r *run.Run) error {
			return b.Runs.Resume(ctx, w, r, verdict)
		}))
	}
	id := b.create(tfe.RunCreateOptions{AutoApply: new(true)})
	resume(id, run.Passed)
	b.DoPhase(t, id, run.PlanPhase, planWithChanges)
	resume(id, run.NeedsOverride)
	b.wantRefusal(b.Admin.Runs.Apply(t.Context(), id, tfe.RunApplyOptions{}), "cannot confirm")
	resume(id, run.Passed)
	resume(id, run.Failed)
	want := []run.Status{run.Pending, run.PrePlanRunning, run.PlanQueued, run.Planning, run.PostPlanRunning, run.AwaitingDecision, run.Confirmed, run.PreApplyRunning, run.Errored}
	if !slices.Equal(changes, want) {
		t.Errorf("got %v, want %v", changes, want)
	}
	b.wantHolder("")
}

func TestAPlannerCanNeitherApplyNorSeeSecrets(t *testing.T) {
	b := newRunBench(t)
	ctx := t.Context()
	must(b.Admin.Workspaces.UpdateByID(ctx, b.w.ID, tfe.WorkspaceUpdateOptions{AutoApply: new(true)}))(t)
	reader, planner := b.Client(t, b.TokenWith(t, b.w.ID, workspace.Read)), b.Client(t, b.TokenWith(t, b.w.ID, workspace.Plan))
	_, err := reader.Runs.Create(ctx, tfe.RunCreateOptions{Workspace: b.w})
	b.wantRefusal(err, "plan right")
	_, err = planner.Runs.Create(ctx, tfe.RunCreateOptions{Workspace: b.w, AutoApply: new(true)})
	b.wantRefusal(err, "write right")

	own := must(planner.Runs.Create(ctx, tfe.RunCreateOptions{Workspace: b.w}))(t)
	b.DoPhase(t, own.ID, run.PlanPhase, planWithChanges)
	b.want(own.ID, tfe.RunPlanned)
	b.wantRefusal(planner.Runs.Apply(ctx, own.ID, tfe.RunApplyOptions{}), "approve right")
	_, err = planner.Plans.ReadJSONOutput(ctx, own.Plan.ID)
	b.wantRefusal(err, "write right")
	check(t, must(reader.NewRequest("GET", "plans/"+own.Plan.ID+"/json-output-redacted", nil))(t).Do(ctx, io.Discard))
	if got := must(b.Admin.Plans.ReadJSONOutput(ctx, own.Plan.ID))(t); string(got) != `{"secret":1}` {
		t.Errorf("got the plan %s", got)
	}

	others := b.create(tfe.RunCreateOptions{})
	b.wantRefusal(planner.Runs.Discard(ctx, others, tfe.RunDiscardOptions{}), "write right")
	check(t, planner.Runs.Discard(ctx, own.ID, tfe.RunDiscardOptions{}))
}

func TestOnlyAnApplysTokenWritesAndNeitherOutlivesItsPhase(t *testing.T) {
	b := newRunBench(t)
	lock := func(token string) error {
		_, err := b.Client(t, token).Workspaces.Lock(t.Context(), b.w.ID, tfe.WorkspaceLockOptions{})
		return err
	}
	plan := b.Claim(t, b.create(tfe.RunCreateOptions{AutoApply: new(true)}), run.PlanPhase)
	must(b.Client(t, plan.Token).Workspaces.ReadByID(t.Context(), b.w.ID))(t)
	if lock(plan.Token) == nil {
		t.Error("a plan's token may lock")
	}
	b.wantRefusal(b.Client(t, plan.Token).Runs.Cancel(t.Context(), plan.RunID, tfe.RunCancelOptions{}), "plan right")
	check(t, b.Runs.Jobs.Finish(t.Context(), plan.Job, planWithChanges))
	b.wantRefusal(lock(plan.Token), "unauthorized")
	apply := b.Claim(t, plan.RunID, run.ApplyPhase)
	check(t, lock(apply.Token))
	check(t, b.Runs.Jobs.Finish(t.Context(), apply.Job, run.Outcome{}))
	b.wantRefusal(lock(apply.Token), "unauthorized")
}

func TestBadRunsAreRefusedByName(t *testing.T) {
	b := newRunBench(t)
	empty := b.Workspace(t, "empty")
	local := must(b.Admin.Workspaces.Create(t.Context(), org, tfe.WorkspaceCreateOptions{Name: new("local"), ExecutionMode: new("local")}))(t)
	b.Upload(t, local.ID, "")
	for want, options := range map[string]tfe.RunCreateOptions{
		`"terraform-version"`:    {Workspace: b.w, PlanOnly: new(true), TerraformVersion: new("1.5.0")},
		"destroy and only":       {Workspace: b.w, IsDestroy: new(true), RefreshOnly: new(true)},
		"cannot have auto-apply": {Workspace: b.w, SavePlan: new(true), AutoApply: new(true)},
		"name of a variable":     {Workspace: b.w, Variables: []*tfe.RunVariable{{Key: "a b", Value: "1"}}},
		"no uploaded":            {Workspace: empty, ConfigurationVersion: b.Upload(t, b.w.ID, "")},
		"no configuration yet":   {Workspace: empty},
		"execution mode":         {Workspace: local},
	} {
		_, err := b.Admin.Runs.Create(t.Context(), options)
		b.wantRefusal(err, want)
	}
}

func TestLogsAreReadFromAnyOffset(t *testing.T) {
	b := newRunBench(t)
	plan := b.Claim(t, b.create(tfe.RunCreateOptions{}), run.PlanPhase)
	for _, line := range []string{"one\n", "two\n", "three\n"} {
		check(t, b.Runs.Logs.Append(t.Context(), plan.Job, []byte(line)))
	}
	check(t, b.Runs.Jobs.Finish(t.Context(), plan.Job, run.Outcome{}))
	const whole = "\x02one\ntwo\nthree\n\x03"
	ticket := b.Runs.Logs.Ticket(plan.Run, run.PlanPhase)
	for offset := range len(whole) + 2 {
		want := whole[min(offset, len(whole)):min(offset+6, len(whole))]
		if got := must(b.Runs.Logs.ByTicket(t.Context(), ticket, int64(offset), 6))(t); string(got) != want {
			t.Errorf("at %d: got %q, want %q", offset, got, want)
		}
	}
	_, err := b.Runs.Logs.ByTicket(t.Context(), ticket+"x", 0, 0)
	b.wantRefusal(err, "does not exist")
}

func TestRunsAreListedAndCounted(t *testing.T) {
	b := newRunBench(t)
	working := b.Claim(t, b.create(tfe.RunCreateOptions{Message: new("100% sure")}), run.PlanPhase).RunID
	destroy, refresh := b.create(tfe.RunCreateOptions{IsDestroy: new(true)}), b.create(tfe.RunCreateOptions{RefreshOnly: new(true)})
	queued := b.create(tfe.RunCreateOptions{PlanOnly: new(true)})
	for _, c := range []struct {
		filter tfe.RunListOptions
		want   []string
	}{
		{tfe.RunListOptions{User: "admin"}, []string{queued, refresh, destroy, working}},
		{tfe.RunListOptions{Status: "pending,planning", Operation: "destroy,plan_and_apply"}, []string{destroy, working}},
		{tfe.RunListOptions{Operation: "refresh_only,plan_only"}, []string{queued, refresh}},
		{tfe.RunListOptions{Search: "0%"}, []string{working}},
	} {
		var got []string
		for _, r := range must(b.Admin.Runs.List(t.Context(), b.w.ID, &c.filter))(t).Items {
			got = append(got, r.ID)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v, want %v", c.filter, got, c.want)
		}
	}
	queue := must(b.Admin.Organizations.ReadRunQueue(t.Context(), org, tfe.ReadRunQueueOptions{}))(t).Items
	capacity := must(b.Admin.Organizations.ReadCapacity(t.Context(), org))(t)
	if len(queue) != 1 || queue[0].ID != queued || queue[0].PositionInQueue != 1 || capacity.Pending != 1 || capacity.Running != 1 {
		t.Errorf("got the queue %v and the capacity %+v", queue, capacity)
	}
	stranger := b.Client(t, b.TokenWith(t, b.Workspace(t, "other").ID, workspace.Admin))
	if seen := must(stranger.Organizations.ReadRunQueue(t.Context(), org, tfe.ReadRunQueueOptions{}))(t).Items; len(seen) != 0 {
		t.Errorf("the queue shows the runs of another's workspace: %v", seen)
	}
}

// closedGate makes every run wait at every stage.
type closedGate struct{}

func (closedGate) Created(context.Context, *workspace.Workspace, *run.Run) error { return nil }

func (closedGate) Reach(context.Context, *workspace.Workspace, *run.Run, run.Stage) (bool, error) {
	return true, nil
}

type subscriberFunc func(context.Context, *workspace.Workspace, *run.Run) error

func (f subscriberFunc) RunChanged(ctx context.Context, w *workspace.Workspace, r *run.Run) error {
	return f(ctx, w, r)
}
