// Package hook is the PreToolUse hook that keeps an agent from starting Claude
// Code outside the chokepoint, or from editing what guards it.
package hook

import (
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	// MaxEvent bounds the hook's input, which holds a whole file for a Write.
	MaxEvent   = 64 * text.MiB
	maxCommand = text.MiB
	eventName  = "PreToolUse"
)

var errMalformed = errors.New("the input is not a PreToolUse event")

type edit struct {
	Old string `json:"old_string"`
	New string `json:"new_string"`
	All bool   `json:"replace_all"`
}

type event struct {
	Tool  string `json:"tool_name"`
	Cwd   string `json:"cwd"`
	Input *struct {
		Command  *string `json:"command"`
		Path     string  `json:"file_path"`
		Notebook string  `json:"notebook_path"`
		Content  *string `json:"content"`
		Edits    []edit  `json:"edits"`
		edit
	} `json:"tool_input"`
}

// Judge returns why the tool call must not run, or "". An error means that the event is
// malformed, and the caller must then block the call.
func Judge(data []byte, env envvar.Env, policy func() Policy) (denial string, err error) {
	tool := gjson.GetBytes(data, "tool_name").Str
	if !json.Valid(data) || tool == "" {
		return "", errMalformed
	}
	if !slices.Contains(strings.Split(matcher, "|"), tool) {
		return "", nil
	}

	var e event
	if json.Unmarshal(data, &e) != nil || e.Input == nil {
		return "", errMalformed
	}

	g := Rules{Env: env, Cwd: e.Cwd, Policy: policy}
	path := cmp.Or(e.Input.Path, e.Input.Notebook)
	switch {
	case e.Input.Command != nil:
		return g.Command(tool, *e.Input.Command), nil
	case path != "" && tool != "Bash" && tool != "PowerShell":
		return g.edit(g.real(path), &e), nil
	case tool == "Monitor": // Monitor can also watch something that is not a command
		return "", nil
	}
	return "", errMalformed
}

// Denial is the hook's output for a reason. A pass prints nothing: "allow"
// would skip the user's permission prompt.
func Denial(reason string) any {
	type decision struct {
		Event    string `json:"hookEventName"`
		Decision string `json:"permissionDecision"`
		Reason   string `json:"permissionDecisionReason"`
	}
	return struct {
		Output decision `json:"hookSpecificOutput"`
	}{decision{eventName, "deny", reason}}
}

// Policy is what the rules need of the config file.
type Policy interface {
	AllSeams() []string
	PresetDirs() []string
}

// Rules decide which tool calls the hook denies. The built-in backend applies them to its tools too.
type Rules struct {
	Env envvar.Env
	Cwd string
	// Policy is asked only about a call that changes a file.
	Policy func() Policy
}

// Write returns why a tool must not change the file at a real path in any way, or "".
func (g Rules) Write(path string) string {
	if g.isPolicy(path) || path == g.userSettings() {
		return g.refusal(path)
	}
	return ""
}

// isPolicy reports whether a real path is the config, the matrix or a preset.
func (g Rules) isPolicy(path string) bool {
	return slices.Contains(g.policyFiles(), path) || g.isPreset(path)
}

func (g Rules) isPreset(path string) bool {
	holdsIt := func(dir string) bool { return files.Within(path, g.real(dir)) }
	return slices.ContainsFunc(g.Policy().PresetDirs(), holdsIt)
}

func (g Rules) refusal(file string) string {
	if file == g.userSettings() {
		return file + " holds chokepoint's hook and seams, which only the user may change. " +
			"Use the Edit tool for its other keys."
	}
	return file + " is chokepoint's policy, which only the user may change. Tell them what you need and why."
}

// policyFiles are the config and the matrix, wherever they are or could be put.
func (g Rules) policyFiles() []string {
	var paths []string
	for _, path := range config.Candidates(g.Env) {
		paths = append(paths, g.real(path), g.real(config.MatrixBeside(path)))
	}
	return paths
}

func (g Rules) userSettings() string { return g.real(claude.UserSettings(g.Env)) }

func (g Rules) real(path string) string {
	path = g.Env.Expand(path)
	if !filepath.IsAbs(path) {
		path = filepath.Join(g.Cwd, path)
	}
	return files.Real(filepath.Clean(path))
}
