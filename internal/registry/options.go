package registry

import (
	"encoding/json"
)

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
