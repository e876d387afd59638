package settings

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// Override says what a source sets to no effect, such as "PATH sets env.HTTPS_PROXY".
type Override string

// Pin turns the caller's settings into the overlay that outranks every
// source, holding the route and the transport at their values in env. It first
// moves the user's own proxy and CA settings into env. It returns an Override
// for each source that loses a key.
func (s *Settings) Pin(env envvar.Env, sources []Source) (overridden []Override) {
	// The caller's own variables are judged as a project's are.
	caller := New()
	caller.Env = maps.Clone(s.Env)
	sources = append(slices.Clone(sources), Source{Path: "--settings or --env", Settings: caller})

	pinsCloud := claude.UsesCloud(env) && env[claude.ManagedByHost] == ""
	adoptUsersChoices(env, sources, pinsCloud)

	s.pinProxies(env)
	for _, name := range slices.Concat(claude.RouteNames, claude.TransportNames) {
		s.Env[name] = env[name]
	}
	if pinsCloud {
		s.pinCloud(env, sources)
	}

	for _, source := range sources {
		if keys := s.overrule(env, source, pinsCloud); len(keys) > 0 {
			overridden = append(overridden, Override(source.Path+" sets "+strings.Join(keys, ", ")))
		}
	}

	s.dropSecretPins()
	s.top.set(apiKeyHelperKey, "")
	s.permissions.set("disableBypassPermissionsMode", "disable")
	return overridden
}

// isUsersChoice reports whether the user's own settings may set the variable, though no others may.
func isUsersChoice(name string, pinsCloud bool) bool {
	if claude.Transports(name) {
		return true
	}
	return pinsCloud && isCloudSetting(name)
}

// adoptUsersChoices copies the variables that pass isUsersChoice from the user's own settings into env.
func adoptUsersChoices(env envvar.Env, sources []Source, pinsCloud bool) {
	for _, source := range sources {
		if !source.Own {
			continue
		}
		for name, value := range source.Settings.Env {
			if isUsersChoice(name, pinsCloud) {
				env[name] = value
			}
		}
	}
}

// overrule pins each variable that the source sets but may not set. It returns the keys
// that the source loses. A variable that already agrees with env is not lost.
func (s *Settings) overrule(env envvar.Env, source Source, pinsCloud bool) (lost []string) {
	forbidden := func(name string) bool {
		if claude.Routes(name) {
			return true
		}
		return !source.Own && isUsersChoice(name, pinsCloud)
	}

	for _, key := range source.Settings.Overrides(forbidden) {
		name, isVariable := strings.CutPrefix(key, "env.")
		if !isVariable {
			lost = append(lost, key)
			continue
		}

		// For a cloud's variable, what the overlay holds may be the caller's value, not a pin.
		_, pinned := s.Env[name]
		if !pinned || isCloudSetting(name) {
			s.Env[name] = env[name]
		}
		if source.Settings.Env[name] != env[name] {
			lost = append(lost, key)
		}
	}
	return lost
}

// dropSecretPins takes the lane's credentials out of the overlay. Under
// ManagedByHost no settings can replace them, so the overlay need not carry them.
func (s *Settings) dropSecretPins() {
	maps.DeleteFunc(s.Env, func(name, value string) bool {
		return value != "" && claude.LaneDecides(name) && secret.Named(name)
	})
}

// pinProxies gives both spellings of each proxy a value. An empty lower-case
// one would switch the proxy off for some of the run's tools.
func (s *Settings) pinProxies(env envvar.Env) {
	for _, upper := range claude.ProxyNames {
		lower := strings.ToLower(upper)
		s.Env[upper] = cmp.Or(env[upper], env[lower])
		s.Env[lower] = cmp.Or(env[lower], env[upper])
	}

	// Plain http is for a lane on this machine, whose key must not travel through a proxy.
	if !strings.HasPrefix(env[claude.BaseURL], "http://") {
		return
	}
	for _, name := range []string{"NO_PROXY", "no_proxy"} {
		s.Env[name] = strings.TrimPrefix(s.Env[name]+",127.0.0.1,localhost,::1", ",")
		env[name] = s.Env[name]
	}
}

// PinEffort blanks the variable that would outrank --effort.
func (s *Settings) PinEffort() { s.Env[envvar.EffortLevel.Name()] = "" }
