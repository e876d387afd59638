package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// maxSaved is above the largest prompt, with each byte escaped.
const maxSaved = 128 * text.MiB

// Saved is a job as its run's folder keeps it, for rerun and for a follow-up. Secrets are kept by name only,
// except that a command may spell out an --env value that is no credential.
type Saved struct {
	Version int `json:"version"`

	Prompt        string   `json:"prompt"`
	Brief         string   `json:"brief,omitempty"`
	PromptSources []string `json:"prompt_sources,omitempty"`
	Task          string   `json:"task,omitempty"`
	Resume        string   `json:"resume,omitempty"`
	// Options are keyed as in a task file.
	Options registry.Options `json:"options"`

	// Variables names the secrets that --env gave, and ServerVariables names the secrets of
	// the job's MCP servers. A rerun needs them in its environment.
	Variables       []string `json:"variables,omitempty"`
	ServerVariables []string `json:"server_variables,omitempty"`
	// Withheld are the flags that held a secret in another way, or named a pipe. They must be given again.
	Withheld []string `json:"withheld,omitempty"`
}

// SaveCommands keeps only what a follow-up needs. It is for a job that cannot be run again.
func SaveCommands(j Job) *Saved {
	commands, withheld := commandsOf(j)
	return &Saved{Version: 1, Options: commands, Withheld: withheld}
}

// commandsOf returns the options that may hold a command: --verify, --setup, --done-when, --review and the protective keys
// of inline settings. An option that spells out a credential is left out, and named in withheld.
func commandsOf(j Job) (commands registry.Options, withheld []string) {
	j.Settings = settingsPart(j.Settings, settings.ProtectiveKeys...)
	for i := range Options {
		o := &Options[i]
		if !o.mayHoldCommand() || !o.Given(&j.Request) {
			continue
		}

		value := o.field(&j.Request).Interface()
		spelled := fmt.Sprint(value)
		if j.Secrets.Credentials().FoundIn(spelled) || secret.InCommand(spelled) {
			withheld = append(withheld, o.Flag)
			continue
		}
		commands = commands.With(o.TaskKey(), value)
	}
	return commands, withheld
}

func (o *Option) mayHoldCommand() bool { return o.Secret || o.Flag == "settings" }

// Save keeps all of a job, so that it can be run again.
func Save(j Job) *Saved {
	s := SaveCommands(j)
	s.Task = j.Task
	s.PromptSources = append(files.Regular(j.PromptFile), j.PromptSources...)
	if j.FollowUpOf != nil {
		s.Resume = j.FollowUpOf.ID
	}

	isSecret := j.Secrets.FoundIn
	if isSecret(j.Prompt) || isSecret(j.Brief) {
		s.Withheld = slices.Insert(s.Withheld, 0, "prompt-file")
	} else {
		s.Prompt = j.Prompt
		s.Brief = j.Brief
	}

	req := j.Request
	req.PromptFile = ""
	req.ExpectReply = req.ExpectReply && !j.ImpliesReply
	if req.Worktree == req.Cwd { // so that the worktree follows a rerun's --cwd
		req.Worktree = ""
	}
	req.Env = s.withoutSecrets(j.Env, isSecret)
	if j.MCPServers != nil || IsInline(j.MCPConfig) {
		req.MCPServers = nil
		req.MCPConfig = s.serversByName(j.Inputs.Servers, isSecret)
	}

	for i := range Options {
		o := &Options[i]
		isDecided := o.Secret || slices.Contains(s.Withheld, o.Flag) // by SaveCommands
		if isDecided || !o.Given(&req) {
			continue
		}

		texts := o.Texts(&req)
		holdsSecret := o.Kind != Label && slices.ContainsFunc(texts, isSecret)
		if holdsSecret || slices.ContainsFunc(texts, o.namesPipe) {
			// Of inline settings, the protective keys stay in Options for a follow-up.
			s.Withheld = append(s.Withheld, o.Flag)
			continue
		}
		s.Options = s.Options.With(o.TaskKey(), o.field(&req).Interface())
	}
	return s
}

// namesPipe reports whether a value is a file that cannot be read again.
func (o *Option) namesPipe(value string) bool {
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

func (s *Saved) withoutSecrets(env map[string]string, isSecret func(string) bool) map[string]string {
	kept := maps.Clone(env)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if isSecret(env[name]) || secret.Named(name) {
			delete(kept, name)
			s.Variables = append(s.Variables, name)
		}
	}
	return kept
}

// serversByName encodes the servers with each secret in their env replaced by ${NAME},
// which both backends expand from the environment.
func (s *Saved) serversByName(servers claude.MCPServers, isSecret func(string) bool) string {
	named := claude.MCPServers{}
	for server, raw := range servers {
		for name, value := range gjson.GetBytes(raw, "env").Map() {
			if isSecret(value.Str) && envvar.ValidName(name) && !strings.Contains(value.Str, "${") {
				raw, _ = sjson.SetBytes(raw, "env."+name, "${"+name+"}") // a valid variable name makes a valid path
				s.ServerVariables = append(s.ServerVariables, name)
			}
		}
		named[server] = raw
	}
	return string(named.JSON())
}

// Write puts the job into a run's folder, unless there is nothing to keep.
func (s *Saved) Write(reg registry.Registry, id string) error {
	if len(s.Options) == 0 {
		return nil
	}
	data, _ := json.Marshal(s) // every part is valid JSON already
	return state.Replace(reg.RunPath(id, registry.JobFile), data, state.Buffered)
}

// ReadSaved returns the job of a run that can be run again.
func ReadSaved(reg registry.Registry, row *registry.Row) (*Saved, error) {
	s := &Saved{}
	err := readJSON(reg.RunPath(row.ID, registry.JobFile), s)
	switch {
	case errors.Is(err, fs.ErrNotExist), row.Mode != registry.Print, row.Door:
		return nil, fault.New(fault.Usage,
			"run %s kept no job: it was a worker, a call of the claude door, or an earlier release's", row.ID).
			Try("dispatch it afresh")
	case err != nil:
		return nil, fault.New(fault.Usage, "cannot read the job of run %s: %v", row.ID, err)
	}
	return s, nil
}

func readJSON(path string, v any) error {
	data, err := text.ReadFound(path, maxSaved)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, v)
}

// checkFlags are the options that decide where and how a job's check runs.
var checkFlags = []string{
	"verify", "verify-timeout", "setup", "env", "cwd", "add-dir", "timeout", "role",
	"confine", "allow-host", "allow-read", "allow-write",
}

// IsForCheck reports whether the option decides where or how a job's check runs.
func (o *Option) IsForCheck() bool { return slices.Contains(checkFlags, o.Flag) }

// OnlyCheck returns the saved job without what only its model needed.
func (s *Saved) OnlyCheck() *Saved {
	check := &Saved{Options: registry.Options{}, Variables: s.Variables}
	for _, flag := range checkFlags {
		if key := Lookup(flag).TaskKey(); s.Options[key] != nil {
			check.Options[key] = s.Options[key]
		}
		if slices.Contains(s.Withheld, flag) {
			check.Withheld = append(check.Withheld, flag)
		}
	}
	return check
}

// Verify returns the job's check, or "" if it had none or that was not kept.
func (s *Saved) Verify() (command string) {
	_ = json.Unmarshal(s.Options["verify"], &command) // it may be absent
	return command
}

// Request rebuilds the request of the saved job. The options in given take their values
// from overrides, and env supplies the secrets.
func (s *Saved) Request(overrides Request, given []*Option, env envvar.Env) (Request, error) {
	req := Request{Prompt: s.Prompt, Brief: s.Brief, PromptSources: s.PromptSources, Task: s.Task, Resume: s.Resume}
	for key, value := range s.Options {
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
	if isGiven("review-file") && !isGiven("review") {
		req.Review = ""
	}
	if !req.HasReview() && !isGiven("review-model") {
		req.ReviewModel = ""
	}
	if req.Verify == "" && req.DoneWhen == "" && !isGiven("allow-test-edits") {
		req.AllowTestEdits = false
	}
	if isGiven("lane") && !isGiven("preset") {
		req.Preset = ""
	}
	for _, flag := range s.Withheld {
		if !isGiven(flag) && (flag != "review" || !isGiven("review-file")) {
			return req, fault.New(fault.Usage, "the job's --%s held a secret or was a pipe, so it was not kept", flag).
				Try("give it again").On(flag)
		}
	}

	needed := s.Variables
	if !isGiven("mcp-config") {
		needed = slices.Concat(needed, s.ServerVariables)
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
