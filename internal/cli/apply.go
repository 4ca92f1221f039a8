package cli

import (
	"context"
	"flag"
	"fmt"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/backend"
	"loam/internal/diag"
	"loam/internal/plan"
	"loam/internal/remoterun"
	"loam/internal/view"
)

func applyCommand() *command {
	return &command{
		name: "apply", arguments: "[PLAN]", everyday: true, summary: "Create, change and destroy objects to match the configuration",
		details: "Loam plans, shows the plan and asks before it acts. Given a file from \"loam plan -out\", it carries out that plan without asking.",
		define: func(a *app, flags *flag.FlagSet) action {
			what, approved := a.planFlags(flags), approvalFlag(flags)
			return func(ctx context.Context, args []string) hcl.Diagnostics {
				if len(args) == 0 {
					return a.planAndApply(ctx, what, *approved, false)
				}
				if what.given() {
					a.report(diag.Warningf(diag.Nowhere, "Planning options have no effect on a saved plan",
						"The plan is applied as it was made. Give -destroy, -refresh, -refresh-only, -replace, -target and -exclude to \"loam plan\"."))
				}
				if remote, diags := a.applySavedRun(ctx, args[0]); remote {
					return diags
				}
				return a.applySaved(ctx, args[0])
			}
		},
	}
}

func destroyCommand() *command {
	return &command{
		name: "destroy", everyday: true, summary: "Destroy every object that the state lists",
		details: "This is the same as \"loam apply -destroy\". To carry out a saved plan, use \"loam apply PLAN\".",
		define: func(a *app, flags *flag.FlagSet) action {
			what, approved := a.planFlags(flags), approvalFlag(flags)
			hideFlags(flags, "destroy", "refresh-only", "replace", "allow-deferral")
			return func(ctx context.Context, _ []string) hcl.Diagnostics {
				if what.destroy {
					return conflict("The destroy command always destroys, and takes no -destroy.")
				}
				what.destroy = true
				return a.planAndApply(ctx, what, *approved, true)
			}
		},
	}
}

func approvalFlag(flags *flag.FlagSet) *bool {
	return flags.Bool("auto-approve", false, "Do not ask before acting.")
}

func (a *app) planAndApply(ctx context.Context, what *planFlags, approved, isDestroy bool) hcl.Diagnostics {
	options, diags := what.options()
	if a.opts.json && !approved {
		diags = append(diags, diag.Errorf(diag.Nowhere, "Approval needed", "With -json, Loam cannot ask before it acts. Apply a saved plan, or add -auto-approve.")...)
	}
	if diags = a.dir.keepWarnings(diags); diags != nil {
		return diags
	}
	if remote, diags := a.runRemotely(ctx, remoterun.Request{Options: options, Apply: true, Approved: approved}, planOutputs{}); remote {
		return diags
	}
	op, diags := a.begin(ctx, backend.OperationApply, options.Mode != plan.Destroy)
	if diags != nil {
		return diags
	}
	return a.sumUp(op, a.applyInRounds(ctx, op, options, approved), isDestroy)
}

// approve asks even with -input=false, as OpenTofu does: scripts pipe the answer in.
func (a *app) approve(ctx context.Context, mode plan.Mode, workspace string) hcl.Diagnostics {
	question := view.ApprovalQuestion(mode)
	if workspace != backend.DefaultWorkspace {
		question += fmt.Sprintf(" in workspace %q", workspace)
	}
	answer, err := a.readAnswer(ctx, "\n"+question+"?"+onlyYes, false)
	switch {
	case err != nil:
		return diag.Errorf(diag.Nowhere, "Apply cancelled", "Nothing was changed: %s. To act without being asked, use -auto-approve.", err)
	case answer != "yes":
		return diag.Errorf(diag.Nowhere, "Apply cancelled", `Nothing was changed, because the answer was not "yes".`)
	}
	return nil
}

// sumUp ends an apply: with its errors, or else with what it did.
func (a *app) sumUp(op *operation, diags hcl.Diagnostics, isDestroy bool) hcl.Diagnostics {
	if a.report(diags); !a.failed {
		a.view.Applied(isDestroy)
		if !isDestroy {
			a.view.Outputs(op.session.State().Outputs)
		}
	}
	return nil
}
