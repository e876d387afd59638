package settings

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

// OurHook is the arguments with which the chokepoint binary is a hook.
const OurHook = "seam-guard hook"

// maxExitTime keeps a huge timeout from overflowing a Duration.
const maxExitTime = 24 * time.Hour

// hookEntry gives the hooks of the tools that Matcher matches.
type hookEntry struct {
	Matcher string        `json:"matcher"`
	Hooks   []commandHook `json:"hooks"`
}

type commandHook struct {
	Type    string `json:"type"`
	Command string `json:"command"`
}

// HasHooks reports whether the document sets any hooks.
func (s *Settings) HasHooks() bool { return len(s.get("hooks").Map()) > 0 }

// RunsHooks reports whether any document has a hook, other than chokepoint's own.
func RunsHooks(overlay *Settings, sources []Source) bool {
	return slices.ContainsFunc(documents(overlay, sources), func(s *Settings) bool {
		return slices.ContainsFunc(s.get("hooks.@values.@flatten.#.hooks|@flatten").Array(), func(hook gjson.Result) bool {
			return !strings.HasSuffix(hook.Get("command").Str, "chokepoint "+OurHook)
		})
	})
}

// HasPlugins reports whether any document enables a plugin.
func HasPlugins(overlay *Settings, sources []Source) bool {
	return slices.ContainsFunc(documents(overlay, sources), func(s *Settings) bool {
		isOn := func(value gjson.Result) bool { return value.Type != gjson.False }
		return slices.ContainsFunc(s.get("enabledPlugins.@values").Array(), isOn)
	})
}

// Variable returns the first value that the environment or any document gives a variable.
func Variable(name string, env envvar.Env, overlay *Settings, sources []Source) string {
	value := env[name]
	for _, document := range documents(overlay, sources) {
		value = cmp.Or(value, document.Env[name])
	}
	return value
}

// documents returns all the settings that the CLI loads.
func documents(overlay *Settings, sources []Source) []*Settings {
	all := []*Settings{overlay, Read(managedSettings())}
	for _, source := range sources {
		all = append(all, source.Settings)
	}
	return all
}

// GuardReads has a shell command pass or deny each call of a tool that reads files.
func (s *Settings) GuardReads(command string) {
	s.BeforeTools("Read|Grep|Glob|Edit|NotebookEdit", command)
}

// AllowEachCall adds a hook that allows every tool call, in place of bypass mode. An allow rule cannot do that, since
// no rule covers every MCP tool. A deny rule, another hook's denial and the CLI's protected paths all outrank the hook.
func (s *Settings) AllowEachCall() {
	const allow = `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow"}}`
	s.BeforeTools("*", "cat >/dev/null; echo '"+allow+"'")
}

// BeforeTools adds a shell command as a PreToolUse hook.
func (s *Settings) BeforeTools(matcher, command string) {
	entry, _ := json.Marshal(hookEntry{ // strings always encode
		Matcher: matcher,
		Hooks:   []commandHook{{Type: "command", Command: command}},
	})

	var entries []json.RawMessage
	_ = json.Unmarshal([]byte(s.get("hooks.PreToolUse").Raw), &entries) // most documents have none
	s.setWithin("hooks", "PreToolUse", append(entries, entry))
}

// HooksOff names the variable or key that switches a run's hooks off, or returns "".
func HooksOff(env envvar.Env, overlay *Settings, sources []Source) string {
	managed := Read(managedSettings())
	blocks := []envvar.Env{env, overlay.Env, managed.Env}
	for _, source := range sources {
		if source.Own { // a project's variables come too late to matter
			blocks = append(blocks, source.Settings.Env)
		}
	}

	for _, name := range []string{claude.SafeMode, claude.BareMode} {
		isOn := func(block envvar.Env) bool { return !slices.Contains([]string{"", "0", "false"}, block[name]) }
		if slices.ContainsFunc(blocks, isOn) {
			return name
		}
	}

	switch {
	case managed.get("allowManagedHooksOnly").Bool():
		return "allowManagedHooksOnly"
	case managed.get("disableAllHooks").Bool(), Effective("disableAllHooks", overlay, sources).Bool():
		return "disableAllHooks"
	}
	return ""
}

// ExitTime is how long the CLI may take over SessionEnd hooks after its last
// result. Its stream says nothing of them, so this goes by their longest timeout.
func ExitTime(env envvar.Env, overlay *Settings, sources []Source) time.Duration {
	seconds := 0.0
	for _, document := range append(documents(overlay, sources), &Settings{Env: env}) {
		for _, timeout := range document.get("hooks.SessionEnd.#.hooks.#.timeout|@flatten").Array() {
			seconds = max(seconds, timeout.Float())
		}

		milliseconds, _ := strconv.Atoi(document.Env["CLAUDE_CODE_SESSIONEND_HOOKS_TIMEOUT_MS"])
		seconds = max(seconds, float64(milliseconds)/1000)
	}

	seconds = min(seconds, maxExitTime.Seconds())
	return time.Duration(seconds * float64(time.Second))
}

// managedSettings is the path of the administrator's settings file.
func managedSettings() string {
	if runtime.GOOS == "darwin" {
		return "/Library/Application Support/ClaudeCode/managed-settings.json"
	}
	return "/etc/claude-code/managed-settings.json"
}

// ManagedServers is the path of the administrator's list of MCP servers. Where that exists, the CLI refuses to add any.
func ManagedServers() string {
	return filepath.Join(filepath.Dir(managedSettings()), "managed-mcp.json")
}

// HookCommands returns the command of each hook in a settings document.
func HookCommands(document []byte) (commands []string) {
	for _, command := range gjson.GetBytes(document, `hooks.@values.@flatten.#.hooks.#.command|@flatten`).Array() {
		commands = append(commands, command.Str)
	}
	return commands
}
