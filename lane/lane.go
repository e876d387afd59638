// Package lane decides which provider a run goes to, with which credential and
// environment, and asks the egress matrix whether its data may go there.
//
// A lane is data: see [Config]. The native lane is the Claude subscription.
// Every other lane has a key and a Claude Code profile of its own, and never
// sees the subscription's login.
package lane

import (
	"cmp"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// Lane is a resolved lane. Its Config has every default and variable applied.
type Lane struct {
	Name string
	Config

	// caller is the environment that the lane was resolved in.
	caller envvar.Env
	// otherKeys name the variables that hold other lanes' credentials.
	otherKeys []string
	// anthropicIsBound reads the matrix on first use.
	anthropicIsBound func() bool
}

// Resolve looks up a lane. An empty name means CHOKEPOINT_CLAUDE_LANE, else
// native. An unknown name is an error: there is no fallback.
func Resolve(name string, configs Configs, environ []string) (*Lane, error) {
	env := envvar.Parse(environ)
	name = cmp.Or(name, env.Get(envvar.Lane), Native)
	names := configs.Names()
	if !slices.Contains(names, name) {
		return nil, fault.New(fault.Lane, "unknown lane %q", name).
			Try("valid: %s", strings.Join(names, ", ")).On("lane")
	}

	l := &Lane{
		Name:   name,
		Config: configs.effective(name, env),
		caller: env,

		anthropicIsBound: sync.OnceValue(func() bool { return bindsAnthropic(config.MatrixPath(env)) }),
	}
	l.Provider = MainSpelling(l.Provider)
	for _, other := range names {
		for _, key := range configs.effective(other, nil).credentialNames() {
			if key != l.KeyEnv {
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

// MainSpelling returns the one name by which lanes, presets and the egress matrix know a provider.
func MainSpelling(provider string) string {
	if provider == "codex-pool" || provider == "codex_pool" { // LingTai's, for codex with several logins
		return "codex"
	}
	return provider
}

// credentialNames returns KeyEnv, and the variables in PassEnv that are named like secrets.
func (c Config) credentialNames() []string {
	names := []string{c.KeyEnv}
	for _, name := range c.PassEnv {
		if secret.Named(name) {
			names = append(names, name)
		}
	}
	return names
}

// restoreUserProfile undoes the change of profile that [Lane.Environ] made for an enclosing run.
func restoreUserProfile(env envvar.Env) {
	delete(env, envvar.ClaudeConfigDir.Name())
	if own := env.Get(envvar.UserProfile); own != "" {
		env[envvar.ClaudeConfigDir.Name()] = own
	}
}

// IsAnthropic reports whether the lane goes to Anthropic's own endpoint.
func (l *Lane) IsAnthropic() bool {
	variables := slices.Concat(l.PassEnv, slices.Collect(maps.Keys(l.Env)))
	rerouted := slices.ContainsFunc(variables, claude.Routes)
	return l.Provider == Anthropic && l.BaseURL == "" && !rerouted
}

// Gated reports whether the egress matrix decides what the lane is given. Anthropic's
// own endpoint is gated only if a rule that names it holds something back.
func (l *Lane) Gated() bool { return !l.IsAnthropic() || l.anthropicIsBound() }

// Ceiling returns the most that the lane's runs may cost in a day, if it has such a limit.
func (l *Lane) Ceiling() (usd float64, has bool) {
	if l.DailyUSD != nil {
		return *l.DailyUSD, true
	}
	return defaultDailyUSD, l.Bank == BankUSD
}

// IsFree reports whether the endpoint is a server on this machine that takes no key, so that nobody sends a bill.
func (l *Lane) IsFree() bool {
	u, err := url.Parse(l.BaseURL)
	return l.Keyless && err == nil && isLoopback(u.Hostname())
}

// Key is the value of the lane's key variable.
func (l *Lane) Key() string { return strings.TrimSpace(l.caller[l.KeyEnv]) }

// UsesToken reports whether the native lane runs on CLAUDE_CODE_OAUTH_TOKEN.
func (l *Lane) UsesToken() bool { return l.Auth == AuthToken && l.caller.Get(envvar.OAuthToken) != "" }

// CreditURL is the base of the API that an OpenRouter bank asks.
func (l *Lane) CreditURL() string {
	return cmp.Or(l.caller.Get(envvar.OpenRouterAPIBase), strings.TrimSuffix(l.BaseURL, "/")+"/v1")
}

// Profile is the folder in which the CLI keeps its state on this lane.
func (l *Lane) Profile() string { return profile(l.Name, l.caller) }

// profile is the named lane's folder. Seeding writes there, so a configured lane must not use a
// ~/.claude-NAME, which the user may own.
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
