package runs

import (
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
)

// DetachedArgs follow the program's name in a supervisor that is meant to
// outlive its launcher.
var DetachedArgs = []string{"supervise", "--detached"}

// Outlives reports whether a descendant may outlive the run that started it:
// Claude Code's shared daemon, and another run's detached supervisor.
func Outlives(pid int) bool {
	args, _ := proc.System.Args(pid)
	isDetached := len(args) > len(DetachedArgs) && slices.Equal(args[1:1+len(DetachedArgs)], DetachedArgs)
	return isDetached || claudecli.IsService(pid)
}
