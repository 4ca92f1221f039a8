// Package ops holds the operations on a project: plan, apply, import, init, test, edits of the state and so on.
//
// An operation returns its result and its diagnostics. It has failed if they have errors. What cannot wait
// for the end, such as progress and a plan that needs approval, goes to a small interface that the caller
// implements. Operations keep no state outside their project, so several can run at once on different projects.
//
// For gives the Runner that plans and applies, here or on a server. All other operations run here.
package ops

import (
	"context"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/model/event"
	"loam/internal/model/plan"
	"loam/internal/model/state"
	"loam/internal/ops/explain"
	"loam/internal/ops/planoptions"
	"loam/internal/ops/remoterun"
	"loam/internal/project"
)

// Progress is where planning and applying say what they are doing. Its methods must be safe for concurrent use.
type Progress interface {
	Event(e event.Event)
	// ShowPlan shows a new plan, before any question about it.
	ShowPlan(subject explain.Subject)
	// PlanLoaded announces a saved plan that is about to be applied.
	PlanLoaded(p *plan.Plan)
	// Remote is where a run on a server is shown.
	Remote() remoterun.View
}

// Runner plans and applies. It refuses, by name, any part of a request that it cannot honour.
type Runner interface {
	Plan(ctx context.Context, request PlanRequest) (PlanResult, hcl.Diagnostics)
	// Apply plans, asks and applies, in as many rounds as deferred resources need. Apply and Refresh
	// return the new state, or nil after a run on a server, whose log has shown the summary and the outputs.
	Apply(ctx context.Context, request ApplyRequest) (*state.State, hcl.Diagnostics)
	// Refresh records in the state what has changed outside Loam, without asking.
	Refresh(ctx context.Context, request Request) (*state.State, hcl.Diagnostics)
}

// Request is what every operation of a Runner takes.
type Request struct {
	planoptions.Parsed
	// LocalFlags names the other flags that were given which a run on a server could not honour.
	LocalFlags []string
	// FullDiff is set if the view draws long values whole, which a server's plain log may not.
	FullDiff bool
}

// PlanRequest says what to plan, and which files to write. An empty name stands for no file.
type PlanRequest struct {
	Request
	PlanFile, GeneratedConfigFile, MovesFile string
}

// PlanResult is what came of a plan.
type PlanResult struct {
	HasChanges bool
	// GeneratedConfigFile and MovesFile are empty unless those files were written.
	GeneratedConfigFile, MovesFile string
}

// ApplyRequest says what to apply, and which questions are answered beforehand.
type ApplyRequest struct {
	Request
	AutoApprove, OverridePolicies bool
}

// For returns the runner for the project's selected workspace: a remote one if a server does its runs, or else a local one.
func For(ctx context.Context, proj *project.Project, progress Progress) (Runner, hcl.Diagnostics) {
	server, diags := findServer(ctx, proj, progress)
	switch {
	case diags.HasErrors():
		return nil, diags
	case server != nil && server.DoesRuns:
		return remoteRunner{proj, server}, diags
	}
	return localRunner{proj, progress}, diags
}

// Conflict is the error for options that cannot be used together.
func Conflict(detail string) hcl.Diagnostics {
	return diag.Errorf(diag.Nowhere, "Conflicting options", "%s", detail)
}

func noConfiguration() hcl.Diagnostics {
	return diag.Errorf(diag.Nowhere, "No configuration files",
		"This folder has no .tf or .tofu file. Change to the right one, or use -chdir. To destroy all that the state lists, run \"loam destroy\".")
}

// ApprovalQuestion is what the user is asked before an apply, without its question mark.
func ApprovalQuestion(options plan.Options) string {
	if len(options.Invoke) > 0 {
		return "Do you want to invoke these actions"
	}
	return map[plan.Mode]string{
		plan.Normal:      "Do you want to perform these actions",
		plan.Destroy:     "Do you really want to destroy all these objects",
		plan.RefreshOnly: "Do you want to record these changes in the state",
	}[options.Mode]
}
