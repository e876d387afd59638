// Package builtin is the backend that needs no Claude Code: it runs our own binary as the agent. This package vets a
// job and starts the agent. The agent itself is package loop.
package builtin

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// Kind declares this backend.
var Kind = backend.Kind{
	Name:  job.Builtin,
	Alias: "lingtai",
	Title: "the built-in backend",
	Can:   job.Capabilities{Resume: true, Confinement: true, Brief: true, Finish: true},
	New:   newBackend,
}

// Backend is the [backend.Backend]. It caches its look-ups, so that a batch does each only once.
type Backend struct {
	config *policy.Config
	// self is the chokepoint binary, or "".
	self string

	keyNames func() []string
	// reached holds why each preset's endpoint could not be reached, or nil, by the preset's path.
	reached map[string]error
}

func newBackend(host backend.Host) backend.Backend {
	return &Backend{
		config:   host.Config,
		self:     host.Self,
		keyNames: sync.OnceValue(host.Config.KeyNames),
		reached:  map[string]error{},
	}
}

// Review checks the mode, the tools and the MCP servers.
func (b *Backend) Review(j job.Job) backend.Review {
	var review backend.Review
	if j.PermissionMode == "auto" {
		review.Refuse(fault.Usage, "permission-mode",
			"the built-in backend cannot honour --permission-mode auto, which needs Claude Code's classifier; "+
				"use acceptEdits, with --allowed-tools")
	}
	if len(j.Brief) > job.MaxPrompt {
		review.Refuse(fault.Usage, "prompt-file", "the task is over the limit of %s", text.Size(job.MaxPrompt))
	}

	readPermissions(j, &review.Remarks)
	_, review.Variables = b.readServers(j, &review.Remarks)
	return review
}

// Route finds the job's model: from the job's preset, else from a keyed lane, else from dispatch.preset.
func (b *Backend) Route(j job.Job) (backend.Route, error) {
	r := &route{backend: b, job: j}
	var err error
	if name := b.config.PresetOf(j.Request); name != "" {
		err = r.takePreset(name)
	} else {
		err = r.takeLane()
	}
	if err != nil {
		return nil, err
	}

	if err := cmp.Or(r.checkKey(), r.takeModel()); err != nil {
		return nil, err
	}
	r.env, r.stripped = b.environment(r.lane)
	r.instructions = findInstructions(j, &r.remarks)
	return r, nil
}

// environment returns the environment for the loop, which its tools inherit. It holds no provider's key under any name.
func (b *Backend) environment(l *lane.Lane) (env envvar.Env, stripped []string) {
	env, stripped = claude.Clean(b.config.Env)
	names := b.keyNames()
	if shared := b.config.Shared; shared != nil && l.Gated() {
		names = append(slices.Clone(names), shared.URLEnv) // another provider's model must not see the server's password
	}

	for name, value := range env {
		if slices.Contains(names, name) || name == l.KeyEnv || b.holdsKey(value) {
			delete(env, name)
			stripped = append(stripped, name)
		}
	}
	slices.Sort(stripped)
	return env, stripped
}

// keys returns the API keys of all lanes and presets. A placeholder such as "ollama" or "EMPTY", which a server
// requires and does not check, is left out: it is also a word in people's files.
func (b *Backend) keys() (keys []string) {
	const longestWord = 11
	for _, name := range b.keyNames() {
		key := strings.TrimSpace(b.config.Env[name])
		if len(key) > longestWord || strings.ContainsFunc(key, func(c rune) bool { return !unicode.IsLetter(c) }) {
			keys = append(keys, key)
		}
	}
	return keys
}

// holdsKey reports whether value contains a provider's key. A short key counts only if it is the whole value.
func (b *Backend) holdsKey(value string) bool {
	const unmistakable = 12
	return slices.ContainsFunc(b.keys(), func(key string) bool {
		if len(key) >= unmistakable {
			return strings.Contains(value, key)
		}
		return len(key) > unmistakable/2 && key == value
	})
}
