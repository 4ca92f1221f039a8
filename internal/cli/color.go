package cli

import (
	"os"
	"slices"
)

// colored reports whether output may hold colours.
func (s *screen) colored() bool {
	return !s.flags.noColor && !s.flags.json && os.Getenv("NO_COLOR") == "" && showsColor()
}

// showsColor reports whether standard output is a terminal, or a log that the environment says can show colours.
func showsColor() bool { return colorIsForced() || isTerminal(os.Stdout) }

func colorIsForced() bool {
	isOn := func(name string) bool { return !slices.Contains([]string{"", "0", "false"}, os.Getenv(name)) }
	return isOn("FORCE_COLOR") || isOn("CLICOLOR_FORCE")
}
