package claude

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/secret"
)

// Source is a settings file that the CLI loads by itself.
type Source struct {
	Path     string
	Settings *Settings
	// Own is true for the user's files, which may choose a proxy and CAs.
	Own bool
}

// Sources reads the settings files of a run in cwd, weakest first. caller is
// the environment before any lane changed it; cwd may be empty.
func Sources(caller envvar.Env, global Global, cwd string) []Source {
	fromGlobal := NewSettings()
	fromGlobal.Env = global.Env
	user := UserSettings(caller)
	sources := []Source{{GlobalFile(caller), fromGlobal, true}, {user, ReadSettings(user), true}}
	for _, dir := range projectDirs(cwd) {
		for _, name := range []string{"settings.json", "settings.local.json"} {
			if path := filepath.Join(dir, ".claude", name); path != user {
				sources = append(sources, Source{path, ReadSettings(path), false})
			}
		}
	}
	return sources
}

// projectDirs are cwd and the root of its repository.
func projectDirs(cwd string) []string {
	if cwd == "" {
		return nil
	}
	for dir := cwd; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return slices.Compact([]string{dir, cwd})
		}
	}
	return []string{cwd}
}

// Pin turns the caller's settings into the overlay that outranks every
// source, holding the route and the transport at their values in env. It first
// moves the user's own proxy and CA settings into env. It returns a line for
// each source that loses a key.
func (s *Settings) Pin(env envvar.Env, sources []Source) (overridden []string) {
	caller := NewSettings()
	caller.Env = maps.Clone(s.Env)
	sources = append(slices.Clone(sources), Source{Path: "--settings", Settings: caller})
	for _, source := range sources {
		for name, value := range source.Settings.Env {
			if source.Own && Transports(name) {
				env[name] = value
			}
		}
	}
	pinProxies(s.Env, env)
	for _, name := range slices.Concat(routeNames, transportNames) {
		s.Env[name] = env[name]
	}
	for _, source := range sources {
		keys := source.Settings.Overrides(func(name string) bool { return Routes(name) || Transports(name) && !source.Own })
		keys = slices.DeleteFunc(keys, func(key string) bool {
			name, isEnv := strings.CutPrefix(key, "env.")
			if _, pinned := s.Env[name]; isEnv && !pinned {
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
		if value != "" && LaneDecides(name) && secret.Named(name) {
			delete(s.Env, name)
		}
	}
	s.top.set(keyHelper, "")
	s.permissions.set("disableBypassPermissionsMode", "disable")
	return overridden
}

// pinProxies gives both spellings of each proxy a value. An empty lower-case
// one would switch the proxy off for some of the run's tools.
func pinProxies(pins, env envvar.Env) {
	// The key of a lane on this machine must not travel through a proxy.
	local := strings.HasPrefix(env[BaseURL], "http://")
	for _, upper := range proxyNames {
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
