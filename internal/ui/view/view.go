// Package view shows what a command does: as text for people, or as a stream
// of JSON messages for programs.
//
// Documents that a command prints whole are in the packages below it: diff
// (plans and states as text), jsonout (the same as JSON) and literal (values).
package view

import (
	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/timing"
	"loam/internal/model/event"
	"loam/internal/model/plan"
	"loam/internal/model/search"
	"loam/internal/model/state"
	"loam/internal/secret"
	"loam/internal/ui/diff"
)

// View is where a command reports. Its methods are safe for concurrent use.
// Output is buffered for a moment: Flush before writing to the same stream by
// other means, such as a prompt, and Close before the program ends.
type View interface {
	// Diagnostics shows warnings, then errors.
	Diagnostics(diags hcl.Diagnostics)
	// Event shows progress. It is an event.Sink.
	Event(e event.Event)
	// Plan shows drift, the planned changes and their summary.
	Plan(p *plan.Plan)
	// PlanLoaded announces a saved plan that is about to be applied.
	PlanLoaded(p *plan.Plan)
	// PlanSaved says what to do next with a plan that has changes. Each path is empty if no such file was written.
	PlanSaved(planFile, generatedConfig string)
	// Relay shows a line of the log of a run on a server, and RelayPlan the plan that a structured log only lists.
	Relay(line Relayed)
	RelayPlan(p *plan.Plan)
	// Applied sums up the work of the events seen so far.
	Applied(destroy bool)
	// Totals sums up the plans or applies of several roots. The operation is "plan", "apply" or "destroy".
	Totals(text string, counts diff.Counts, operation string)
	// Outputs shows the root outputs after an apply or a refresh.
	Outputs(outputs map[string]state.Output)
	// Found shows the results of a query.
	Found(results []*search.Result)
	// Timings shows where the time went. The path is empty if no trace was written.
	Timings(r *timing.Report, traceFile string)
	// Locking and Unlocking say that taking or releasing the state's lock is slow.
	Locking()
	Unlocking()
	// Interrupted answers the first interrupt, and Aborted the second.
	Interrupted()
	Aborted()
	// Log shows a message and ends its line. Success is the same for good news.
	Log(message string)
	Success(message string)
	Tests

	Flush()
	// Close stops the reports on slow work, and flushes. It closes no stream.
	Close()
}

// Options is what flags and the terminal decide about a view.
type Options struct {
	Color bool
	// Terminal is set if a person watches the output as it comes.
	Terminal bool
	// Width is the number of columns at which prose is wrapped. Zero means 78.
	Width int
	// Files gives the source of diagnostics, by file name. It may be nil.
	Files func() map[string]*hcl.File

	CompactWarnings bool
	// SeparateWarnings is -consolidate-warnings=false.
	SeparateWarnings  bool
	ConsolidateErrors bool
	// Concise leaves out progress.
	Concise       bool
	ShowSensitive bool
	FullDiff      bool
	// InAutomation leaves out advice on which command to run next.
	InAutomation bool
	// Copied is the secrets without a mark to hide, as the command comes to know them. It may be nil.
	Copied *secret.Copied
	// Known is the secrets to take out of diagnostics and provisioners' output. It may be nil.
	Known *secret.Known
	// Root, unless it is empty, names the root module that the view is for, which is one of several.
	Root string
	// Notes adds comment lines to a plan.
	Notes diff.Notes
}

// Diff is the part of the options that concerns drawing plans and states.
func (o Options) Diff() diff.Options {
	opts := diff.Options{Color: o.Color, Width: o.width(), ShowSensitive: o.ShowSensitive, Full: o.FullDiff, Notes: o.Notes}
	if o.Root != "" {
		opts.IsPart, opts.Copied = true, o.Copied
	}
	return opts
}

func (o Options) width() int {
	if o.Width == 0 {
		return 78
	}
	return o.Width
}

func (o Options) files() sourceFiles {
	if o.Files == nil {
		return newSourceFiles(nil)
	}
	return newSourceFiles(o.Files())
}

// What both views say.
const (
	lockingText     = "Acquiring state lock. Still waiting..."
	unlockingText   = "Releasing state lock. Still waiting..."
	interruptedText = "Interrupt received. Loam starts nothing new, and saves the work in progress as it finishes.\n" +
		"Interrupt again to stop at once."
	abortedText = "Second interrupt received: stopping now. The next command recovers all work that had finished."
)
