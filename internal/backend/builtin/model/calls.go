package model

import (
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const noArguments = "{}"

// addCall appends a call whose arguments are complete, and returns it. Arguments that are not a JSON object are never
// repaired. An id that is missing or repeated is replaced.
func (r *Reply) addCall(id, name, arguments string) Call {
	taken := slices.ContainsFunc(r.Calls, func(c Call) bool { return c.ID == id })
	if id == "" || taken {
		id = "call_" + rand.Text()
	}
	call := Call{ID: id, Name: name}

	arguments = strings.TrimSpace(arguments)
	switch {
	case arguments == "":
		call.Input = json.RawMessage(noArguments)
	case isObject(arguments):
		call.Input = json.RawMessage(arguments)
	}
	r.Calls = append(r.Calls, call)
	return call
}

func isObject(s string) bool {
	return strings.HasPrefix(strings.TrimSpace(s), "{") && json.Valid([]byte(s))
}

// replayedInput returns the call's arguments for the history. Broken arguments become {}, since the
// provider would refuse them.
func (c Call) replayedInput() string {
	if c.Input == nil {
		return noArguments
	}
	return string(c.Input)
}

// argumentsIn reads a call's arguments, which some servers send as an object and not as a JSON string.
func argumentsIn(value gjson.Result) string {
	if value.IsObject() {
		return value.Raw
	}
	return value.Str
}

// encoded marshals a value of one of our own types, which always encode.
func encoded(value any) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}
