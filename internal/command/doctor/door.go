package doctor

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/command/setup"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

// door says which claude a script would get, and what a call of the door would lack.
func (e *exam) door() {
	first, _ := supervise.LookPath(claude.Name, e.config.Env.Get(envvar.Path))
	installed := e.installedDoor()
	found := "the first claude on PATH is " + first
	if first == "" {
		found = "no claude is on PATH"
	}

	switch {
	case claude.IsDoor(first):
		e.add(OK, "door", "the first claude on PATH is the door, "+first, "")
	case installed != "":
		e.add(Warn, "door", found+", and not the door", "put "+filepath.Dir(installed)+" first")
	default:
		e.add(OK, "door", "it is not installed, and "+found, "")
		return
	}

	route, err := claudecli.ReadOnly(e.config, "").Resolve(e.config.DoorLane(), "")
	if err != nil {
		e.problem(Fail, "door", err)
	} else if advice := route.DoorAdvice(); advice != nil {
		e.problem(Warn, "door", advice)
	}
}

func (e *exam) installedDoor() string {
	made, _ := setup.ReceiptIn(e.config.Dirs).Read()
	for _, path := range slices.Sorted(maps.Keys(made)) {
		if claude.IsDoor(path) {
			return path
		}
	}
	return ""
}
