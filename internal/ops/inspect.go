package ops

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/engine"
	"loam/internal/lang/config"
	"loam/internal/lang/eval"
	"loam/internal/lang/loamhcl"
	"loam/internal/model/event"
	"loam/internal/model/plan"
	"loam/internal/model/rule"
	"loam/internal/model/schema"
	"loam/internal/ops/drift"
	"loam/internal/ops/explain"
	"loam/internal/ops/planoptions"
	"loam/internal/project"
	"loam/internal/provider/provisioner"
	"loam/internal/storage/backend"
)

// Inspect evaluates the configuration against the state, without taking its lock. Beside errors it
// may return the values that could be computed. The caller closes them.
func Inspect(ctx context.Context, proj *project.Project, events event.Sink) (*engine.Values, hcl.Diagnostics) {
	tree, diags := proj.Tree(ctx)
	if diags.HasErrors() {
		return nil, diags
	}
	inputs, diags := proj.Variables.Known(ctx, tree.Module)
	if diags.HasErrors() {
		return nil, diags
	}
	s, diags := proj.State.Read(ctx)
	if diags.HasErrors() {
		return nil, diags
	}
	e, diags := newEngine(ctx, proj, project.Config{Tree: tree}, s, jobOptions{events: events})
	if diags.HasErrors() {
		return nil, diags
	}
	resolved, schemas, _ := proj.Providers.SchemasForState(ctx, s) // The engine needs the same schemas, and says if it lacks them.
	proj.CopiedSecrets.ScanState(s, schemas)
	return e.Inspect(ctx, resolved, nil, inputs)
}

// InspectPlanned is Inspect on the values of a new plan, which it makes here. It has released the lock when it returns.
func InspectPlanned(ctx context.Context, proj *project.Project) (*engine.Values, hcl.Diagnostics) {
	j, diags := startJob(ctx, proj, planJob(backend.OperationPlan, planoptions.Parsed{}, nil))
	if diags.HasErrors() {
		return nil, diags
	}
	p, diags := j.plan(ctx, engine.Request{})
	diags = append(diags, j.session.Close()...)
	if p == nil || ctx.Err() != nil {
		return nil, diags
	}
	values, more := j.engine.Inspect(ctx, p.Prior, p, j.inputs)
	if values == nil { // Otherwise the plan has said the same.
		diags = append(diags, more...)
	}
	return values, diags
}

// Preview plans here, without showing or saving anything. Beside errors, its result may have an errored plan or none.
func Preview(ctx context.Context, proj *project.Project, options planoptions.Parsed) (explain.Subject, hcl.Diagnostics) {
	j, diags := startJob(ctx, proj, planJob(backend.OperationPlan, options, nil))
	if diags.HasErrors() {
		return explain.Subject{}, diags
	}
	p, diags := j.plan(ctx, engine.Request{Options: options.Plan})
	return j.subject(p), diags
}

// StateAsPlan is the configuration and the present state, as a plan that has no changes.
func StateAsPlan(ctx context.Context, proj *project.Project) (explain.Subject, hcl.Diagnostics) {
	s, diags := proj.State.Read(ctx)
	if diags.HasErrors() {
		return explain.Subject{}, diags
	}
	s, schemas, diags := proj.Providers.SchemasForState(ctx, s)
	tree, _ := proj.Tree(ctx) // Its errors came with the schemas.
	return explain.Subject{Plan: &plan.Plan{Stored: s, Prior: s, Schemas: schemas}, Config: tree}, diags
}

// Graph compiles the configuration of a plan, to draw it. It leaves out the configuration's warnings.
// With allowCycles, cycles are warnings instead of errors.
func Graph(subject explain.Subject, allowCycles bool) (*eval.Program, hcl.Diagnostics) {
	if diags := subject.Config.Validate(); diags.HasErrors() {
		return nil, diags
	}
	program, diags := eval.Compile(subject.Config, eval.CompileOptions{Provisioners: provisioner.Schemas(), Schemas: subject.Plan.Schemas, Generate: true})
	diags = slices.DeleteFunc(diags, func(d *hcl.Diagnostic) bool { return d.Severity == hcl.DiagWarning })
	// The compiler looks for cycles only if it has found no other error.
	if allowCycles && diags.HasErrors() && strings.HasPrefix(diags[0].Summary, "Cycle") {
		return program, diag.AsWarnings(diags)
	}
	return program, diags
}

// DriftReport is what has changed outside Loam.
type DriftReport struct {
	Plan     *plan.Plan
	Findings []drift.Finding
}

// Matters reports whether somebody should act on any of the findings.
func (r *DriftReport) Matters() bool {
	return slices.ContainsFunc(r.Findings, func(f drift.Finding) bool { return f.Verdict.Matters() })
}

// Drift reads every object, and plans so that providers say what an apply would revert. If the pending changes
// cannot be planned, or are deferred, it only refreshes. It returns a report even if it cannot release the lock.
func Drift(ctx context.Context, proj *project.Project, options planoptions.Parsed) (*DriftReport, hcl.Diagnostics) {
	j, diags := startJob(ctx, proj, planJob(backend.OperationPlan, options, nil))
	if diags.HasErrors() {
		return nil, diags
	}
	j.engine.Rules = j.engine.Rules.Of(rule.IgnoreChanges, rule.IgnoreDrift, rule.Limit) // This plan is never applied, so it needs no protection.
	request := engine.Request{Options: options.Plan}
	p, diags := j.plan(ctx, request)
	if p != nil && (p.Errored || len(p.Deferred) > 0) && ctx.Err() == nil {
		request.Mode = plan.RefreshOnly
		request.AllowDeferral = true
		p, diags = j.plan(ctx, request)
	}
	// Warnings about the configuration are left to the plan command.
	diags = slices.DeleteFunc(diags, func(d *hcl.Diagnostic) bool {
		return d.Severity == hcl.DiagWarning && d.Subject != nil && filepath.Base(d.Subject.Filename) != loamhcl.FileName
	})
	if diags.HasErrors() {
		return nil, diags
	}
	findings, more := drift.Find(j.subject(p), j.engine.Rules)
	if more.HasErrors() {
		return nil, more
	}
	drift.HideSecretsOfChildren(p, findings, &proj.CopiedSecrets)
	report := &DriftReport{p, findings}
	return report, append(diags, j.session.Close()...)
}

// ConfigWithSchemas loads the configuration, which must not be empty, and the schemas of its providers.
func ConfigWithSchemas(ctx context.Context, proj *project.Project) (*config.Tree, schema.Set, hcl.Diagnostics) {
	tree, diags := proj.Tree(ctx)
	if diags.HasErrors() {
		return nil, nil, diags
	}
	if tree.Empty() {
		return nil, nil, noConfiguration()
	}
	schemas, diags := proj.Providers.Schemas(ctx, project.Requirements(tree, nil))
	return tree, schemas, diags
}
