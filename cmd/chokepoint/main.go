// Chokepoint is the one binary that every unattended Claude Code run passes
// through. The name that it is called by, or its first argument, picks the applet.
package main

import (
	"os"

	"github.com/chokepoint-cli/chokepoint/internal/cli"
)

func main() {
	os.Exit(cli.Main(cli.Process{
		Args:    os.Args,
		Environ: os.Environ(),
		Stdin:   os.Stdin,
		Stdout:  os.Stdout,
		Stderr:  os.Stderr,
	}))
}
