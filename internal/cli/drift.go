package cli

import (
	"context"
	"flag"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/ops"
	"loam/internal/ops/planoptions"
	"loam/internal/ui/explanation"
)

func driftCommand() *command {
	return &command{
		name: "drift", document: true, summary: "Report what has changed outside Loam, and whether it matters",
		details: "It changes nothing, and leaves out what only the configuration changes. The exit code is 2 if an object is gone " +
			"or an argument has changed, 0 if all drift is in values that cannot be configured or is ignored, and 1 after an error.",
		define: func(a *app, flags *flag.FlagSet) action {
			a.planFlags(flags)
			a.fullDiffFlag(flags)
			hideFlags(flags, "destroy", "refresh", "refresh-only", "replace", "state-out", "backup")
			asJSON := flags.Bool("json", false, "Print one JSON document.")
			return func(ctx context.Context, _ []string) hcl.Diagnostics { return runDrift(ctx, a, *asJSON) }
		},
	}
}

func runDrift(ctx context.Context, a *app, asJSON bool) hcl.Diagnostics {
	options, diags := a.driftOptions()
	if diags.HasErrors() {
		return diags
	}
	report, diags := ops.Drift(ctx, a.project, options)
	if report == nil {
		return diags
	}
	var text string
	if asJSON {
		text = explanation.DriftJSON(report.Plan, report.Findings, a.screen.explanationOptions())
	} else {
		text = explanation.Drift(report.Findings, a.screen.explanationOptions())
	}
	diags = append(a.screen.print(text), diags...)
	if !diags.HasErrors() && report.Matters() {
		a.exitCode = exitChanges
	}
	return diags
}

func (a *app) driftOptions() (planoptions.Parsed, hcl.Diagnostics) {
	if a.plan.RefreshChanged {
		return planoptions.Parsed{}, ops.Conflict("The drift command must read every object, so it cannot use -refresh=changed.")
	}
	if a.plan.Destroy || a.plan.RefreshOnly || a.plan.SkipRefresh || len(a.plan.Replace)+len(a.plan.Invoke) > 0 {
		return planoptions.Parsed{}, ops.Conflict("The drift command only reads objects, so it takes no -destroy, -refresh, -refresh-only, -replace or -invoke.")
	}
	return a.plan.Parse(a.project.Env)
}
