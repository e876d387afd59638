package settings

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// Pin turns the caller's settings into the overlay that outranks every
// source, holding the route and the transport at their values in env. It first
// moves the user's own proxy and CA settings into env. It returns a line for
// each source that loses a key.
func (s *Settings) Pin(env envvar.Env, sources []Source) (overridden []string) {
	caller := New()
	caller.Env = maps.Clone(s.Env)
	sources = append(slices.Clone(sources), Source{Path: "--settings or --env", Settings: caller})

	// The user may choose these in their own settings, and nobody else may.
	cloud := claude.UsesCloud(env) && env[claude.ManagedByHost] == ""
	usersOwn := func(name string) bool { return claude.Transports(name) || cloud && isCloudSetting(name) }
	for _, source := range sources {
		for name, value := range source.Settings.Env {
			if source.Own && usersOwn(name) {
				env[name] = value
			}
		}
	}

	pinProxies(s.Env, env)
	for _, name := range slices.Concat(claude.RouteNames, claude.TransportNames) {
		s.Env[name] = env[name]
	}
	if cloud {
		s.pinCloud(env, sources)
	}

	for _, source := range sources {
		keys := source.Settings.Overrides(func(name string) bool { return claude.Routes(name) || usersOwn(name) && !source.Own })
		keys = slices.DeleteFunc(keys, func(key string) bool {
			name, isEnv := strings.CutPrefix(key, "env.")
			if _, pinned := s.Env[name]; isEnv && (!pinned || isCloudSetting(name)) {
				s.Env[name] = env[name]
			}
			return isEnv && source.Settings.Env[name] == env[name]
		})
		if len(keys) > 0 {
			overridden = append(overridden, fmt.Sprintf("%s sets %s, which this run ignores", source.Path, strings.Join(keys, ", ")))
		}
	}
	// Under ManagedByHost no settings can replace these, so the overlay need
	// not carry a secret.
	for name, value := range s.Env {
		if value != "" && claude.LaneDecides(name) && secret.Named(name) {
			delete(s.Env, name)
		}
	}
	s.top.set(keyHelper, "")
	s.permissions.set("disableBypassPermissionsMode", "disable")
	return overridden
}

// DropRouterModels cancels the models that settings chose for a router, whose
// endpoint Pin has cancelled: Anthropic would not know their names. stripped
// are the variables that were left out of the environment. It returns a line
// for each source that loses a key.
func (s *Settings) DropRouterModels(env envvar.Env, stripped []string, sources []Source) (overridden []string) {
	isRouter := func(name string) bool {
		return name == claude.BaseURL || strings.HasPrefix(name, claude.CloudPrefix) && claude.Routes(name)
	}
	hadRouter := slices.ContainsFunc(stripped, isRouter) ||
		slices.ContainsFunc(sources, func(source Source) bool { return slices.ContainsFunc(source.Settings.Env.Names(), isRouter) })
	if !hadRouter || env[claude.BaseURL] != "" || claude.UsesCloud(env) {
		return nil
	}

	for _, source := range sources {
		var keys []string
		for _, name := range source.Settings.Env.Names() {
			if _, given := s.Env[name]; !given && strings.HasSuffix(name, "_MODEL") && isForeignModel(name, source.Settings.Env[name]) {
				s.Env[name] = env[name]
				keys = append(keys, "env."+name)
			}
		}
		if s.top["model"] == nil && isForeignModel(modelVariable, source.Settings.get("model").Str) {
			s.top.set("model", claude.DefaultModel)
			keys = append(keys, "model")
		}

		if len(keys) > 0 {
			overridden = append(overridden, fmt.Sprintf("%s sets %s for another provider, which this run ignores", source.Path, strings.Join(keys, ", ")))
		}
	}
	return overridden
}

// isForeignModel reports whether one of the CLI's variables names a model that is not Anthropic's own.
func isForeignModel(variable, model string) bool {
	if !strings.HasPrefix(variable, "ANTHROPIC_") && !strings.HasPrefix(variable, "CLAUDE_CODE_") {
		return false
	}
	alias := strings.TrimSuffix(strings.ToLower(model), "[1m]")
	aliases := []string{"", claude.DefaultModel, "best", "opusplan", claude.Fable, claude.Opus, claude.Sonnet, claude.Haiku}
	return !slices.Contains(aliases, alias) && (!strings.HasPrefix(model, "claude-") || strings.Contains(model, "@"))
}

// PinEffort lets --effort count. The variable would outrank it.
func (s *Settings) PinEffort() { s.Env[envvar.EffortLevel.Name()] = "" }

// pinProxies gives both spellings of each proxy a value. An empty lower-case
// one would switch the proxy off for some of the run's tools.
func pinProxies(pins, env envvar.Env) {
	// The key of a lane on this machine must not travel through a proxy.
	local := strings.HasPrefix(env[claude.BaseURL], "http://")
	for _, upper := range claude.ProxyNames {
		pair := []string{upper, strings.ToLower(upper)}
		for i, name := range pair {
			if pins[name] = env[name]; pins[name] == "" {
				pins[name] = env[pair[1-i]]
			}
		}
		if local && upper == "NO_PROXY" {
			for _, name := range pair {
				pins[name] = strings.TrimPrefix(pins[name]+",127.0.0.1,localhost,::1", ",")
				env[name] = pins[name]
			}
		}
	}
}
