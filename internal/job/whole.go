package job

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// maxWhole is above the largest prompt, with each byte escaped.
const maxWhole = 128 * text.MiB

// Whole is all of a one-shot job, kept so that it can be run again.
type Whole struct {
	Version int `json:"version"`

	Prompt        string   `json:"prompt"`
	Brief         string   `json:"brief,omitempty"`
	PromptSources []string `json:"prompt_sources,omitempty"`
	Task          string   `json:"task,omitempty"`
	Resume        string   `json:"resume,omitempty"`
	// Options are by their keys in a task file.
	Options registry.Options `json:"options"`

	// Variables name the secrets of --env, and ServerVariables those of its MCP servers. The environment must have them.
	Variables       []string `json:"variables,omitempty"`
	ServerVariables []string `json:"server_variables,omitempty"`
	// Withheld are the flags that held a secret in another way, or named a pipe. They must be given again.
	Withheld []string `json:"withheld,omitempty"`
}

// WholeOf keeps a job's secrets by name only.
func WholeOf(j Job) *Whole {
	w := &Whole{Version: 1, PromptSources: append(files.Regular(j.PromptFile), j.PromptSources...), Task: j.Task}
	if j.Resumed != nil {
		w.Resume = j.Resumed.ID
	}

	isSecret := func(s string) bool { return j.Secrets.Mask(s) != s }
	if isSecret(j.Prompt) || isSecret(j.Brief) {
		w.Withheld = append(w.Withheld, "prompt-file")
	} else {
		w.Prompt = j.Prompt
		w.Brief = j.Brief
	}

	req := j.Request
	req.PromptFile = ""
	if req.Worktree == req.Cwd { // so that it follows another --cwd
		req.Worktree = ""
	}
	req.Env = w.withoutSecrets(j.Env, isSecret)
	if j.MCPServers != nil || IsInline(j.MCPConfig) {
		req.MCPServers = nil
		req.MCPConfig = w.serversByName(j.Inputs.Servers, isSecret)
	}

	for i := range Options {
		o := &Options[i]
		switch texts := o.Texts(&req); {
		case !o.Given(&req):
		case slices.ContainsFunc(texts, isSecret) && o.Kind != Label, slices.ContainsFunc(texts, o.cannotBeKept):
			w.Withheld = append(w.Withheld, o.Flag)
		default:
			w.Options = w.Options.With(o.TaskKey(), o.field(&req).Interface())
		}
	}
	return w
}

// cannotBeKept is true of a pipe, and of a command that holds a password.
func (o *Option) cannotBeKept(value string) bool {
	if o.Secret {
		return secret.InCommand(value)
	}
	takesFile := o.Path == File || o.Path == Document
	if !takesFile || IsInline(value) {
		return false
	}

	info, err := os.Stat(value)
	if err != nil || strings.HasPrefix(value, "/dev/") {
		return true
	}
	return !info.Mode().IsRegular() && !info.IsDir()
}

func (w *Whole) withoutSecrets(env map[string]string, isSecret func(string) bool) map[string]string {
	kept := maps.Clone(env)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if isSecret(env[name]) || secret.Named(name) {
			delete(kept, name)
			w.Variables = append(w.Variables, name)
		}
	}
	return kept
}

// serversByName spells each secret in their env as ${NAME}, which both backends take from the environment.
func (w *Whole) serversByName(servers claude.MCPServers, isSecret func(string) bool) string {
	named := claude.MCPServers{}
	for server, raw := range servers {
		for name, value := range gjson.GetBytes(raw, "env").Map() {
			if isSecret(value.Str) && envvar.ValidName(name) && !strings.Contains(value.Str, "${") {
				raw, _ = sjson.SetBytes(raw, "env."+name, "${"+name+"}") // the path is a plain one
				w.ServerVariables = append(w.ServerVariables, name)
			}
		}
		named[server] = raw
	}
	return string(named.JSON())
}

// ReadWhole returns the job that a run has kept.
func ReadWhole(reg registry.Registry, id string) (*Whole, error) {
	data, err := text.ReadFound(reg.RunPath(id, registry.JobFile), maxWhole)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.Usage,
			"run %s kept no job: it was a worker, a call of the claude door, or an earlier release's", id).
			Try("dispatch it afresh")
	}

	w := &Whole{}
	if err := cmp.Or(err, json.Unmarshal(data, w)); err != nil {
		return nil, fault.New(fault.Usage, "cannot read the job of run %s: %v", id, err)
	}
	return w, nil
}

// Request returns the job again. The options in given take their values from overrides, and
// env has the secrets.
func (w *Whole) Request(overrides Request, given []*Option, env envvar.Env) (Request, error) {
	req := Request{Prompt: w.Prompt, Brief: w.Brief, PromptSources: w.PromptSources, Task: w.Task, Resume: w.Resume}
	for key, value := range w.Options {
		i := slices.IndexFunc(Options, func(o Option) bool { return o.TaskKey() == key })
		if i < 0 || json.Unmarshal(value, Options[i].In(&req)) != nil {
			return req, fault.New(fault.Usage, "the job has an option %s that this release cannot read", key)
		}
	}

	kept := req.Env
	for _, o := range given {
		o.field(&req).Set(o.field(&overrides))
	}
	req.Env = mergeVariables(kept, overrides.Env)

	isGiven := func(flag string) bool { return slices.Contains(given, Lookup(flag)) }
	if isGiven("prompt-file") {
		req.Brief = ""
		req.PromptSources = nil
	}
	if isGiven("lane") && !isGiven("preset") {
		req.Preset = ""
	}
	for _, flag := range w.Withheld {
		if !isGiven(flag) {
			return req, fault.New(fault.Usage, "the job's --%s held a secret or was a pipe, so it was not kept", flag).
				Try("give it again").On(flag)
		}
	}

	needed := w.Variables
	if !isGiven("mcp-config") {
		needed = slices.Concat(needed, w.ServerVariables)
	}
	return withVariables(req, needed, env)
}

func withVariables(req Request, names []string, env envvar.Env) (Request, error) {
	for _, name := range names {
		if _, given := req.Env[name]; given {
			continue
		}
		if setVariable(&req.Env, name, env) != nil {
			return req, fault.New(fault.Usage, "the job needs %s, whose value was not kept", name).
				Try("set it, or pass --env %s=VALUE", name).On("env")
		}
	}
	return req, nil
}
