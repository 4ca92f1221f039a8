// Package cli is the command line. Each command parses its flags, calls an operation and hands the result to a view.
package cli

import (
	"bufio"
	"cmp"
	"flag"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/base/environ"
	"loam/internal/base/timing"
	"loam/internal/ops/planoptions"
	"loam/internal/project"
	"loam/internal/ui/jsonout"
	"loam/internal/ui/view"
)

// The exit codes that all commands share.
const (
	exitError     = 1
	exitNoCommand = 127
)

// app is one run of the program.
type app struct {
	project *project.Project
	screen  *screen
	stdin   *prompter
	// plan holds the flags that say what to plan.
	plan planoptions.Options
	// flags is the running command's, once parsed.
	flags *flag.FlagSet
	// exitCode is for a command whose result is more than success or failure.
	// Left at zero, the code is 1 if the command returned an error.
	exitCode int
	// timings is nil without -timings.
	timings *timing.Recorder
}

func newApp() *app {
	s := &screen{stdout: guarded(os.Stdout), stderr: guarded(os.Stderr), flags: defaultDisplayFlags()}
	a := &app{project: project.New(environ.Env{}, &s.view), screen: s, stdin: &prompter{in: bufio.NewReader(os.Stdin), screen: s}}
	s.project = a.project
	input, err := strconv.ParseBool(os.Getenv("TF_INPUT"))
	a.project.Input = input || err != nil
	a.project.Prompter = a.stdin
	a.project.State.RenderJSON = jsonout.State
	return a
}

// Main runs the command that args name, and returns the exit code.
func Main(args []string) int {
	abortOnCrash()
	tuneCollector()
	a := newApp()
	hideWorkerSecrets(a.project)
	useUpstreamOutputs(a.project)
	a.screen.view.View = view.NewHuman(a.screen.stdout, a.screen.stderr, a.screen.viewOptions())
	defer a.screen.close()
	return a.run(args)
}

func (a *app) run(args []string) int {
	if line := os.Getenv("COMP_LINE"); line != "" {
		for _, choice := range completions(a.project, line, os.Getenv("COMP_POINT")) {
			a.screen.printf("%s\n", choice)
		}
		return 0
	}
	if len(args) == 1 && (args[0] == "-install-autocomplete" || args[0] == "-uninstall-autocomplete") {
		return a.finish(setUpCompletion(a.screen, args[0] == "-install-autocomplete"))
	}
	line, diags := parseCommandLine(args)
	if !diags.HasErrors() {
		diags = slices.Concat(startLogging(&a.project.Shared.KnownSecrets), chooseFastPaths(), a.enter(line.chdir))
	}
	switch {
	case diags.HasErrors():
		return a.finish(diags)
	case line.command == nil:
		writeOverview(a.screen.stdout)
		if line.help {
			return 0
		}
		return exitNoCommand
	case line.help:
		writeHelp(a.screen.stdout, line.command)
		return 0
	case line.command.define == nil:
		writeHelp(a.screen.stdout, line.command)
		return exitError
	}
	return a.finish(append(diags, a.execute(line.command, line.args)...))
}

// enter follows -chdir. It moves the whole process, and not just the project, because the command's own
// files, such as that of -json-into, and any that a library opens by itself must follow too.
func (a *app) enter(dir string) hcl.Diagnostics {
	if _, err := os.Getwd(); err != nil || dir == "" {
		return diag.FromError("Cannot find the current folder", err)
	}
	// The paths in the CLI configuration are relative to where the command began.
	_, _ = a.project.Settings() // Whoever needs it gets its errors.
	return diag.FromError("Cannot follow -chdir", os.Chdir(dir))
}

// finish closes the project, shows the command's diagnostics, and returns the exit code.
func (a *app) finish(diags hcl.Diagnostics) int {
	diags = append(diags, a.project.Close()...)
	a.project.Report(diags)
	a.project.Report(a.showTimings())
	if diags.HasErrors() {
		return cmp.Or(a.exitCode, exitError)
	}
	return a.exitCode
}

// then ends a command. If its operation has succeeded, it shows the warnings and then the result.
func (a *app) then(diags hcl.Diagnostics, showResult func()) hcl.Diagnostics {
	if diags.HasErrors() {
		return diags
	}
	a.project.Report(diags)
	showResult()
	return nil
}

// execute parses a command's flags and runs it.
func (a *app) execute(c *command, args []string) hcl.Diagnostics {
	flags, act := a.declare(c)
	a.flags = flags
	err := flags.Parse(hoistDisplayFlags(args))
	display := &a.screen.flags
	if err != nil && flags.Lookup("json-into") != nil && slices.Contains(args, "-json") {
		display.json = true
	}
	refused := checkOutputFiles(a)
	if refused.HasErrors() {
		display.jsonInto = ""
	}
	if diags := append(a.screen.open(c.document), refused...); diags.HasErrors() {
		return diags
	}
	if err != nil {
		if diags := refuseByName(c.name, strings.TrimPrefix(err.Error(), "flag provided but not defined: ")); diags != nil {
			return diags
		}
		return diag.Errorf(diag.Nowhere, "Invalid option", "%s.%s\n\nRun \"loam %s -help\" to see the options.",
			diag.Sentence(err), suggestFlag(flags, err), c.name)
	}
	if diags := c.checkArguments(flags.Args()); diags.HasErrors() {
		return diags
	}
	a.project.Input = a.project.Input && !display.json
	ctx := a.watchSignals()
	if a.plan.Timings {
		ctx, a.timings = timing.Record(ctx)
	}
	return act(ctx, flags.Args())
}

// declare returns all the flags of a command, and what runs once they are parsed.
func (a *app) declare(c *command) (*flag.FlagSet, action) {
	flags := flag.NewFlagSet(c.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	a.screen.flags.declare(flags)
	return flags, c.define(a, flags)
}

func suggestFlag(flags *flag.FlagSet, err error) string {
	name, undefined := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !undefined {
		return ""
	}
	var names []string
	flags.VisitAll(func(f *flag.Flag) { names = append(names, "-"+f.Name) })
	return diag.Nearest("-"+name, slices.Values(names))
}
