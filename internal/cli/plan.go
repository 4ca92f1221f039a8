package cli

import (
	"context"
	"errors"
	"flag"
	"io/fs"
	"os"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/ops"
)

// exitChanges is what -detailed-exitcode gives for a plan that has something to apply.
const exitChanges = 2

func planCommand() *command {
	return &command{
		name: "plan", summary: "Show what an apply would change",
		details: "Loam reads the objects that the state lists, compares them with the configuration, and changes nothing. " +
			"Save the plan with -out to apply exactly these changes later.",
		define: func(a *app, flags *flag.FlagSet) action {
			a.runFlags(flags)
			var request ops.PlanRequest
			flags.StringVar(&request.PlanFile, "out", "", "Save the plan in a `file`, for \"loam apply FILE\".")
			flags.StringVar(&request.GeneratedConfigFile, "generate-config-out", "", "Write resource blocks to a new `file` for the import blocks that have none.")
			flags.StringVar(&request.MovesFile, "generate-moves-out", "", "Write moved blocks to a new `file` for the objects that would be destroyed and created again unchanged.")
			detailed := flags.Bool("detailed-exitcode", false, "Exit with 2 if there are changes, 0 if there are none, and 1 after an error.")
			return func(ctx context.Context, _ []string) hcl.Diagnostics { return runPlan(ctx, a, request, *detailed) }
		},
	}
}

func runPlan(ctx context.Context, a *app, request ops.PlanRequest, detailedExitCode bool) hcl.Diagnostics {
	refused := append(refuseExisting("generate-config-out", request.GeneratedConfigFile), refuseExisting("generate-moves-out", request.MovesFile)...)
	runner, diags := a.runner(ctx, &request.Request, refused)
	if diags.HasErrors() {
		return diags
	}
	result, diags := runner.Plan(ctx, request)
	return a.then(diags, func() {
		if result.MovesFile != "" {
			a.screen.view.Log("\nThe moves are in " + result.MovesFile + ". They are no part of the plan above: review them, run any commands in its comments, and plan again.")
		} else if request.MovesFile != "" {
			a.screen.view.Log("\nLoam found no moved block to write, and did not create " + request.MovesFile + ".")
		}
		if !result.HasChanges {
			return
		}
		a.screen.view.PlanSaved(request.PlanFile, result.GeneratedConfigFile)
		if detailedExitCode {
			a.exitCode = exitChanges
		}
	})
}

// refuseExisting checks the file of a flag that generates configuration, if that flag was given.
func refuseExisting(flagName, file string) hcl.Diagnostics {
	if _, err := os.Lstat(file); file == "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return diag.Errorf(diag.Nowhere, "The file for generated configuration exists",
		"Loam never overwrites %s. Give -%s another name, or move that file away.", file, flagName)
}

// runner fills in a request from the flags, and finds the runner for it.
// Refused holds what the command has found wrong with its own flags.
func (a *app) runner(ctx context.Context, request *ops.Request, refused hcl.Diagnostics) (ops.Runner, hcl.Diagnostics) {
	options, diags := a.plan.Parse(a.project.Env)
	diags = append(diags, refused...)
	if diags.HasErrors() {
		return nil, diags
	}
	*request = ops.Request{Parsed: options, LocalFlags: a.localFlags(), FullDiff: a.screen.flags.fullDiff}
	return ops.For(ctx, a.project, &a.screen.view)
}
