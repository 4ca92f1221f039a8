package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/engine/moves"
	"loam/internal/engine/rulecheck"
	"loam/internal/model/plan"
	"loam/internal/model/state"
	"loam/internal/ops/planoptions"
	"loam/internal/ops/remoterun"
	"loam/internal/project"
	"loam/internal/project/backendsetup"
	"loam/internal/storage/backend"
	"loam/internal/storage/planfile"
)

// SavedApplyRequest names a saved plan. Its options are as they were typed, since few of them have any effect now.
type SavedApplyRequest struct {
	File    string
	Options planoptions.Options
	// LocalFlags is as in Request.
	LocalFlags []string
}

// ApplySaved carries out a saved plan where it was made. Its result is as that of Runner.Apply.
func ApplySaved(ctx context.Context, proj *project.Project, progress Progress, request SavedApplyRequest) (*state.State, hcl.Diagnostics) {
	if request.Options.ShapesPlan() {
		proj.Report(diag.Warningf(diag.Nowhere, "Planning options have no effect on a saved plan",
			"The plan is applied as it was made. Give -destroy, -refresh, -refresh-only, -replace, -invoke, -target and -exclude to \"loam plan\"."))
	}
	run, diags := ReadCloudPlan(proj, request.File)
	if diags.HasErrors() {
		return nil, diags
	}
	if run != nil {
		return nil, applyCloudPlan(ctx, proj, progress, run, request)
	}
	if diags := refuseIfServerDoesRuns(ctx, proj, progress, request.File); diags.HasErrors() {
		return nil, diags
	}
	return applyPlanFile(ctx, proj, progress, request)
}

func applyCloudPlan(ctx context.Context, proj *project.Project, progress Progress, run *remoterun.SavedPlan, request SavedApplyRequest) hcl.Diagnostics {
	server, diags := ServerOfCloudPlan(ctx, proj, progress, run)
	// The run keeps the options that it was made with, so not even loam-server takes new ones.
	unsupported := localOnlyFlags(proj, Request{LocalFlags: request.LocalFlags}, true)
	unsupported = append(unsupported, withoutDefaults(request.Options).LoamOnly()...)
	diags = append(diags, refuseFlags(unsupported)...)
	if diags.HasErrors() {
		return diags
	}
	if len(proj.VarFlags) > 0 {
		diags = diag.Warningf(diag.Nowhere, "Variables have no effect on a saved cloud plan", "The run keeps the values that it was planned with.")
	}
	proj.Report(diags)
	return server.ApplySaved(ctx, *run, proj.State.LockTimeout)
}

// refuseIfServerDoesRuns keeps a plan file from being applied here, which would bypass the server's approvals and policies.
func refuseIfServerDoesRuns(ctx context.Context, proj *project.Project, progress Progress, name string) hcl.Diagnostics {
	if _, err := os.Stat(proj.Env.Path(name)); err != nil || !backendsetup.IsCloud(proj.Env) {
		return nil
	}
	// The project's own store is opened later, once the plan has said which one it needs.
	store, diags := proj.State.OpenInitialized(ctx)
	if diags.HasErrors() {
		return diags
	}
	defer store.Close()
	server, diags := serverOf(ctx, proj, progress, store)
	if server != nil && server.DoesRuns {
		return diag.Errorf(diag.Nowhere, "Cannot apply a local plan file remotely",
			"%s is not a saved cloud plan, and this workspace's runs happen on the server. Make one with \"loam plan -out=FILE\".", name)
	}
	return diags
}

func applyPlanFile(ctx context.Context, proj *project.Project, progress Progress, request SavedApplyRequest) (*state.State, hcl.Diagnostics) {
	saved, diags := ReadPlan(ctx, proj, request.File)
	if diags.HasErrors() {
		return nil, diags
	}
	p := saved.Plan
	if p.Errored {
		return nil, diag.Errorf(diag.Nowhere, "Cannot apply an incomplete plan",
			"Planning ended with errors, so %s can be shown but not applied. Fix them, and plan again.", request.File)
	}
	j, diags := resumeJob(ctx, proj, saved, jobOptions{parallelism: request.Options.Parallelism, events: progress.Event})
	if diags.HasErrors() {
		return nil, diags
	}
	present := j.session.State()
	p.Stored.ShareMemory(present)
	p.Prior.ShareMemory(present)
	progress.PlanLoaded(p)
	result, diags := j.apply(ctx, p)
	if !diags.HasErrors() && !request.Options.SuppressForgetErrors {
		diags = append(diags, checkNothingIsLeft(j.engine.Config, p)...)
	}
	if !diags.HasErrors() {
		diags = append(diags, WarnOfDeferred(p)...)
	}
	return result, diags
}

// WarnOfDeferred is for the end of a saved plan's apply.
func WarnOfDeferred(p *plan.Plan) hcl.Diagnostics {
	remaining := p.DeferredResources()
	if len(remaining) == 0 {
		return nil
	}
	return diag.Warningf(diag.Nowhere, "Deferred resources remain",
		"The plan left these for later: %s. Plan and apply again to go on.", strings.Trim(fmt.Sprint(remaining), "[]"))
}

// resumeJob locks the state for a saved plan. It checks that the backend, the providers and the state are those that the plan was made with.
func resumeJob(ctx context.Context, proj *project.Project, saved SavedPlan, options jobOptions) (_ *job, diags hcl.Diagnostics) {
	p, tree := saved.Plan, saved.Subject.Config
	if diags := checkProtection(proj, p); diags.HasErrors() {
		return nil, diags
	}
	if _, diags := proj.State.UsePlanned(ctx, saved.Backend, saved.Workspace); diags.HasErrors() {
		return nil, diags
	}
	proj.CopiedSecrets.ScanPlan(p)
	j := &job{project: proj, stored: p.Stored}
	j.engine, diags = newEngine(ctx, proj, project.Config{Tree: tree}, p.Stored, options)
	if diags.HasErrors() {
		return nil, diags
	}
	j.engine.Rules, _ = proj.Rules() // Its errors were reported above.
	if diags := checkProviders(proj, saved.Providers); diags.HasErrors() {
		return nil, diags
	}
	j.inputs, diags = proj.Variables.ForSavedPlan(ctx, tree.Module, p.Ephemeral)
	if diags.HasErrors() {
		return nil, diags
	}
	j.session, diags = proj.State.Session(ctx, backend.OperationApply)
	if diags.HasErrors() {
		return nil, diags
	}
	return j, CheckNotStale(p.Stored, j.session.State())
}

// checkProtection holds a saved plan to the present protect rules, which may be newer than the plan.
func checkProtection(proj *project.Project, p *plan.Plan) hcl.Diagnostics {
	rules, diags := proj.Rules()
	return append(diags, rulecheck.Protection(rules, p, moves.Result{})...)
}

// checkProviders refuses a plan that was made with other providers than those that would apply it.
func checkProviders(proj *project.Project, planned map[string]planfile.Package) (diags hcl.Diagnostics) {
	installed := proj.Providers.Packages()
	for _, source := range slices.Sorted(maps.Keys(planned)) {
		was := planned[source]
		if is, used := installed[source]; used && !samePackage(proj, source, was, is) {
			diags = append(diags, diag.Errorf(diag.Nowhere, "The plan is for another provider version",
				"It was made with %s %s, but this folder has %s. Use the lock file that the plan was made with, or plan again.",
				source, describePackage(was), describePackage(is))...)
		}
	}
	return diags
}

// samePackage accepts another platform's build of a version, if the lock file lists it.
func samePackage(proj *project.Project, source string, was, is planfile.Package) bool {
	address, _ := addr.ParseProvider(source) // An installed provider has this address.
	locks, _ := proj.Locks()
	return was.Version == is.Version && (was.Hash == is.Hash || was.Version == "" || slices.Contains(locks[address].Hashes, was.Hash))
}

func describePackage(p planfile.Package) string {
	return fmt.Sprintf("%s (%s)", cmp.Or(p.Version, "a development build"), p.Hash)
}

// CheckNotStale refuses a plan whose state has been written, or first created, since the plan was made.
func CheckNotStale(planned, present *state.State) hcl.Diagnostics {
	if planned.Lineage == present.Lineage && planned.Serial == present.Serial {
		return nil
	}
	describe := func(s *state.State) string {
		if s.Lineage == "" {
			return "no state"
		}
		return fmt.Sprintf("serial %d of lineage %s", s.Serial, s.Lineage)
	}
	return diag.Errorf(diag.Nowhere, "Saved plan is stale",
		"The state has changed since the plan was made, from %s to %s. Plan again.", describe(planned), describe(present))
}
