// Loam-server keeps a team's states, and plans and applies on its behalf.
package main

import (
	"context"
	"os"

	"loam/internal/server/command"
)

func main() {
	os.Exit(command.Main(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
