package server_test

import (
	"context"
	"io"
	"strings"
	"testing"

	tfe "github.com/hashicorp/go-tfe"

	"loam/internal/server/auth"
	"loam/internal/server/run"
	"loam/internal/server/servertest"
	"loam/internal/server/workspace"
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
	check(t, b.Runs.AppendLog(t.Context(), apply.Job, []byte("done\n")))
	check(t, b.Runs.Finish(t.Context(), apply.Job, run.Outcome{}))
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
