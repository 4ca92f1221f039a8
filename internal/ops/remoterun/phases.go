package remoterun

import (
	"bytes"
	"context"
	"net/http"
	"net/url"

	tfe "github.com/hashicorp/go-tfe"
	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/model/plan"
)

func (f *follower) showPlan(ctx context.Context) error {
	if err := f.awaitRun(ctx, func(run *tfe.Run) bool { return !is(run, tfe.RunPending) && run.Plan != nil }); err != nil {
		return err
	}
	if f.run.Plan == nil {
		return f.failedIn(ctx, "plan")
	}
	log, id := f.server.View.PlanLog(), f.run.Plan.ID
	var warnings hcl.Diagnostics
	defer func() { log.End(false, warnings) }()
	status, err := f.followLog(ctx, func() (phase, error) {
		p, err := f.server.Client.Plans.Read(ctx, id)
		if err != nil {
			return phase{}, err
		}
		f.result.HasChanges = p.HasChanges
		return phase{p.Status, p.LogReadURL}, nil
	}, log.Add)
	if err != nil {
		return err
	}
	if status == tfe.PlanErrored {
		_ = f.drawPlan(ctx, log, id, true) // It may have failed before there was any.
	}
	if status != tfe.PlanFinished {
		return f.failedIn(ctx, "plan")
	}
	diags := f.drawPlan(ctx, log, id, false)
	if diags.HasErrors() && (f.needsPlan() || f.redraws(log)) {
		return diags
	}
	if diags.HasErrors() {
		log.ListChanges()
	}
	warnings = diag.AsWarnings(diags)
	return f.reread(ctx)
}

// needsPlan reports whether the caller needs the plan itself, for its generated configuration or its deferred resources.
func (f *follower) needsPlan() bool {
	return f.request.GenerateConfig || f.request.GenerateMoves || f.request.Apply && f.request.AllowDeferral
}

// redraws reports whether a plain log has shortened the values that were asked for in full. That of another engine never does.
func (f *follower) redraws(log PhaseLog) bool {
	return f.request.FullDiff && !log.IsStructured() && f.server.IsLoamServer()
}

// drawPlan fetches the plan if anyone needs it, and draws it if the log has not.
func (f *follower) drawPlan(ctx context.Context, log PhaseLog, id string, errored bool) hcl.Diagnostics {
	draws := log.IsStructured() || f.redraws(log)
	if !draws && !f.needsPlan() {
		return nil
	}
	p, diags := f.server.redactedPlan(ctx, id, f.request.Plan.Mode, errored)
	f.result.Plan = p
	if p != nil && draws && (p.HasChanges() || !errored && log.IsStructured()) {
		if f.redraws(log) {
			f.server.View.Log("\nThe server's log shortens long values. This is the same plan in full:")
		}
		log.DrawPlan(p)
	}
	return diags
}

func (r *Remote) redactedPlan(ctx context.Context, id string, mode plan.Mode, errored bool) (*plan.Plan, hcl.Diagnostics) {
	var document bytes.Buffer
	request, err := r.Client.NewRequest(http.MethodGet, "plans/"+url.PathEscape(id)+"/json-output-redacted", nil)
	if err == nil {
		err = request.Do(ctx, &document)
	}
	if err != nil {
		return nil, diag.FromError("Cannot fetch the details of the plan", err)
	}
	p, diags := r.View.DecodePlan(document.Bytes())
	if p != nil {
		p.Mode, p.Errored = mode, errored
	}
	return p, diags
}

func (f *follower) showApply(ctx context.Context) error {
	started := func(run *tfe.Run) bool { return !is(run, tfe.RunPending, tfe.RunConfirmed) && run.Apply != nil }
	if err := f.awaitRun(ctx, started); err != nil {
		return err
	}
	if f.run.Apply == nil {
		return f.failedIn(ctx, "apply")
	}
	log, id := f.server.View.ApplyLog(), f.run.Apply.ID
	f.server.View.Log("")
	status, err := f.followLog(ctx, func() (phase, error) {
		a, err := f.server.Client.Applies.Read(ctx, id)
		if err != nil {
			return phase{}, err
		}
		return phase{tfe.PlanStatus(a.Status), a.LogReadURL}, nil
	}, log.Add)
	failed := err == nil && status != tfe.PlanFinished
	log.End(failed, nil)
	if !failed {
		return err
	}
	return f.failedIn(ctx, "apply")
}

// failedIn is the error for a plan or an apply that did not finish.
func (f *follower) failedIn(ctx context.Context, phase string) error {
	if err := f.checkOutcome(ctx); err != nil {
		return err
	}
	return f.problem("The run failed", "Its %s did not finish.", phase)
}
