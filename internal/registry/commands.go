package registry

import (
	"encoding/json"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const maxCommands = 16 * text.MiB

// Commands is what a follow-up inherits that holds a command line. It is kept
// off the row, which is printed and sent on: no rule knows every secret in a command.
type Commands struct {
	// Settings is what inline settings held that restricts a run, hooks included.
	Settings        string `json:"settings,omitempty"`
	Verify          string `json:"verify,omitempty"`
	VerifyTimeoutMS int64  `json:"verify_timeout_ms,omitempty"`
}

// KeepCommands stores them in the folder of a run, if its row says that it has any.
func (r Registry) KeepCommands(row *Row, commands Commands) error {
	if !row.Requested.Commands {
		return nil
	}
	data, _ := json.Marshal(commands) // strings always encode
	return state.Replace(r.RunPath(row.ID, CommandsFile), data, state.Buffered)
}

// Commands returns those of a run.
func (r Registry) Commands(row *Row) (commands Commands, err error) {
	if !row.Requested.Commands {
		return commands, nil
	}
	data, err := text.ReadFound(r.RunPath(row.ID, CommandsFile), maxCommands)
	if err != nil {
		return commands, err
	}
	err = json.Unmarshal(data, &commands)
	return commands, err
}
