// Package lane decides which provider a run goes to, with which credential and
// environment, and asks the egress matrix whether its data may go there.
//
// A lane is data: see [Config]. The native lane is the Claude subscription.
// Every other lane has a key and a Claude Code profile of its own, and never
// sees the subscription's login.
package lane

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// Lane is a resolved lane. Its Config has every default and variable applied.
type Lane struct {
	Name string
	Config

	caller    envvar.Env
	otherKeys []string
}

// Resolve looks up a lane. An empty name means HIMMEL_CLAUDE_LANE, else
// native. An unknown name is an error: there is no fallback.
func Resolve(name string, configs Configs, environ []string) (*Lane, error) {
	env := envvar.Parse(environ)
	name = cmp.Or(name, env.Get(envvar.Lane), Native)
	names := configs.Names()
	if !slices.Contains(names, name) {
		return nil, fault.New(fault.Lane, "unknown lane %q; valid: %s", name, strings.Join(names, ", ")).On("lane")
	}
	l := &Lane{Name: name, Config: configs.effective(name, env), caller: env}
	for _, other := range names {
		c := configs.effective(other, nil)
		for _, key := range append(slices.Clone(c.PassEnv), c.KeyEnv) {
			if key != l.KeyEnv && (key == c.KeyEnv || secret.Named(key)) {
				l.otherKeys = append(l.otherKeys, key)
			}
		}
		// A run on another lane passes its profile on to what it dispatches.
		if other != Native && env.Get(envvar.ClaudeConfigDir) == profile(other, env) {
			restoreUserProfile(env)
		}
	}
	return l, nil
}

func restoreUserProfile(env envvar.Env) {
	delete(env, envvar.ClaudeConfigDir.Name())
	if own := env.Get(envvar.UserProfile); own != "" {
		env[envvar.ClaudeConfigDir.Name()] = own
	}
}

// Gated reports whether the egress matrix decides what the lane is given.
// Anthropic's own endpoint is not gated.
func (l *Lane) Gated() bool {
	rerouted := slices.ContainsFunc(slices.Concat(l.PassEnv, slices.Collect(maps.Keys(l.Env))), claude.Routes)
	return l.Provider != anthropic || l.BaseURL != "" || rerouted
}

// Key is the value of the lane's key variable.
func (l *Lane) Key() string { return strings.TrimSpace(l.caller[l.KeyEnv]) }

// UsesToken reports whether the native lane runs on CLAUDE_CODE_OAUTH_TOKEN.
func (l *Lane) UsesToken() bool { return l.Auth == AuthToken && l.caller.Get(envvar.OAuthToken) != "" }

// CreditURL is the base of the API that an OpenRouter bank asks.
func (l *Lane) CreditURL() string {
	return cmp.Or(l.caller.Get(envvar.OpenRouterAPIBase), strings.TrimSuffix(l.BaseURL, "/")+"/v1")
}

// Usable returns why a run cannot start on the lane, or nil.
func (l *Lane) Usable() error {
	err := l.validate(l.Name)
	if err == nil {
		err = l.checkEnvironment()
	}
	if err != nil {
		return fault.New(fault.Lane, "lane %s: %w", l.Name, err).On("lane")
	}
	return nil
}

func (l *Lane) checkEnvironment() error {
	if l.KeyEnv == claude.APIKey && l.Key() == "" && l.caller.Get(envvar.RunChain) != "" {
		return fmt.Errorf("%s is not set, and no run passes it on to one that it dispatches; use --lane native", l.KeyEnv)
	}
	if l.KeyEnv != "" && l.Key() == "" {
		return fmt.Errorf("%s is not set, or is empty; export this lane's key in it", l.KeyEnv)
	}
	if strings.ContainsFunc(l.Key(), func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("%s holds a space or a character that no key has; set it to the key alone", l.KeyEnv)
	}
	if u, err := url.Parse(l.caller.Get(envvar.CodexBaseURL)); l.Name == Claudex && err == nil && u.Host != "" &&
		!loopback(u.Hostname()) && l.caller.Get(envvar.CodexRemoteOK) != "1" {
		return fmt.Errorf("%s is not on this machine; set %s=1 if that is meant", envvar.CodexBaseURL.Name(), envvar.CodexRemoteOK.Name())
	}
	var errs []error
	if l.Bank == BankOpenRouter {
		errs = append(errs, checkURL(envvar.OpenRouterAPIBase.Name(), l.CreditURL()))
	}
	for name, value := range l.own() {
		if claude.Routes(name) && strings.HasSuffix(name, "_BASE_URL") {
			errs = append(errs, checkURL(name, value))
		}
	}
	return errors.Join(errs...)
}

// own is what the lane puts into the CLI's environment.
func (l *Lane) own() envvar.Env {
	env := envvar.Env{}
	for _, name := range l.PassEnv {
		if value, ok := l.caller[name]; ok {
			env[name] = value
		}
	}
	maps.Copy(env, l.Env)
	if l.Model != "" {
		env["ANTHROPIC_MODEL"] = l.Model
	}
	switch {
	case l.UsesToken():
		env[envvar.OAuthToken.Name()] = l.caller.Get(envvar.OAuthToken)
	case l.Name == Native:
		return env
	case l.KeyHeader == HeaderAPIKey:
		env[claude.BaseURL] = l.BaseURL
		env[claude.APIKey] = l.Key()
	case l.BaseURL != "":
		env[claude.BaseURL], env[claude.AuthToken] = l.BaseURL, l.Key()
	case l.KeyEnv != "":
		env[claude.APIKey] = l.Key()
	}
	env[claude.ManagedByHost] = "1"
	if l.Name != Native {
		env[envvar.ClaudeConfigDir.Name()] = l.Profile()
	}
	return env
}

// Environ returns the CLI's environment on this lane, and the names of the
// caller's variables that were left out of it.
func (l *Lane) Environ() (environ, stripped []string) {
	env, stripped := claude.Clean(l.caller)
	for name := range env {
		if l.Name != Native && (slices.Contains(l.otherKeys, name) || claude.MovesLogin(name)) {
			delete(env, name)
			stripped = append(stripped, name)
		}
	}
	own := l.own()
	maps.Copy(env, own)
	if l.KeyEnv == "" && l.Name != Native && claude.NeedsCloudSignIn(env) { // the overlay pins the route instead
		delete(env, claude.ManagedByHost)
	}

	delete(env, envvar.UserProfile.Name())
	if dir := l.caller.Get(envvar.ClaudeConfigDir); dir != "" && l.Name != Native {
		env[envvar.UserProfile.Name()] = dir
	}

	// So that a run dispatched from inside this one stays on the lane.
	if l.Name != Native || env.Get(envvar.Lane) != "" {
		env[envvar.Lane.Name()] = l.Name
	}
	slices.Sort(stripped)
	return env.List(), slices.DeleteFunc(stripped, func(name string) bool { return own[name] == l.caller[name] })
}

// Profile is the folder in which the CLI keeps its state on this lane.
func (l *Lane) Profile() string { return profile(l.Name, l.caller) }

// Seeding deletes what it does not know, so a new lane's profile must not be a
// ~/.claude-NAME that the user may own.
func profile(name string, env envvar.Env) string {
	switch name {
	case Native:
		return claude.ConfigDir(env)
	case OpenRouter:
		return filepath.Join(env.Home(), ".claude-openrouter")
	case Claudex:
		return filepath.Join(env.Home(), ".claude-codex")
	}
	return filepath.Join(state.Locate(env).Root, "lanes", name)
}
