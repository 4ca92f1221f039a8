package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/hashicorp/hcl/v2"
	xterm "golang.org/x/term"

	"loam/internal/base/diag"
	"loam/internal/model/plan"
	"loam/internal/ops"
	"loam/internal/ops/explain"
	"loam/internal/ops/remoterun"
	"loam/internal/project"
	"loam/internal/ui/diff"
	"loam/internal/ui/explanation"
	"loam/internal/ui/runlog"
	"loam/internal/ui/term"
	"loam/internal/ui/view"
)

// screen is all that a command writes to the terminal, or to the pipes in its place.
type screen struct {
	// Nothing that is written to stdout or stderr can send control codes to a terminal.
	stdout, stderr io.Writer
	flags          displayFlags
	// view is where commands report. Documents that scripts read go through print or stdout instead.
	view commandView
	// document is set if standard output is kept for a document.
	document bool
	// messageFile is the file of -json-into.
	messageFile *os.File
	// project has the source files that diagnostics quote, and the secrets to hide.
	project *project.Project
	// root is empty unless this is the screen of one root among several.
	root string
}

// commandView is the view that the flags ask for, in the form that operations need.
type commandView struct {
	view.View
	// deprecation is the scope of -deprecation.
	deprecation string
	// notes gives the causes of the changes in the plan that is being shown.
	notes *explain.Notes
}

func (v *commandView) Diagnostics(diags hcl.Diagnostics) { v.View.Diagnostics(v.wanted(diags)) }

// wanted drops the warnings that -deprecation hides.
func (v *commandView) wanted(diags hcl.Diagnostics) hcl.Diagnostics {
	return slices.DeleteFunc(slices.Clone(diags), func(d *hcl.Diagnostic) bool {
		deprecation, is := d.Extra.(diag.Deprecation)
		return is && (v.deprecation == "none" || v.deprecation == "local" && deprecation.Remote)
	})
}

func (v *commandView) ShowPlan(subject explain.Subject) {
	v.notes = explain.NewNotes(subject)
	v.Plan(subject.Plan)
}

func (v *commandView) Remote() remoterun.View { return runlog.New(v.View) }

// open replaces the first, plain view with the one that the flags ask for.
// That of a command which prints a document writes only to standard error.
func (s *screen) open(document bool) hcl.Diagnostics {
	s.view.Close()
	s.view.deprecation, s.document = s.flags.deprecation, document
	opts := s.viewOptions()
	switch {
	case s.flags.json:
		s.view.View = view.NewJSON(s.stdout, opts)
	case document:
		s.view.View = view.NewHuman(s.stderr, s.stderr, opts)
	default:
		s.view.View = view.NewHuman(s.stdout, s.stderr, opts)
	}
	if s.flags.jsonInto == "" {
		return nil
	}
	if s.flags.json {
		return ops.Conflict("-json prints the messages that -json-into writes to a file. Use only one of them.")
	}
	file, err := os.OpenFile(s.flags.jsonInto, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return diag.FromError("Cannot write the file of -json-into", err)
	}
	s.messageFile = file
	s.view.View = view.Tee(s.view.View, view.NewJSON(file, opts))
	return nil
}

func (s *screen) close() {
	s.view.Close()
	if s.messageFile != nil {
		_ = s.messageFile.Close()
	}
}

func (s *screen) viewOptions() view.Options {
	width, _, _ := xterm.GetSize(int(os.Stdout.Fd()))
	return view.Options{
		Color:             s.colored(),
		Terminal:          isTerminal(os.Stdout),
		Width:             max(width, 0),
		Files:             s.project.Sources.Files,
		CompactWarnings:   s.flags.compactWarnings,
		SeparateWarnings:  !s.flags.consolidateWarnings,
		ConsolidateErrors: s.flags.consolidateErrors,
		Concise:           s.flags.concise,
		ShowSensitive:     s.flags.showSensitive,
		FullDiff:          s.flags.fullDiff,
		Copied:            &s.project.CopiedSecrets,
		Known:             &s.project.Shared.KnownSecrets,
		Root:              s.root,
		InAutomation:      inAutomation(),
		Notes: diff.Notes{
			Causes: func() []string { return s.view.notes.Causes() },
			Change: func(c *plan.Change) []string { return s.view.notes.Change(c) },
			Output: func(o *plan.OutputChange) []string { return s.view.notes.Output(o) },
		},
	}
}

func (s *screen) diffOptions() diff.Options {
	opts := s.viewOptions()
	return diff.Options{Color: opts.Color, Width: opts.Width, ShowSensitive: opts.ShowSensitive, Full: opts.FullDiff, Notes: opts.Notes}
}

func (s *screen) explanationOptions() explanation.Options {
	return explanation.Options{
		Color: term.Color(s.colored()), ShowSensitive: s.flags.showSensitive, FullDiff: s.flags.fullDiff, Copied: &s.project.CopiedSecrets,
	}
}

// print writes a command's result to standard output.
func (s *screen) print(result string) hcl.Diagnostics {
	s.view.Flush()
	_, err := io.WriteString(s.stdout, result)
	return written(err)
}

// printf is print for text whose loss is no error.
func (s *screen) printf(format string, args ...any) { _ = s.print(fmt.Sprintf(format, args...)) }

// fileOut is standard output for the contents of a file, which must reach a pipe byte for byte.
func (s *screen) fileOut() io.Writer {
	if isTerminal(os.Stdout) {
		return s.stdout
	}
	return os.Stdout
}

// guarded removes control codes from what is written to f, except colours where Loam draws any.
func guarded(f *os.File) io.Writer { return term.Guard(f, term.Color(showsColor())) }

// written reports a failure to write a result, unless its reader has only stopped listening.
func written(err error) hcl.Diagnostics {
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return diag.FromError("Cannot write the result", err)
}

// inAutomation reports whether hints about what to type next are unwanted.
func inAutomation() bool { return os.Getenv("TF_IN_AUTOMATION") != "" }

func isTerminal(f *os.File) bool { return xterm.IsTerminal(int(f.Fd())) }
