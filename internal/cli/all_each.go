package cli

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/ops"
	"loam/internal/ops/suite/result"
	"loam/internal/project"
	"loam/internal/project/roots"
	"loam/internal/ui/explanation"
	"loam/internal/ui/view"
)

// This file has the subcommands of all that treat each root alone.

func allInitCommand() *command {
	return &command{
		name: "all init", arguments: rootArguments, summary: "Prepare the roots for the other commands",
		details: "Each provider is downloaded once. Without a plugin cache of your own, the roots link to one in .terraform at the top.",
		define: func(a *app, flags *flag.FlagSet) action {
			var f rootFlags
			f.workFlags(flags)
			request := a.initFlags(flags)
			hideFlags(flags, "from-module")
			run := a.onRoots(&f, func(ctx context.Context, h *rootsHost) hcl.Diagnostics { return h.init(ctx, *request) })
			return func(ctx context.Context, args []string) hcl.Diagnostics {
				if request.FromModule != "" {
					return ops.Conflict("-from-module fills one empty folder. Use it with \"loam init\" there.")
				}
				f.backendConfig = request.Overrides
				return run(ctx, args)
			}
		},
	}
}

func (h *rootsHost) init(ctx context.Context, request ops.InitRequest) hcl.Diagnostics {
	var failed tally
	diags := h.run.Init(ctx, request, func(r *roots.Root, diags hcl.Diagnostics) {
		s := h.screenOf(r)
		failed.addIf(diags.HasErrors(), r)
		if diags.HasErrors() {
			s.report(diags)
			return
		}
		s.view.Flush()
		s.section.Drop()
		s.log("initialized")
		h.keepWarnings(s.project, diags)
	})
	h.top().Diagnostics(diag.Distinct(h.app.project.TakeWarnings()))
	if h.listFailed(&failed) || diags.HasErrors() {
		return diags
	}
	// Wrappers look for these words.
	h.top().Success(fmt.Sprintf("\nLoam has been successfully initialized in %s!", countOf(len(h.run.Roots), "root")))
	return diags
}

// keepWarnings leaves a root's warnings for the end of the command, where those that many roots repeat are shown once.
func (h *rootsHost) keepWarnings(proj *project.Project, warnings hcl.Diagnostics) {
	h.shareSources(proj)
	_ = h.app.project.KeepWarnings(append(proj.TakeWarnings(), warnings...))
}

// shareSources lets the command's own view quote a root's files.
func (h *rootsHost) shareSources(proj *project.Project) {
	for name, file := range proj.Sources.Files() {
		h.app.project.Sources.Add(name, file)
	}
}

// tally is some roots, to which several goroutines add.
type tally struct {
	mu    sync.Mutex
	names []string
}

func (t *tally) addIf(condition bool, r *roots.Root) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if condition {
		t.names = append(t.names, r.Name)
	}
}

// listFailed reports whether there are any.
func (h *rootsHost) listFailed(failed *tally) bool {
	if len(failed.names) > 0 {
		slices.Sort(failed.names)
		h.top().Log("\nFailed: " + strings.Join(failed.names, ", "))
		h.app.exitCode = exitError
	}
	return len(failed.names) > 0
}

func allValidateCommand() *command {
	return &command{
		name: "all validate", arguments: rootArguments, summary: "Check the configuration of each root",
		define: func(a *app, flags *flag.FlagSet) action {
			var f rootFlags
			f.workFlags(flags)
			options := a.validateFlags(flags)
			return a.onRoots(&f, func(ctx context.Context, h *rootsHost) hcl.Diagnostics {
				var mu sync.Mutex
				var all hcl.Diagnostics
				diags := h.run.EachFolder(ctx, "Validating", func(r *roots.Root, proj *project.Project) {
					diags := ops.Validate(ctx, proj, options.testDir, !options.noTests)
					h.shareSources(proj)
					mu.Lock()
					defer mu.Unlock()
					all = append(all, inRoot(r, slices.Concat(proj.TakeWarnings(), diags, proj.Close()))...)
				})
				h.page.SetStatus("")
				// A fault of a shared module is reported once.
				return showValidation(a, a.screen.view.wanted(diag.Distinct(append(all, diags...))), options.json)
			})
		},
	}
}

// inRoot says of each diagnostic without a place which root it is about.
func inRoot(r *roots.Root, diags hcl.Diagnostics) hcl.Diagnostics {
	for i, d := range diags {
		if d.Subject == nil {
			diags[i] = new(*d)
			diags[i].Detail = "In the root " + r.Name + ": " + d.Detail
		}
	}
	return diags
}

func allTestCommand() *command {
	return &command{
		name: "all test", arguments: rootArguments, summary: "Run the tests of each root",
		details: "Tests that create real objects in different roots may collide. If they do, use -parallel-roots=1.",
		define: func(a *app, flags *flag.FlagSet) action {
			var f rootFlags
			f.workFlags(flags)
			request, junit := a.testFlags(flags)
			return a.onRoots(&f, func(ctx context.Context, h *rootsHost) hcl.Diagnostics {
				request.Parallelism = a.plan.Parallelism
				return h.test(ctx, *request, *junit)
			})
		},
	}
}

func (h *rootsHost) test(ctx context.Context, request ops.TestRequest, junit string) hcl.Diagnostics {
	var mu sync.Mutex
	var files []*result.File
	var report view.JUnitReport
	var failed tally
	diags := h.run.EachFolder(ctx, "Testing", func(r *roots.Root, proj *project.Project) {
		s := h.screenOf(r)
		outcome, diags := ops.Test(ctx, proj, &s.view, request)
		s.report(append(diags, proj.Close()...))
		s.show("")
		failed.addIf(diags.HasErrors() || len(outcome.Files) > 0 && !outcome.Passed, r)
		mu.Lock()
		defer mu.Unlock()
		files = append(files, outcome.Files...)
		report.Add(r.Dir, outcome.Files, s.viewOptions())
	})
	h.listFailed(&failed)
	h.top().TestSummary(result.Count(files...))
	return append(diags, writeJUnit(junit, &report)...)
}

func allDriftCommand() *command {
	return &command{
		name: "all drift", arguments: rootArguments, document: true, summary: "Report what has changed outside Loam in each root",
		details: "The exit code is 2 if any root has drift to act on.",
		define: func(a *app, flags *flag.FlagSet) action {
			f := new(rootFlags)
			f.workFlags(flags)
			a.allPlanFlags(flags)
			hideFlags(flags, "destroy", "refresh", "refresh-only", "replace")
			a.fullDiffFlag(flags)
			asJSON := flags.Bool("json", false, "Print one JSON document.")
			return a.onRoots(f, func(ctx context.Context, h *rootsHost) hcl.Diagnostics { return h.drift(ctx, *asJSON) })
		},
	}
}

func (h *rootsHost) drift(ctx context.Context, asJSON bool) hcl.Diagnostics {
	options, diags := h.app.driftOptions()
	if diags.HasErrors() {
		return diags
	}
	var mu sync.Mutex
	var failed tally
	var reports []explanation.RootDrift
	matters := false
	fail := func(r *roots.Root, diags hcl.Diagnostics) {
		h.screenOf(r).report(diags)
		failed.addIf(diags.HasErrors(), r)
	}
	diags = h.run.EachState(ctx, "Reading", func(r *roots.Root, proj *project.Project) {
		report, diags := ops.Drift(ctx, proj, options)
		fail(r, append(diags, proj.Close()...))
		mu.Lock()
		defer mu.Unlock()
		if report != nil {
			reports = append(reports, explanation.RootDrift{Root: r.Name, Plan: report.Plan, Findings: report.Findings, Options: h.screenOf(r).explanationOptions()})
			matters = matters || report.Matters()
		}
	}, fail)
	slices.SortFunc(reports, func(a, b explanation.RootDrift) int { return strings.Compare(a.Root, b.Root) })
	complete := !h.listFailed(&failed) && !diags.HasErrors()
	if complete && matters {
		h.app.exitCode = exitChanges
	}
	h.page.SetStatus("")
	if asJSON {
		return append(diags, h.app.screen.print(explanation.RootsDriftJSON(reports, failed.names))...)
	}
	return append(diags, h.app.screen.print(explanation.RootsDrift(reports, complete, h.app.screen.explanationOptions()))...)
}
