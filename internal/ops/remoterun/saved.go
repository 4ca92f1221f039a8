package remoterun

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	tfe "github.com/hashicorp/go-tfe"
	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/base/text"
	"loam/internal/model/plan"
)

const savedFormat = 1

// SavedPlan is the file that plan -out writes for a remote run, as OpenTofu and Terraform do. The plan stays on the server.
type SavedPlan struct {
	Format   int    `json:"remote_plan_format"`
	RunID    string `json:"run_id"`
	Hostname string `json:"hostname"`
}

// Encode returns the contents of the file.
func (s SavedPlan) Encode() []byte {
	data, _ := json.Marshal(s) // Numbers and strings always encode.
	return append(data, '\n')
}

// DecodeSavedPlan returns neither a plan nor an error for a file of another kind.
func DecodeSavedPlan(data []byte) (*SavedPlan, error) {
	var saved SavedPlan
	if decoded, err := text.Decode(data); err == nil {
		_ = json.Unmarshal(decoded, &saved) // What is not such a file leaves Format at zero.
	}
	switch {
	case saved.Format == 0:
		return nil, nil
	case saved.Format != savedFormat:
		return nil, fmt.Errorf("it is a saved cloud plan of format %d, and this Loam reads format %d", saved.Format, savedFormat)
	case !strings.HasPrefix(saved.RunID, "run-") || saved.Hostname == "":
		return nil, errors.New("it is a saved cloud plan that does not name its run and its host")
	}
	return &saved, nil
}

const cannotApply = "Cannot apply the saved plan"

// ApplySaved confirms the run of a saved plan, and follows it.
func (r *Remote) ApplySaved(ctx context.Context, saved SavedPlan, lockTimeout time.Duration) hcl.Diagnostics {
	run, url, diags := r.readSaved(ctx, saved, cannotApply)
	rights := r.rights()
	switch {
	case diags.HasErrors():
		return diags
	case run.Workspace == nil || run.Workspace.ID != r.Workspace.ID:
		return problemAt(url, cannotApply, "It was made for another workspace than %s/%s. Select its workspace, or plan again.",
			r.Organization, r.Workspace.Name)
	case !isConfirmable(run):
		return problemAt(url, cannotApply, "%s", whyNotConfirmable(run))
	case !rights.CanQueueApply && !rights.CanUpdate:
		return r.mayNotApply()
	}
	defer r.unattended.Store(nil)
	f := r.follow(run, Request{Apply: true, Approved: true, LockTimeout: lockTimeout})
	return f.conclude(ctx, inTurn(ctx, f.checks.findStages, approver{f.watcher}.approve, f.apply))
}

func whyNotConfirmable(run *tfe.Run) string {
	switch {
	case is(run, tfe.RunApplied):
		return "It has already been applied. Plan again to find further changes."
	case isConfirmed(run):
		return "It has already been confirmed, and the server is applying it."
	case is(run, tfe.RunCanceled, forceCanceled):
		return "Its run was cancelled. Plan again."
	case is(run, tfe.RunDiscarded):
		return "Its run was discarded, by a person or because the state has changed since. Plan again."
	case is(run, tfe.RunErrored):
		return "Its run errored. Fix the error, and plan again."
	case is(run, tfe.RunPlannedAndFinished):
		return "It has no changes, so there is nothing to apply."
	case needsOverride(run) || is(run, tfe.RunPolicySoftFailed):
		return "It failed a policy check or a task, and needs an override first."
	default:
		return fmt.Sprintf("Its run has the status %q, in which it cannot be confirmed.", run.Status)
	}
}

// readSaved returns a saved plan's run, with its plan and workspace, and its URL. The token is never sent to another host.
func (r *Remote) readSaved(ctx context.Context, saved SavedPlan, summary string) (*tfe.Run, string, hcl.Diagnostics) {
	url := runURL(saved.Hostname, r.Organization, r.Workspace.Name, saved.RunID)
	if !strings.EqualFold(saved.Hostname, r.Hostname) {
		return nil, "", diag.Errorf(diag.Nowhere, summary,
			"It was made on another host, %s, and this folder uses %s.\n\nIf the workspace has the same name there, the run is at:\n  %s",
			saved.Hostname, r.Hostname, url)
	}
	run, err := r.Client.Runs.ReadWithOptions(ctx, saved.RunID, &tfe.RunReadOptions{Include: []tfe.RunIncludeOpt{tfe.RunPlan, tfe.RunWorkspace}})
	if err != nil {
		return nil, "", problemAt(url, summary, "Its run cannot be read: %s. It may be gone, or your token may not see it.", err)
	}
	if w := run.Workspace; w != nil && w.Name != "" {
		url = runURL(r.Hostname, cmp.Or(w.Organization, &tfe.Organization{Name: r.Organization}).Name, w.Name, run.ID)
	}
	return run, url, nil
}

const cannotShow = "Cannot show the saved plan"

// readPlanned is readSaved for a run whose plan has ended.
func (r *Remote) readPlanned(ctx context.Context, saved SavedPlan) (*tfe.Run, string, hcl.Diagnostics) {
	run, url, diags := r.readSaved(ctx, saved, cannotShow)
	if !diags.HasErrors() && (run.Plan == nil || run.Plan.Status != tfe.PlanFinished && run.Plan.Status != tfe.PlanErrored) {
		diags = problemAt(url, cannotShow, "Its run has the status %q, and no finished plan.", run.Status)
	}
	return run, url, diags
}

// SavedJSON fetches what show -json prints for a saved plan, sensitive values included.
func (r *Remote) SavedJSON(ctx context.Context, saved SavedPlan) ([]byte, hcl.Diagnostics) {
	run, url, diags := r.readPlanned(ctx, saved)
	if diags.HasErrors() {
		return nil, diags
	}
	document, err := r.Client.Plans.ReadJSONOutput(ctx, run.Plan.ID)
	if err != nil {
		return nil, problemAt(url, cannotShow, "Its JSON form cannot be read: %s. That holds sensitive values, so it may need more permission.", err)
	}
	return document, nil
}

// SavedRedacted fetches a saved plan without its secrets, and says in the view where it is and whether it can be applied.
func (r *Remote) SavedRedacted(ctx context.Context, saved SavedPlan) (*plan.Plan, hcl.Diagnostics) {
	run, url, diags := r.readPlanned(ctx, saved)
	if diags.HasErrors() {
		return nil, diags
	}
	standing := "It can be applied."
	if !isConfirmable(run) {
		standing = whyNotConfirmable(run)
	}
	r.View.Log("This plan is kept at " + url + "\n" + standing)
	mode := plan.Normal
	if run.IsDestroy {
		mode = plan.Destroy
	} else if run.RefreshOnly {
		mode = plan.RefreshOnly
	}
	return r.redactedPlan(ctx, run.Plan.ID, mode, run.Plan.Status == tfe.PlanErrored)
}
