package registry

import (
	"encoding/json"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const maxPrivateOptions = 16 * text.MiB

// Options are values of a run's options, by their keys in a task file.
type Options map[string]json.RawMessage

// With adds a value. The receiver may be nil.
func (o Options) With(key string, value any) Options {
	if o == nil {
		o = Options{}
	}
	o[key], _ = json.Marshal(value) // text and numbers always encode
	return o
}

// KeepPrivate stores options in a run's folder. They stay off the row, which is
// printed and sent on, since no rule knows every secret in a command line.
func (r Registry) KeepPrivate(id string, options Options) error {
	if len(options) == 0 {
		return nil
	}
	data, _ := json.Marshal(options) // every part is valid JSON already
	return state.Replace(r.RunPath(id, CommandsFile), data, state.Buffered)
}

// Private returns what KeepPrivate stored for a run.
func (r Registry) Private(row *Row) (Options, error) {
	if !row.Requested.Commands {
		return nil, nil
	}
	data, err := text.ReadFound(r.RunPath(row.ID, CommandsFile), maxPrivateOptions)
	if err != nil {
		return nil, err
	}

	var options Options
	err = json.Unmarshal(data, &options)
	return options, err
}
