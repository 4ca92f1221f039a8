package cli

import (
	"os"
	"slices"
	"strings"
)

// colored reports whether output may hold colours.
func (s *screen) colored() bool { return !s.flags.noColor && !s.flags.json && showsColor() }

// showsColor reports whether standard output is a terminal, or a log that the environment says can show colours.
func showsColor() bool {
	isOn := func(name string) bool { return !slices.Contains([]string{"", "0", "false"}, os.Getenv(name)) }
	return os.Getenv("NO_COLOR") == "" && (isOn("FORCE_COLOR") || isOn("CLICOLOR_FORCE") || isTerminal(os.Stdout))
}

// asksForNoColor looks ahead for -no-color, for the sake of errors that come before a command's flags are parsed.
func asksForNoColor(args []string) bool {
	line, _ := parseCommandLine(args) // Its errors are reported later.
	_, found := without(slices.Concat(strings.Fields(os.Getenv("TF_CLI_ARGS")), line.args, args), "-no-color", "--no-color")
	return found
}
