// Package remoterun plans and applies on a server that speaks the TFE API: it uploads the configuration,
// follows the run through its stages, shows them in a view, and passes on the user's decisions.
package remoterun

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync/atomic"
	"time"

	tfe "github.com/hashicorp/go-tfe"
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/diag"
	"loam/internal/model/plan"
	"loam/internal/ops/planoptions"
)

// Remote is a workspace on a server, and the user who works with it.
type Remote struct {
	Client                 *tfe.Client
	Hostname, Organization string
	Workspace              *tfe.Workspace
	// CloudBlock is false for backend "remote", under which a workspace may be set to apply without approval.
	CloudBlock bool
	// DoesRuns is false if the server only keeps the workspace's state.
	DoesRuns bool

	View View
	// Ask reads the answer to a question, until ctx ends. It is nil if questions are not allowed.
	Ask func(ctx context.Context, question string) (string, error)

	// unattended is the URL of a run that would go on unwatched if the command ended now, or nil.
	unattended atomic.Pointer[string]
}

// View shows a run.
type View interface {
	Log(message string)
	Diagnostics(diags hcl.Diagnostics)
	// ServerText shows a line that a program on the server wrote.
	ServerText(line string)
	PlanLog() PhaseLog
	ApplyLog() PhaseLog
	// DecodePlan reads a server's redacted plan, whose values are only good for drawing.
	DecodePlan(redacted []byte) (*plan.Plan, hcl.Diagnostics)
}

// PhaseLog shows the log of a plan or of an apply.
type PhaseLog interface {
	Add(line string)
	// IsStructured reports whether the log is JSON messages. Such a log does not draw its plan, so it is
	// followed by DrawPlan, or by ListChanges if the plan cannot be fetched.
	IsStructured() bool
	DrawPlan(p *plan.Plan)
	ListChanges()
	// End shows the log's diagnostics, with any further warnings.
	End(failed bool, warnings hcl.Diagnostics)
}

// IsLoamServer reports whether the server understands the plan options that the TFE API lacks.
func (r *Remote) IsLoamServer() bool { return r.Client.AppName() == "loam-server" }

// Abandon is for a command that must end at once, beside Run or ApplySaved. It says what is left on the server.
func (r *Remote) Abandon() hcl.Diagnostics {
	url := r.unattended.Load()
	if url == nil {
		return nil
	}
	return problemAt(*url, "The run was not cancelled", "Loam stopped before the server had confirmed that. %s", mayStillRun)
}

const mayStillRun = "The run may still be queued or under way, and may apply later. Cancel it on its page."

// Request is what a new run is to do.
type Request struct {
	// Parsed may have options that are LoamOnly only if IsLoamServer.
	planoptions.Parsed
	// Dir holds the root module.
	Dir string
	// Needs names the files of the root module that .terraformignore must not leave out.
	Needs     []string
	Variables map[string]cty.Value
	// Apply goes on from the plan, without a question if Approved. Save keeps the plan for a later apply instead.
	Apply, Approved, Save         bool
	GenerateConfig, GenerateMoves bool
	// FullDiff asks for long values to be drawn whole.
	FullDiff bool
	// Question asks for approval, and has no question mark.
	Question string
	// Override overrides failed policies and tasks without a question. Approved does not.
	Override bool
	// LockTimeout, unless zero, is how long the run may wait for its workspace.
	LockTimeout time.Duration
}

// Result is what came of a run, even of one that failed.
type Result struct {
	// Saved has no RunID if no run was made.
	Saved      SavedPlan
	HasChanges bool
	// Plan is nil unless the server's plan was drawn, or the request has GenerateConfig, GenerateMoves or AllowDeferral.
	Plan *plan.Plan
}

// follower takes one run from its present stage to its last.
type follower struct {
	*watcher
	checks *checker
}

// Run starts a run and follows it. When ctx ends, a run that has not begun to apply is cancelled.
func (r *Remote) Run(ctx context.Context, request Request) (Result, hcl.Diagnostics) {
	if diags := r.check(request); diags.HasErrors() {
		return Result{}, diags
	}
	defer r.unattended.Store(nil)
	run, err := r.start(ctx, request)
	if err != nil {
		if ctx.Err() != nil && r.unattended.Load() == nil {
			err = errors.New("the command was interrupted, and nothing was changed")
		}
		return Result{}, diag.FromError("Cannot start the run", err)
	}
	f := r.follow(run, request)
	f.autoApplies = run.AutoApply || !r.CloudBlock && r.Workspace.AutoApply
	if len(run.InvokeActionAddrs) < len(request.Invoke) {
		_ = f.withdraw(context.WithoutCancel(ctx)) // If it goes on, it only refreshes.
		return Result{}, f.problem("The server does not know -invoke", "It took the run for a refresh, so Loam has asked it to cancel that. No action was invoked.")
	}
	err = f.plan(ctx)
	switch {
	case err != nil:
	case request.Apply:
		err = f.approveAndApply(ctx)
	case request.Save: // The next command may be the apply.
		err = f.awaitRun(ctx, func(run *tfe.Run) bool {
			return isConfirmable(run) || !is(run, tfe.RunPlanning, tfe.RunPostPlanRunning)
		})
	}
	return f.result, f.conclude(ctx, err)
}

func (r *Remote) follow(run *tfe.Run, request Request) *follower {
	w := &watcher{server: r, request: request, run: run, queue: queue{since: time.Now()}}
	f := &follower{w, &checker{watcher: w}}
	r.unattended.Store(new(f.url()))
	f.result.Saved = SavedPlan{Format: savedFormat, RunID: run.ID, Hostname: r.Hostname}
	r.View.Log(fmt.Sprintf("Running in %s/%s on %s. Ctrl-C cancels the run, unless it has begun to apply.\nFollow it at %s\n",
		r.Organization, r.Workspace.Name, r.Hostname, f.url()))
	return f
}

// plan follows a run until its plan has passed every check.
func (f *follower) plan(ctx context.Context) error {
	f.showWarnings(ctx)
	return inTurn(ctx, f.checks.findStages, f.checks.stage(tfe.PrePlan), f.showPlan, f.checks.stage(tfe.PostPlan), f.checks.showCost, f.checks.checkPolicies, f.checkOutcome)
}

func (f *follower) approveAndApply(ctx context.Context) error {
	if !f.result.HasChanges && !isConfirmable(f.run) && !isConfirmed(f.run) {
		return nil
	}
	return inTurn(ctx, approver{f.watcher}.approve, f.apply)
}

// apply follows a run that has been confirmed.
func (f *follower) apply(ctx context.Context) error {
	f.queue = queue{since: time.Now()}
	return inTurn(ctx, f.checks.stage(tfe.PreApply), f.showApply, f.checks.stage(tfe.PostApply), f.checkOutcome)
}

func inTurn(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// showWarnings passes on what the server has to say of the run's rules. Not every server keeps such events.
func (f *follower) showWarnings(ctx context.Context) {
	events, err := f.server.Client.RunEvents.List(ctx, f.run.ID, nil)
	if err != nil {
		return
	}
	for _, e := range events.Items {
		switch e.Action {
		case "changed_policy_enforcements", "changed_task_enforcements", "ignored_policy_sets":
			f.server.View.Diagnostics(diag.Warningf(diag.Nowhere, "The server changed the checks on this run", "%s", e.Description))
		case "workspace_in_doubt": // Only loam-server has this one.
			f.server.View.Log(e.Description)
		}
	}
}

// conclude turns what stopped the following into diagnostics.
func (w *watcher) conclude(ctx context.Context, err error) hcl.Diagnostics {
	var diags hcl.Diagnostics
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return w.interrupt(context.WithoutCancel(ctx))
	case errors.As(err, &diags):
		return diags
	default:
		return w.problem("Cannot follow the run", "The server could not be read: %s. %s", err, mayStillRun)
	}
}

// problem is an error that ends with the run's URL.
func (w *watcher) problem(summary, detail string, args ...any) hcl.Diagnostics {
	return problemAt(w.url(), summary, detail, args...)
}

func problemAt(url, summary, detail string, args ...any) hcl.Diagnostics {
	return diag.Errorf(diag.Nowhere, summary, "%s\n\nThe run is at:\n  %s", fmt.Sprintf(detail, args...), url)
}

func (w *watcher) url() string {
	return runURL(w.server.Hostname, w.server.Organization, w.server.Workspace.Name, w.run.ID)
}

func runURL(hostname, organization, workspace, id string) string {
	return (&url.URL{Scheme: "https", Host: hostname, Path: "/app/" + organization + "/" + workspace + "/runs/" + id}).String()
}
