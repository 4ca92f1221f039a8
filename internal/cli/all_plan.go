package cli

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/ops"
	"loam/internal/ops/all"
	"loam/internal/ops/planoptions"
	"loam/internal/ui/diff"
)

// allPlanFlags declares the flags of a subcommand that plans. Those that make sense for only one root are left out.
func (a *app) allPlanFlags(flags *flag.FlagSet) {
	a.variableFlags(flags)
	a.inputFlag(flags)
	a.lockFlags(flags)
	a.showSensitiveFlag(flags)
	a.plan.Declare(flags, slices.DeleteFunc(planoptions.Names(), func(name string) bool { return name == "invoke" })...)
}

// allRequest is what the flags ask of each root's plan.
func (a *app) allRequest() (ops.Request, hcl.Diagnostics) {
	options, diags := a.plan.Parse(a.project.Env)
	local := slices.DeleteFunc(a.localFlags(), func(name string) bool { return name == "changed" || name == "parallel-roots" || name == "plan" })
	return ops.Request{Parsed: options, LocalFlags: local, FullDiff: a.screen.flags.fullDiff}, diags
}

func allPlanCommand() *command {
	return &command{
		name: "all plan", arguments: rootArguments, summary: "Show what an apply of the roots would change",
		details: "Each root is planned against the outputs that the plans of the roots before it would leave.",
		define: func(a *app, flags *flag.FlagSet) action {
			f := new(rootFlags)
			f.workFlags(flags)
			a.allPlanFlags(flags)
			a.streamFlags(flags)
			a.fullDiffFlag(flags)
			file := flags.String("out", "", "Save the plan in a `file`, for \"loam all apply FILE\".")
			detailed := flags.Bool("detailed-exitcode", false, "Exit with 2 if there are changes, 0 if there are none, and 1 after an error.")
			return a.onRoots(f, func(ctx context.Context, h *rootsHost) hcl.Diagnostics {
				request, diags := a.allRequest()
				if diags.HasErrors() {
					return diags
				}
				results, diags := h.run.Plan(ctx, request, *file)
				h.ShowPlans(results, diags)
				if a.exitCode != 0 || !slices.ContainsFunc(results, (*all.Result).HasChanges) {
					return nil
				}
				if *file != "" && !a.screen.flags.json && !inAutomation() {
					h.top().Log(fmt.Sprintf("\nSaved the plan to: %s\n\nTo carry out exactly this plan, run:\n    loam all apply %q", *file, *file))
				}
				if *detailed {
					a.exitCode = exitChanges
				}
				return nil
			})
		},
	}
}

// ShowPlans shows each root that has changes or something to say, and then the totals.
func (h *rootsHost) ShowPlans(results []*all.Result, diags hcl.Diagnostics) {
	var total diff.Counts
	for _, result := range results {
		s, p := h.screenOf(result.Root), result.Subject.Plan
		switch {
		case result.Remote && (result.RemoteChanges || result.Failed):
			s.show("planned on its server")
		case result.Remote:
			s.view.Flush()
			s.section.Drop()
		case result.HasChanges():
			s.view.ShowPlan(result.Subject)
			s.show(diff.Summary(p))
			total = total.Plus(diff.Count(p))
		}
		h.report(result)
	}
	h.top().Diagnostics(append(h.app.project.TakeWarnings(), diags...))
	defer h.top().Flush()
	switch changed := countResults(results, (*all.Result).HasChanges); {
	case diags.HasErrors() || !all.Succeeded(results):
		h.app.exitCode = exitError
		h.listUnfinished(results, "Planning failed", "Not planned")
	case changed == 0:
		h.top().Totals(fmt.Sprintf("No changes. %s", noChangesIn(results)), total, "plan")
	default:
		h.top().Log(fmt.Sprintf("\n%d of %s %s changes.%s", changed, countOf(len(results), "root"), pick(changed == 1, "has", "have"), besidesServers(results)))
		h.top().Totals("Plan: "+total.String(), total, "plan")
	}
}

// report shows a root's diagnostics, once.
func (h *rootsHost) report(result *all.Result) {
	h.screenOf(result.Root).report(result.Diags)
	result.Diags = nil
}

func countResults(results []*all.Result, test func(*all.Result) bool) int {
	return len(slices.DeleteFunc(slices.Clone(results), func(r *all.Result) bool { return !test(r) }))
}

func noChangesIn(results []*all.Result) string {
	planned := countResults(results, func(r *all.Result) bool { return r.Remote || r.Subject.Plan != nil })
	if planned == 0 {
		return "No root had to be planned."
	}
	return fmt.Sprintf("%s %s planned.", countOf(planned, "root"), pick(planned == 1, "was", "were"))
}

func besidesServers(results []*all.Result) string {
	return pick(slices.ContainsFunc(results, func(r *all.Result) bool { return r.Remote }), " The totals leave out the roots that run on a server.", "")
}

func countOf(n int, noun string) string {
	return fmt.Sprintf("%d %s%s", n, noun, pick(n == 1, "", "s"))
}

func pick(condition bool, ifTrue, ifFalse string) string {
	if condition {
		return ifTrue
	}
	return ifFalse
}

// listUnfinished names the roots that failed, and those that they held back.
func (h *rootsHost) listUnfinished(results []*all.Result, failedTitle, heldTitle string) {
	var failed, held []string
	for _, result := range results {
		switch {
		case result.Failed:
			failed = append(failed, result.Root.Name)
		case result.WaitsFor != nil:
			held = append(held, fmt.Sprintf("%s (waits for %s)", result.Root.Name, result.WaitsFor.Name))
		case result.Unfinished:
			held = append(held, result.Root.Name)
		}
	}
	if len(failed) > 0 {
		h.top().Log("\n" + failedTitle + ": " + strings.Join(failed, ", "))
	}
	if len(held) > 0 {
		h.top().Log(heldTitle + ": " + strings.Join(held, ", "))
	}
}
