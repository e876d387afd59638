// Package tool holds the built-in backend's tools. They have Claude Code's names and arguments.
//
// A tool first says what a call would do, and the guard judges that. So the guard
// and the tool cannot read the model's arguments differently.
package tool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// Tool is a tool that the model may be offered.
type Tool struct {
	model.Tool
	// FullName is the name that rules match. The model may be given a shorter Name.
	FullName string
	// Prepare reads a call's arguments, and does nothing else.
	Prepare func(input json.RawMessage) (Action, error)
}

// Action is a call that is yet to be allowed.
type Action struct {
	guard.Access
	// Run is given the path that the guard has judged. The model gets the output, and then any error.
	Run func(ctx context.Context, path string, out *Output) error
}

// Toolbox is what the tools of one run share.
type Toolbox struct {
	Guard *guard.Guard
	// Env is for Bash and for MCP servers. It holds no provider's key.
	Env envvar.Env
	// Secrets are masked in what a server says. Hidden are the credentials and the servers'
	// own secrets, which are masked in any output.
	Secrets, Hidden secret.Set
	// Send gives another run a callback.
	Send func(run, text string) (delivery string, err error)
	// MaxOutput is how many bytes of a call's output the model gets.
	MaxOutput int
}

// Tools returns the built-in tools, whether or not the run may use them.
func (w *Toolbox) Tools() []Tool {
	return []Tool{w.bash(), w.edit(), w.glob(), w.grep(), w.read(), w.write(), w.email()}
}

// Parameter is one argument of a tool.
type Parameter struct {
	Name        string `json:"-"`
	Required    bool   `json:"-"`
	Type        string `json:"type"`
	Description string `json:"description,omitempty"`
	// Enum is for a string, and Items for an array.
	Enum  []string   `json:"enum,omitempty"`
	Items *Parameter `json:"items,omitempty"`
}

// The types of a Parameter.
const (
	String  = "string"
	Integer = "integer"
	Boolean = "boolean"
	Array   = "array"
)

// New makes a tool whose arguments are decoded into a T. An unknown argument is an error, since ignoring it would do
// something other than the model meant.
func New[T any](name, description string, parameters []Parameter, prepare func(T) (Action, error)) Tool {
	return Tool{
		Tool:     model.Tool{Name: name, Description: description, Schema: schemaOf(parameters)},
		FullName: name,
		Prepare: func(input json.RawMessage) (Action, error) {
			var args T
			if err := decode(input, parameters, &args); err != nil {
				return Action{}, err
			}
			action, err := prepare(args)
			action.Tool = name
			return action, err
		},
	}
}

func schemaOf(parameters []Parameter) json.RawMessage {
	schema := struct {
		Type       string               `json:"type"`
		Properties map[string]Parameter `json:"properties"`
		Required   []string             `json:"required,omitempty"`
	}{Type: "object", Properties: map[string]Parameter{}}

	for _, p := range parameters {
		schema.Properties[p.Name] = p
		if p.Required {
			schema.Required = append(schema.Required, p.Name)
		}
	}
	data, _ := json.Marshal(schema) // strings always encode
	return data
}

func decode(input json.RawMessage, parameters []Parameter, to any) error {
	for _, p := range parameters {
		if p.Required && gjson.GetBytes(input, p.Name).Type == gjson.Null {
			return fmt.Errorf("%s is required", p.Name)
		}
	}

	decoder := json.NewDecoder(bytes.NewReader(input))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(to)
	if wrong, isWrongType := errors.AsType[*json.UnmarshalTypeError](err); isWrongType {
		return fmt.Errorf("%s cannot be this %s; see the tool's schema", wrong.Field, wrong.Value)
	}
	return err
}

// at returns the Access for a path as the model gave it.
func (w *Toolbox) at(path string) guard.Access {
	path = w.Env.Expand(path)
	if !filepath.IsAbs(path) {
		path = filepath.Join(w.Guard.Cwd, path)
	}
	return guard.Access{Path: filepath.Clean(path)}
}
