package ops

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/base/durable"
	"loam/internal/engine"
	"loam/internal/lang/loamhcl"
	"loam/internal/model/plan"
	"loam/internal/model/rule"
	"loam/internal/model/state"
	"loam/internal/ops/planoptions"
	"loam/internal/ops/remoterun"
	"loam/internal/project"
	"loam/internal/project/backendsetup"
	"loam/internal/storage/backend"
)

// remoteRunner has a server plan and apply.
type remoteRunner struct {
	project *project.Project
	server  *remoterun.Remote
}

// findServer returns nil, and opens no backend, unless a server keeps the selected workspace.
// Where there is no configuration, it goes by what init set up.
func findServer(ctx context.Context, proj *project.Project, progress Progress) (*remoterun.Remote, hcl.Diagnostics) {
	if !backendsetup.IsCloud(proj.Env) {
		return nil, nil
	}
	open := proj.State.Store
	if root, diags := proj.Root(ctx); !diags.HasErrors() && root.Empty() {
		open = proj.State.UseInitialized
	}
	store, diags := open(ctx)
	if diags.HasErrors() {
		return nil, diags
	}
	return serverOf(ctx, proj, progress, store)
}

// serverOf returns nil unless the store is on a server.
func serverOf(ctx context.Context, proj *project.Project, progress Progress, store *backend.Store) (*remoterun.Remote, hcl.Diagnostics) {
	b := backendsetup.ServerOf(store)
	if b == nil {
		return nil, nil
	}
	name, _ := proj.Workspace() // The root module's errors include this one.
	workspace, err := b.Workspace(ctx, name)
	if err != nil {
		return nil, diag.FromError("Cannot read the workspace", err)
	}
	server := &remoterun.Remote{
		Client: b.Client(), Hostname: b.Hostname(), Organization: b.Organization(), Workspace: workspace,
		CloudBlock: b.IsCloudBlock(), DoesRuns: b.RunsRemotely(workspace), View: progress.Remote(),
	}
	proj.OnAbort(func() { proj.Progress.Diagnostics(server.Abandon()) })
	if proj.Input {
		server.Ask = func(ctx context.Context, question string) (string, error) { return proj.Ask(ctx, question, false) }
	}
	return server, nil
}

func (r remoteRunner) Plan(ctx context.Context, request PlanRequest) (PlanResult, hcl.Diagnostics) {
	run, diags := r.prepare(ctx, request.Request, false)
	if diags.HasErrors() {
		return PlanResult{}, diags
	}
	if request.MovesFile != "" && !r.server.IsLoamServer() {
		return PlanResult{}, refuseFlags([]string{"generate-moves-out"})
	}
	run.GenerateMoves = request.MovesFile != ""
	run.Save = request.PlanFile != ""
	run.GenerateConfig = request.GeneratedConfigFile != ""
	outcome, diags := r.server.Run(ctx, run)

	// The files are written even if the run failed: an override or an edit may be all that it needs.
	result := PlanResult{HasChanges: outcome.HasChanges}
	if outcome.Plan != nil {
		var more hcl.Diagnostics
		result.GeneratedConfigFile, more = writeGeneratedConfig(r.project.Env, outcome.Plan, request.GeneratedConfigFile)
		diags = append(diags, more...)
		result.MovesFile, more = writeMoves(r.project.Env, outcome.Plan.Twins.Moves, outcome.Plan.Twins.StateMoves, request.MovesFile)
		diags = append(diags, more...)
	}
	if run.Save && outcome.Saved.RunID != "" {
		err := durable.WritePrivate(r.project.Env.Path(request.PlanFile), outcome.Saved.Encode())
		diags = append(diags, diag.FromError(CannotSavePlan, err)...)
	}
	return result, diags
}

// Apply starts one run for each round.
func (r remoteRunner) Apply(ctx context.Context, request ApplyRequest) (*state.State, hcl.Diagnostics) {
	run, diags := r.prepare(ctx, request.Request, true)
	if diags.HasErrors() {
		return nil, diags
	}
	run.Approved = request.AutoApprove
	run.Override = request.OverridePolicies
	var previous *plan.Plan
	for round := 1; ; round++ {
		outcome, diags := r.server.Run(ctx, run)
		p := outcome.Plan
		if diags.HasErrors() || !run.AllowDeferral || !needsAnotherRound(p) {
			return nil, diags
		}
		r.project.Report(diags)
		if makesNoProgress(previous, p) {
			return nil, NoProgress(fmt.Sprintf("Round %d left as much deferred as the one before, so no further run was started.", round))
		}
		announceNextRound(r.project, round)
		run.Parsed, previous = run.NextRound(p), p
	}
}

// Refresh is, in the API, an apply -refresh-only that is approved beforehand.
func (r remoteRunner) Refresh(ctx context.Context, request Request) (*state.State, hcl.Diagnostics) {
	if request.Destroy || request.SkipRefresh || len(request.Replace) > 0 {
		return nil, Conflict("A remote refresh takes no -destroy, -refresh=false or -replace.")
	}
	request.RefreshOnly = true
	request.Plan.Mode = plan.RefreshOnly
	return r.Apply(ctx, ApplyRequest{Request: request, AutoApprove: true})
}

// prepare refuses what the server cannot do, and collects what a run must be sent.
func (r remoteRunner) prepare(ctx context.Context, request Request, applies bool) (remoterun.Request, hcl.Diagnostics) {
	proj := r.project
	root, _ := proj.Root(ctx) // findServer has reported its errors.
	if root.Empty() && !request.Destroy {
		return remoterun.Request{}, noConfiguration()
	}
	unsupported := localOnlyFlags(proj, request, applies)
	switch {
	case !r.server.IsLoamServer():
		request.Options = withoutDefaults(request.Options)
		unsupported = append(unsupported, request.LoamOnly()...)
	case request.TraceFile != "" && request.TraceFile != planoptions.NoTraceFile:
		return remoterun.Request{}, diag.Errorf(diag.Nowhere, notInRemoteRuns,
			"A run on the server reports its timings, but writes no trace to a file here. Give -timings without the name of a file.")
	}
	if len(unsupported) > 0 {
		return remoterun.Request{}, refuseFlags(unsupported)
	}
	needs, diags := r.filesOfRules()
	variables, more := proj.Variables.ForRemoteRun(root, r.server.CloudBlock)
	diags = append(diags, more...)
	if diags.HasErrors() {
		return remoterun.Request{}, diags
	}
	proj.Report(diags)
	return remoterun.Request{
		Parsed: request.Parsed, Dir: proj.Env.Path(proj.ConfigDir), Needs: needs, Variables: variables,
		Apply: applies, Question: ApprovalQuestion(request.Plan), LockTimeout: proj.State.LockTimeout, FullDiff: request.FullDiff,
	}, nil
}

// filesOfRules names loam.hcl if it has rules that change what a run may do. It refuses a server that would not read them.
func (r remoteRunner) filesOfRules() ([]string, hcl.Diagnostics) {
	rules, diags := r.project.Rules()
	binding := rules.Of(rule.Protect, rule.IgnoreChanges, rule.Limit)
	switch {
	case len(binding) == 0:
		return nil, diags
	case !r.server.IsLoamServer():
		return nil, diag.Errorf(binding[0].Range, "Rule not supported in remote runs",
			"This workspace's runs happen on %s, which does not run Loam and so would ignore this rule. "+
				"Set the workspace's execution mode to local, or use a lifecycle block instead.", r.server.Hostname)
	}
	return []string{loamhcl.FileName}, diags
}

// withoutDefaults drops what every server does anyway, and so need not understand.
func withoutDefaults(options planoptions.Options) planoptions.Options {
	if options.Parallelism == engine.DefaultParallelism {
		options.Parallelism = 0
	}
	return options
}

// localOnlyFlags names the flags that no server can honour. A remote plan takes no lock anyway.
func localOnlyFlags(proj *project.Project, request Request, applies bool) []string {
	names := slices.Clone(request.LocalFlags)
	if applies && !proj.State.Lock {
		names = append(names, "lock")
	}
	return names
}

const notInRemoteRuns = "Option not supported in remote runs"

func refuseFlags(names []string) (diags hcl.Diagnostics) {
	for _, name := range slices.Sorted(slices.Values(names)) {
		diags = append(diags, diag.Errorf(diag.Nowhere, notInRemoteRuns,
			"This workspace's runs happen on the server, which cannot honour -%s as it was given. "+
				"Leave it out, or set the workspace's execution mode to local.", name)...)
	}
	return diags
}
