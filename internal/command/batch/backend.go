package batch

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// opening is the first message of a task that has no prompt. The task itself is in the system prompt.
const opening = "Begin your task."

// backendOf returns a task's backend, or else the problem with its name.
func (r *reader) backendOf(t *Task, at string, defaults job.Request) (backend.Kind, *config.Problem) {
	kind, err := r.backends.Named(cmp.Or(t.Backend, r.file.Backend, r.config.BackendName(defaults)))
	switch {
	case err == nil:
		return kind, nil
	case t.Backend != "":
		return kind, &config.Problem{Key: at + ".backend", Err: err}
	}
	return kind, &config.Problem{Key: "backend", Err: err}
}

// takesLingTaiKeys reports whether a task's preset, prompt and tools apply. LingTai gives them a meaning for its own loop only.
func takesLingTaiKeys(req job.Request) bool { return req.Backend == job.Builtin }

// adaptation is a task's request after its backend-specific keys are applied. Its problems
// and warnings name keys relative to the task.
type adaptation struct {
	request  job.Request
	problems []config.Problem
	warnings []string
}

// withoutLingTaiKeys ignores what is for the built-in backend, as LingTai does.
func (t *Task) withoutLingTaiKeys(req job.Request) adaptation {
	var a adaptation
	ignore := func(key string, given bool) {
		if given {
			a.warnings = append(a.warnings,
				key+" does not apply to this backend, and is ignored; it is for --backend builtin")
		}
	}
	ignore("preset", t.Preset != nil || req.Preset != "")
	ignore("context_token_limit", t.ContextTokenLimit != nil || req.ContextTokenLimit != 0)

	req.Preset = ""
	req.ContextTokenLimit = 0
	a.request = req
	return a
}

func (t *Task) withLingTaiKeys(req job.Request) adaptation {
	var a adaptation
	bind := func(key string, value, to any) {
		if value != nil {
			a.problems = append(a.problems, config.Bind(value, key, to)...)
		}
	}

	if t.settings.Has("lane") { // the task's lane outranks --preset
		req.Preset = ""
	}
	bind("preset", t.Preset, &req.Preset)
	bind("context_token_limit", t.ContextTokenLimit, &req.ContextTokenLimit)
	if t.ContextTokenLimit != nil && req.ContextTokenLimit == 0 && len(a.problems) == 0 {
		a.problems = append(a.problems, config.Problem{Key: "context_token_limit", Err: errors.New("must be at least 1")})
	}

	prompt := ""
	bind("prompt", t.Prompt, &prompt)
	hasPrompt := strings.TrimSpace(prompt) != ""
	switch {
	case req.PromptFile != "" && hasPrompt:
		a.problems = append(a.problems, config.Problem{Key: "prompt", Err: errors.New("would be replaced by prompt_file")})
	case req.PromptFile != "":
	case hasPrompt:
		req.Brief = t.Task
		req.Prompt = prompt
	default:
		req.Brief = t.Task
		req.Prompt = opening
	}

	a.request = t.withGrants(req, &a)
	return a
}

// withGrants allows what the task's tools name, and its own MCP servers.
func (t *Task) withGrants(req job.Request, a *adaptation) job.Request {
	if len(t.MCP) > 0 || t.settings.Has("mcp-config") {
		req.AllowedTools = slices.Concat(req.AllowedTools, []string{guard.AllServers})
	}
	if t.Tools == nil {
		return req
	}

	req, remarks := builtin.Grant(req, t.Tools)
	for _, e := range remarks.Faults {
		a.problems = append(a.problems, config.Problem{Key: "tools", Err: e})
	}
	for _, note := range remarks.Notes {
		a.warnings = append(a.warnings, "tools "+note)
	}
	return req
}

// isForeignOption reports whether a problem is an unknown key among a task's backend_options.
// Those are for some CLI, and LingTai's own backend ignores them.
func isForeignOption(p config.Problem) (task string, is bool) {
	task, _, isOption := strings.Cut(p.Key, ".backend_options.")
	return task, isOption && errors.Is(p, config.ErrUnknownKey)
}

// denyTaskFile denies a task's file tools access to the task file. It is for a file that holds any task's MCP secrets.
func denyTaskFile(req job.Request) job.Request {
	for _, path := range req.PromptSources {
		path, _ = filepath.Abs(path)
		pattern := strings.NewReplacer("(", "?", ")", "?", "[", "?", "{", "?", `\`, "?").Replace(path)
		req.DisallowedTools = slices.Concat(req.DisallowedTools, []string{"Read(/" + pattern + ")"})
	}
	return req
}

func (f *File) hasServerSecrets() bool {
	var secrets secret.Set
	for i := range f.Tasks {
		claude.EncodeServers(f.Tasks[i].servers()).AddSecrets(&secrets)
		if !secrets.IsEmpty() {
			return true
		}
	}
	return false
}
