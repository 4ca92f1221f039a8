package ops

import (
	"context"
	"fmt"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/base/timing"
	"loam/internal/engine"
	"loam/internal/model/plan"
	"loam/internal/model/state"
	"loam/internal/ops/explain"
	"loam/internal/project"
	"loam/internal/project/backendsetup"
	"loam/internal/storage/backend"
)

// localRunner plans and applies in this process.
type localRunner struct {
	project  *project.Project
	progress Progress
}

func (r localRunner) Plan(ctx context.Context, request PlanRequest) (PlanResult, hcl.Diagnostics) {
	j, diags := startJob(ctx, r.project, planJob(backend.OperationPlan, request.Parsed, r.progress.Event))
	if diags.HasErrors() {
		return PlanResult{}, diags
	}
	p, diags := j.plan(ctx, engine.Request{Options: request.Plan, GenerateConfig: request.GeneratedConfigFile != ""})
	if p == nil {
		return PlanResult{}, diags
	}
	var showing sync.WaitGroup
	showing.Go(func() { r.showPlan(ctx, j.subject(p)) })
	// A plan with errors is written too: its generated configuration may need just an edit.
	generated, more := writeGeneratedConfig(r.project.Env, p, request.GeneratedConfigFile)
	diags = append(diags, more...)
	var moves string
	if request.MovesFile != "" {
		moves, more = writeMoves(r.project.Env, j.allMoves(ctx, p, request), p.Twins.StateMoves, request.MovesFile)
		diags = append(diags, more...)
	}
	if request.PlanFile != "" {
		diags = append(diags, j.savePlan(ctx, p, request.PlanFile)...)
	}
	showing.Wait()
	// A plan whose lock cannot be released has failed, whatever it holds.
	diags = append(diags, j.session.Close()...)
	return PlanResult{p.HasChanges(), generated, moves}, diags
}

// showPlan shows a plan, unless it failed before finding anything.
func (r localRunner) showPlan(ctx context.Context, subject explain.Subject) {
	defer timing.Start(ctx, timing.Engine, "show the plan")()
	if !subject.Plan.Errored || subject.Plan.HasChanges() {
		r.progress.ShowPlan(subject)
	}
}

func (r localRunner) Apply(ctx context.Context, request ApplyRequest) (*state.State, hcl.Diagnostics) {
	if request.OverridePolicies {
		return nil, Conflict("Only a run on a server has policies to override, and this one is local. Leave out -override-policies.")
	}
	j, diags := startJob(ctx, r.project, planJob(backend.OperationApply, request.Parsed, r.progress.Event))
	if diags.HasErrors() {
		return nil, diags
	}
	var previous *plan.Plan
	for round := 1; ; round++ {
		p, diags := j.plan(ctx, engine.Request{Options: request.Plan})
		if p != nil {
			r.showPlan(ctx, j.subject(p))
		}
		if diags.HasErrors() {
			return nil, diags
		}
		r.project.Report(diags)
		if makesNoProgress(previous, p) {
			return nil, NoProgress(fmt.Sprintf("Round %d left as much deferred as the one before, so it was not applied.", round))
		}
		if !request.AutoApprove && p.HasChanges() {
			if diags := r.askApproval(ctx, j, p); diags.HasErrors() {
				return nil, diags
			}
		}
		// Even without changes there is something to save: refreshed values and dependencies.
		j.stored, diags = j.apply(ctx, p)
		if !diags.HasErrors() && !request.SuppressForgetErrors {
			diags = append(diags, checkNothingIsLeft(j.engine.Config, p)...)
		}
		if diags.HasErrors() || !needsAnotherRound(p) {
			return j.stored, diags
		}
		r.project.Report(diags)
		announceNextRound(r.project, round)
		request.Parsed, previous = request.NextRound(p), p
	}
}

// askApproval asks even with -input=false, as OpenTofu does: scripts pipe the answer in.
func (r localRunner) askApproval(ctx context.Context, j *job, p *plan.Plan) hcl.Diagnostics {
	// There is no use in asking about a plan that the apply would refuse.
	if diags := j.checkCreates(p); diags.HasErrors() {
		return diags
	}
	question := ApprovalQuestion(p.Options)
	if j.engine.Workspace != backend.DefaultWorkspace {
		question += fmt.Sprintf(" in workspace %q", j.engine.Workspace)
	}
	return AskApproval(ctx, r.project, question)
}

// AskApproval puts a question, which has no question mark yet. It fails unless the answer is yes.
func AskApproval(ctx context.Context, proj *project.Project, question string) hcl.Diagnostics {
	answer, err := proj.Prompter.Prompt(ctx, "\n"+question+"?"+project.OnlyYes, false)
	switch {
	case err != nil:
		return diag.Errorf(diag.Nowhere, "Apply cancelled", "Nothing was changed: %s. To act without being asked, use -auto-approve.", err)
	case answer != "yes":
		return diag.Errorf(diag.Nowhere, "Apply cancelled", `Nothing was changed, because the answer was not "yes".`)
	}
	return nil
}

func (r localRunner) Refresh(ctx context.Context, request Request) (*state.State, hcl.Diagnostics) {
	options := planJob(backend.OperationRefresh, request.Parsed, r.progress.Event)
	// An empty folder gets the server's state from the last init, and a refresh there would drop that state's outputs.
	options.allowEmpty = options.allowEmpty || !backendsetup.IsCloud(r.project.Env)
	j, diags := startJob(ctx, r.project, options)
	if diags.HasErrors() {
		return nil, diags
	}
	if len(j.stored.Objects) == 0 {
		r.project.Report(diag.Warningf(diag.Nowhere, "Empty or non-existent state", "The state lists no objects, so there are none to read."))
	}
	p, diags := j.plan(ctx, engine.Request{Options: request.Plan})
	if diags.HasErrors() {
		return nil, diags
	}
	// As in OpenTofu, this stores what an ordinary plan starts from, outputs included.
	return p.Prior, append(diags, j.session.Save(p.Prior)...)
}
