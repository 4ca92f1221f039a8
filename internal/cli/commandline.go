package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/kballard/go-shellquote"

	"loam/internal/base/diag"
)

// commandLine is the arguments, split into the global options, the command and the rest.
type commandLine struct {
	chdir string
	help  bool
	// command is nil if none was named.
	command *command
	args    []string
}

func parseCommandLine(args []string) (commandLine, hcl.Diagnostics) {
	var line commandLine
	args, line.help = without(args, "-h", "-help", "--help")
	args, wantsVersion := without(args, "-v", "-version", "--version")
	if len(args) > 0 && strings.HasPrefix(args[0], "-chdir") {
		dir, ok := strings.CutPrefix(args[0], "-chdir=")
		if !ok || dir == "" {
			return line, diag.Errorf(diag.Nowhere, "Invalid -chdir option", "Write it with an equals sign, as in -chdir=envs/prod.")
		}
		line.chdir, args = dir, args[1:]
	}
	if wantsVersion {
		line.command = findCommand("version")
		if slices.Contains(args, "-json") {
			line.args = []string{"-json"}
		}
		return line, nil
	}
	if len(args) == 0 {
		return line, nil
	}
	c, args, diags := splitCommand(args)
	if diags.HasErrors() {
		return line, diags
	}
	line.command = c
	line.args, diags = environmentArguments(line.command.name)
	line.args = append(line.args, args...)
	return line, diags
}

// without removes every spelling of a global flag, up to a "--", and reports whether there was one.
func without(args []string, spellings ...string) (rest []string, found bool) {
	flags, operands := splitAtDashes(args)
	kept := slices.DeleteFunc(slices.Clone(flags), func(arg string) bool { return slices.Contains(spellings, arg) })
	return append(kept, operands...), len(kept) < len(flags)
}

func splitAtDashes(args []string) (before, fromDashes []string) {
	if i := slices.Index(args, "--"); i >= 0 {
		return args[:i], args[i:]
	}
	return args, nil
}

// splitCommand finds the command that the first one or two arguments name.
func splitCommand(args []string) (*command, []string, hcl.Diagnostics) {
	if strings.HasPrefix(args[0], "-") {
		name, _, _ := strings.Cut(args[0], "=")
		return nil, nil, diag.Errorf(diag.Nowhere, "Option before the command",
			"Only -chdir, -help and -version go before the command. Put %s after it.", name)
	}
	c := findCommand(args[0])
	if c == nil {
		return nil, nil, unknownCommand("", args[0])
	}
	if len(args) > 1 && !strings.HasPrefix(args[1], "-") {
		if sub := findCommand(c.name + " " + args[1]); sub != nil {
			return sub, args[2:], nil
		}
		if c.define == nil {
			return nil, nil, unknownCommand(c.name, args[1])
		}
	}
	return c, args[1:], nil
}

func unknownCommand(parent, word string) hcl.Diagnostics {
	if diags := refuseByName(parent, word); diags != nil {
		return diags
	}
	prefix := strings.TrimSpace("loam " + parent)
	var words []string
	for _, c := range subcommands(parent) {
		words = append(words, c.word())
	}
	return diag.Errorf(diag.Nowhere, "Unknown command", "%q is not a command of %q.%s\n\nRun \"%s -help\" to see the commands.",
		word, prefix, diag.Nearest(word, slices.Values(words)), prefix)
}

// environmentArguments returns the arguments that the environment puts before the typed ones.
func environmentArguments(command string) ([]string, hcl.Diagnostics) {
	var args []string
	for _, name := range []string{"TF_CLI_ARGS_" + strings.NewReplacer(" ", "_", "-", "_").Replace(command), "TF_CLI_ARGS"} {
		words, err := shellquote.Split(os.Getenv(name))
		if err != nil {
			return nil, diag.Errorf(diag.Nowhere, "Invalid "+name, "Its value must be quoted as for a shell: %s.", strings.ToLower(err.Error()))
		}
		args = append(args, words...)
	}
	if colorIsForced() { // It overrides this default of the environment, but not a flag that is typed.
		args, _ = without(args, "-no-color")
	}
	return args, nil
}

// hoistDisplayFlags moves the flags that every command takes to the front,
// because scripts also put them after a command's arguments.
func hoistDisplayFlags(args []string) []string {
	flags, operands := splitAtDashes(args)
	var front, back []string
	for _, arg := range flags {
		name, _, _ := strings.Cut(arg, "=")
		switch name {
		case "-no-color", "-compact-warnings", "-consolidate-warnings", "-consolidate-errors", "-concise":
			front = append(front, arg)
		default:
			back = append(back, arg)
		}
	}
	return slices.Concat(front, back, operands)
}
