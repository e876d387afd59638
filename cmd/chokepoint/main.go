// Chokepoint is the one binary that every unattended Claude Code run passes
// through. The name that it is called by, or its first argument, picks the applet.
//
// It does little in parallel, so the runtime is spared its look at the cgroup's limits.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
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
