package job

import (
	"fmt"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// The backends, as a row names them.
const (
	ClaudeCLI = "claude-p"
	Builtin   = "builtin"
)

// LoopCommand is the first argument of the process that is the built-in backend's loop.
const LoopCommand = "agent-loop"

// BackendNamed returns the backend that a name or LingTai's name for it stands for.
func BackendNamed(name string) (string, error) {
	switch name {
	case ClaudeCLI, "claude-code":
		return ClaudeCLI, nil
	case Builtin, "lingtai":
		return Builtin, nil
	}
	err := fmt.Errorf("%q is not available", text.Line(name, MaxLabel))
	return "", fault.Try(err, "the backends are claude-p (or claude-code) and builtin (or lingtai)")
}

// IsBuiltin reports whether the run is for our own loop. A name that nobody has filled in or checked is not.
func (r *Request) IsBuiltin() bool { return r.Backend == Builtin }
