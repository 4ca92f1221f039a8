package ops

import (
	"context"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/timing"
	"loam/internal/engine"
	"loam/internal/lang/config"
	"loam/internal/model/event"
	"loam/internal/model/plan"
	"loam/internal/model/state"
	"loam/internal/ops/explain"
	"loam/internal/ops/planoptions"
	"loam/internal/project"
	"loam/internal/secret"
	"loam/internal/storage/statemgr"
)

// job is all that the engine needs to plan, apply or import here, with the state locked.
type job struct {
	project *project.Project
	engine  *engine.Engine
	inputs  config.Inputs
	session *statemgr.Manager
	// stored is the state from which the next plan starts.
	stored *state.State
}

// jobOptions says how to start a job.
type jobOptions struct {
	// operation is what the lock says that its holder is doing.
	operation string
	// allowEmpty allows a folder without configuration.
	allowEmpty  bool
	parallelism int
	// events may be nil.
	events event.Sink
}

// planJob is the options of a job that plans as asked.
func planJob(operation string, options planoptions.Parsed, events event.Sink) jobOptions {
	return jobOptions{operation: operation, allowEmpty: options.Destroy, parallelism: options.Parallelism, events: events}
}

// startJob loads the configuration and its inputs. Then it locks and reads the state while it loads the providers' schemas.
func startJob(ctx context.Context, proj *project.Project, options jobOptions) (*job, hcl.Diagnostics) {
	defer timing.Start(ctx, timing.Engine, "load")()
	j := &job{project: proj}
	tree, diags := proj.Tree(ctx)
	if diags.HasErrors() {
		return nil, diags
	}
	if tree.Empty() && !options.allowEmpty {
		return nil, noConfiguration()
	}
	rules, diags := proj.Rules()
	if diags.HasErrors() {
		return nil, diags
	}
	// These may ask for variables. Every question must come before the lock is taken, and from this goroutine.
	_, diags = proj.State.Store(ctx)
	_, more := proj.Ciphers(ctx)
	diags = append(diags, more...)
	if diags.HasErrors() {
		return nil, diags
	}
	j.inputs, diags = proj.Variables.ForPlan(ctx, tree.Module)
	if diags.HasErrors() {
		return nil, diags
	}

	var reading sync.WaitGroup
	reading.Go(func() { j.session, more = proj.State.Session(ctx, options.operation) })
	_, diags = proj.Providers.Schemas(ctx, project.Requirements(tree, nil))
	reading.Wait()
	diags = append(diags, more...)
	if diags.HasErrors() {
		return nil, diags
	}
	j.stored = project.WithResolvedProviders(tree, j.session.State())
	proj.CopiedSecrets.ScanDigests(j.stored)
	j.engine, diags = newEngine(ctx, proj, project.Config{Tree: tree}, j.stored, options)
	if diags.HasErrors() {
		return nil, diags
	}
	j.engine.Rules = rules
	return j, diags
}

// newEngine returns an engine with the providers of a configuration and of a state, which may be nil.
func newEngine(ctx context.Context, proj *project.Project, loaded project.Config, s *state.State, options jobOptions) (*engine.Engine, hcl.Diagnostics) {
	workspace, diags := proj.Workspace()
	if diags.HasErrors() {
		return nil, diags
	}
	factories, diags := proj.Providers.Factories(ctx, loaded.Requirements(s))
	return &engine.Engine{
		Config:      loaded.Tree,
		Providers:   factories,
		Env:         proj.Env,
		Workspace:   workspace,
		Cwd:         proj.Cwd,
		Parallelism: options.parallelism,
		Pace:        &proj.Shared.Pace,
		Events:      options.events,
		Secrets:     secret.Registry{Known: &proj.Shared.KnownSecrets, Copied: &proj.CopiedSecrets},
	}, diags
}

// plan may return an errored plan beside errors, or none.
func (j *job) plan(ctx context.Context, request engine.Request) (*plan.Plan, hcl.Diagnostics) {
	defer timing.Start(ctx, timing.Engine, "plan")()
	request.Inputs = j.inputs
	p, diags := j.engine.Plan(ctx, j.stored, request)
	if p == nil {
		return nil, diags
	}
	j.project.CopiedSecrets.ScanPlan(p)
	return p, diags
}

func (j *job) subject(p *plan.Plan) explain.Subject {
	return explain.Subject{Plan: p, Config: j.engine.Config, Env: j.engine.Env, Workspace: j.engine.Workspace, Cwd: j.engine.Cwd}
}

// checkCreates refuses a plan that would create again what an interrupted apply has created.
func (j *job) checkCreates(p *plan.Plan) hcl.Diagnostics {
	var creates []addr.Object
	for _, change := range p.Changes {
		if change.Action == plan.Create {
			creates = append(creates, change.Addr)
		}
	}
	return j.session.CheckCreates(creates)
}

// apply carries out a plan and saves the state, whether or not it succeeds.
func (j *job) apply(ctx context.Context, p *plan.Plan) (*state.State, hcl.Diagnostics) {
	defer timing.Start(ctx, timing.Engine, "apply")()
	if ctx.Err() != nil {
		return nil, diag.Errorf(diag.Nowhere, "Apply cancelled", "Nothing was changed, because the run was interrupted.")
	}
	if diags := j.checkCreates(p); diags.HasErrors() {
		return nil, diags
	}
	defer context.AfterFunc(ctx, j.session.SaveEagerly)()
	diags := j.engine.Apply(ctx, p, j.inputs, j.session)
	diags = append(diags, j.session.Commit()...)
	return j.session.State(), diags
}
