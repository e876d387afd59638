// Package hook is the PreToolUse hook that keeps an agent from starting Claude
// Code outside the chokepoint, or from editing what guards it.
package hook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/callsite"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/host"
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

// Judge returns why the tool call must not run, or "". An error means that the
// event is malformed, and the caller must then block the call.
func Judge(data []byte, env envvar.Env) (denial string, err error) {
	var e event
	tool := gjson.GetBytes(data, "tool_name").Str
	if !json.Valid(data) || tool == "" {
		return "", errMalformed
	}
	if !slices.Contains(strings.Split(matcher, "|"), tool) {
		return "", nil
	}
	if json.Unmarshal(data, &e) != nil || e.Input == nil {
		return "", errMalformed
	}
	g := guarded{env: env, cwd: e.Cwd}
	switch path := cmp.Or(e.Input.Path, e.Input.Notebook); {
	case e.Input.Command != nil:
		return g.command(tool, *e.Input.Command), nil
	case path != "" && tool != "Bash" && tool != "PowerShell":
		return g.edit(g.real(path), &e), nil
	case tool == "Monitor": // it can watch other things than a command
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

type guarded struct {
	env envvar.Env
	cwd string
}

func (g guarded) command(tool, source string) string {
	if len(source) > maxCommand {
		return fmt.Sprintf("chokepoint cannot check a command of over %s. Write the data with the Write tool instead.", text.Size(maxCommand))
	}

	analyze := callsite.Analyze
	if tool == "PowerShell" {
		analyze = callsite.AnalyzePowerShell
	}
	script, err := analyze(source, g.env)
	if errors.Is(err, callsite.ErrTooDeep) {
		return fmt.Sprintf("chokepoint cannot check this command: %v. Split it up.", err)
	}
	if err != nil {
		// A shell runs the lines before the broken one.
		if strings.Contains(source, "claude") || strings.Contains(source, "chokepoint") {
			return fmt.Sprintf("chokepoint cannot check this command, which does not parse (%v). Correct it and run it again.", err)
		}
		return ""
	}
	for _, call := range script.Calls {
		switch mode := call.Mode(false); {
		case mode == "":
		case call.Bypass:
			return "Permission checks may not be bypassed. Run the job as: " + oneShotExample + ", adding --allowed-tools for what it needs."
		case call.Background:
			return "Do not start claude --bg directly. Run: echo PROMPT | claude-worker --headless --name NAME --permission-mode acceptEdits"
		default:
			return "Do not start claude -p directly: it would skip the concurrency cap, the usage bank and the egress matrix. Run: " + oneShotExample
		}
	}
	files := append(g.policyFiles(), g.real(claude.UserSettings(g.env)))
	for i, path := range slices.Concat(script.Writes, script.Replaces) {
		path = g.real(path)
		for _, file := range files {
			// Removing or moving the folder does as much as editing the file.
			if globbed, _ := filepath.Match(path, file); globbed || path == file || i < len(script.Writes) && path == filepath.Dir(file) {
				return g.refusal(file)
			}
		}
	}
	return ""
}

const oneShotExample = "echo PROMPT | claude-headless --permission-mode acceptEdits --artifact PATH (or --expect-reply --print for an answer)"

func (g guarded) refusal(file string) string {
	if file == g.real(claude.UserSettings(g.env)) {
		return file + " holds chokepoint's hook and seams, which only the user may change. Use the Edit tool for its other keys."
	}
	return file + " is chokepoint's policy, which only the user may change. Tell them what you need and why."
}

// policyFiles are the config and the matrix, wherever they are or could be put.
func (g guarded) policyFiles() []string {
	var files []string
	for _, path := range config.Candidates(g.env) {
		files = append(files, g.real(path), g.real(config.MatrixBeside(path)))
	}
	return files
}

func (g guarded) real(path string) string {
	if path = g.env.Expand(path); !filepath.IsAbs(path) {
		path = filepath.Join(g.cwd, path)
	}
	return host.RealPath(filepath.Clean(path))
}

func (g guarded) edit(path string, e *event) string {
	if slices.Contains(g.policyFiles(), path) {
		return g.refusal(path)
	}
	own := path == g.real(claude.UserSettings(g.env))
	if !own && (filepath.Base(filepath.Dir(path)) != ".claude" || !strings.HasPrefix(filepath.Base(path), "settings")) {
		return ""
	}
	data, _ := text.ReadFound(path, settings.MaxSize) // a missing file is empty
	before, after := string(data), string(data)
	if e.Input.Content != nil {
		after = *e.Input.Content
	}
	for _, change := range append(e.Input.Edits, e.Input.edit) {
		// The Edit tool forgives some differences, so an edit that does not apply here might there.
		if own && !strings.Contains(after, change.Old) {
			return "old_string is not in " + path + " as written. Copy it exactly."
		}
		if change.All && change.Old != "" {
			after = strings.ReplaceAll(after, change.Old, change.New)
		} else {
			after = strings.Replace(after, change.Old, change.New, 1)
		}
	}
	if gjson.Get(after, "disableAllHooks").Bool() && !gjson.Get(before, "disableAllHooks").Bool() {
		return "disableAllHooks would switch off chokepoint's hook, which only the user may do."
	}
	if own && g.weakens(before, after) {
		return g.refusal(path)
	}
	return ""
}

// weakens reports whether an edit of the user's settings changes our hook or a seam.
func (g guarded) weakens(before, after string) bool {
	now, err := settings.Parse([]byte(after))
	if err != nil || !slices.Equal(entries(before), entries(after)) {
		return true // the CLI drops a broken file whole
	}
	was, err := settings.Parse([]byte(before))
	if err != nil {
		was = settings.New()
	}
	h, _ := host.Load(g.env, func(string) {}) // without its config it still has the built-in seams
	return slices.ContainsFunc(append(h.AllSeams(), envvar.ClaudeConfigDir.Name()), func(name string) bool {
		old, wasSet := was.Env[name]
		value, isSet := now.Env[name]
		return old != value || wasSet != isSet
	})
}
