package batch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Task is an entry of a task file. Besides the keys here it takes one for each option of a run.
type Task struct {
	ID             string           `toml:"id"`
	Task           string           `toml:"task"`
	Backend        string           `toml:"backend"`
	BackendOptions BackendOptions   `toml:"backend_options"`
	MCP            []Server         `toml:"mcp"`
	Needs          config.OneOrMore `toml:"needs"`
	// Tools are LingTai's capabilities, which mean nothing to a CLI. So --tools is in backend_options alone.
	Tools []string `toml:"tools"`

	// These are for the built-in backend, and get their types only there.
	Preset            any `toml:"preset"`
	ContextTokenLimit any `toml:"context_token_limit"`
	Prompt            any `toml:"prompt"`
	// SystemPrompt is known only to be refused by name.
	SystemPrompt any `toml:"system_prompt"`

	settings job.Settings
}

// taskKeys are the task-file keys of the options that a one-shot run takes.
var taskKeys = sync.OnceValue(func() (keys []string) {
	for _, o := range job.Options {
		if o.For != job.Workers && o.Flag != "tools" && o.Flag != "backend" { // Task has fields for these two
			keys = append(keys, o.TaskKey())
		}
	}
	return keys
})

// ExtraKeys implements config.Extensible.
func (t *Task) ExtraKeys() []string { return taskKeys() }

// Extra implements config.Extensible.
func (t *Task) Extra(key string) any { return t.settings.Add(key) }

// BackendOptions is LingTai's place for some of the options.
type BackendOptions struct{ settings job.Settings }

var backendKeys = []string{
	"model", "fallback_model", "effort", "max_budget_usd", "tools", "disallowed_tools", "add_dir", "env",
}

// ExtraKeys implements config.Extensible.
func (b *BackendOptions) ExtraKeys() []string { return backendKeys }

// Extra implements config.Extensible.
func (b *BackendOptions) Extra(key string) any { return b.settings.Add(key) }

// Server is an entry of a task's mcp.
type Server struct {
	Name      string            `toml:"name"`
	Transport string            `toml:"transport"`
	Type      string            `toml:"type"`
	Command   string            `toml:"command"`
	Args      []string          `toml:"args"`
	Env       map[string]string `toml:"env"`
	URL       string            `toml:"url"`
	Headers   map[string]string `toml:"headers"`
}

// problems finds what is wrong with the task's own keys.
func (t *Task) problems(req job.Request) []config.Problem {
	var found []config.Problem
	fail := func(key, message string) { found = append(found, config.Problem{Key: key, Err: errors.New(message)}) }

	hasText := strings.TrimSpace(t.Task) != ""
	switch {
	case !hasText && req.PromptFile == "":
		fail("task", "is required: it is the prompt")
	case hasText && t.settings.Has("prompt-file"):
		fail("prompt_file", "would replace task; give one of the two")
	}
	if t.settings.HasEmptyBranch() {
		fail("branch", "is empty")
	}
	if t.Prompt != nil && !takesLingTaiKeys(req) {
		fail("prompt", "is for the built-in backend; put the text in task")
	}
	if t.SystemPrompt != nil {
		fail("system_prompt", "is not accepted; put the text in task, or pass --append-system-prompt-file")
	}

	for _, s := range t.settings {
		if t.BackendOptions.settings.Has(s.Option.Flag) && !s.Option.AddsUp() {
			fail(s.Option.TaskKey(), "is in backend_options too, and only one could count; remove one")
		}
	}
	if tools, given := t.BackendOptions.settings.Value("tools").(*[]string); given && slices.Contains(*tools, "") {
		fail("backend_options.tools", "holds an empty name; [] means no tools")
	}

	if t.MCP != nil && t.settings.Has("mcp-config") {
		fail("mcp_config", "would be replaced by mcp; give one of the two")
	}
	var names []string
	for i, s := range t.MCP {
		name := strings.TrimSpace(s.Name)
		if name == "" || slices.Contains(names, name) {
			fail(fmt.Sprintf("mcp[%d].name", i), "each server needs a name of its own")
		}
		names = append(names, name)
	}
	return found
}

// gives reports whether the task or its file has a value for the option with that flag.
func (t *Task) gives(f *File, flag string) bool {
	elsewhere := map[string]bool{
		"backend":             t.Backend != "" || f.Backend != "",
		"max-turns":           f.MaxTurns != 0,
		"timeout":             f.Timeout != 0,
		"preset":              t.Preset != nil,
		"context-token-limit": t.ContextTokenLimit != nil,
		"mcp-config":          t.MCP != nil,
	}
	return t.settings.Has(flag) || t.BackendOptions.settings.Has(flag) || elsewhere[flag]
}

// keyOf is the key to blame for a fault of the option with that flag, or "".
func (t *Task) keyOf(flag string) string {
	o := job.Lookup(flag)
	switch {
	case o == nil:
		return ""
	case t.settings.Has(flag):
		return o.TaskKey()
	case flag == "prompt-file":
		return "task"
	case flag == "mcp-config":
		return "mcp"
	case flag == "profile":
		return "backend_options.env"
	case slices.Contains(backendKeys, o.TaskKey()):
		return "backend_options." + o.TaskKey()
	}
	return o.TaskKey()
}

// request lays the task over the file's limits, and the limits over the defaults that flags gave.
func (t *Task) request(f *File, req job.Request, can job.Capabilities) job.Request {
	req.Task = text.Line(t.ID, maxID)
	req.Prompt = t.Task
	req.MaxTurns = cmp.Or(f.MaxTurns, req.MaxTurns)
	req.Timeout = cmp.Or(time.Duration(f.Timeout), req.Timeout)
	for _, setting := range slices.Concat(t.BackendOptions.settings, t.settings) {
		setting.Apply(&req)
	}

	// A task's identity is frozen, and tells artifact = [] from no artifact.
	if t.settings.Has("artifact") && req.Artifacts == nil {
		req.Artifacts = []string{}
	}
	if len(req.Artifacts) == 0 { // the reply or the finish is the evidence, unless the task itself says otherwise
		req.ExpectReply = req.ExpectReply || (t.namesNoEvidence(req, can) && req.Verify == "")
		req.KeepArtifact = req.KeepArtifact && t.settings.Has("keep-artifact")
	}

	worktree, hasWorktree := t.settings.Value("worktree").(*string)
	if hasWorktree && !t.settings.Has("cwd") {
		req.Cwd = cmp.Or(*worktree, req.Cwd)
	}
	if t.MCP != nil {
		req.MCPServers = t.servers()
	}
	return req
}

func (t *Task) namesNoEvidence(req job.Request, can job.Capabilities) bool {
	asJob := job.Job{Request: req, Can: can}
	return asJob.LacksEvidence() && !t.settings.Has("expect-reply")
}

func (t *Task) servers() map[string]claude.MCPServer {
	servers := map[string]claude.MCPServer{}
	for _, s := range t.MCP {
		servers[strings.TrimSpace(s.Name)] = claude.MCPServer{
			Type:    cmp.Or(s.Transport, s.Type),
			Command: s.Command,
			Args:    s.Args,
			Env:     s.Env,
			URL:     s.URL,
			Headers: s.Headers,
		}
	}
	return servers
}
