package lane

import (
	"maps"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

// Environ returns the CLI's environment on this lane, and the names of the
// caller's variables that were left out of it.
func (l *Lane) Environ() (environ, stripped []string) {
	env, stripped := claude.Clean(l.caller)
	if l.Name != Native {
		stripped = append(stripped, l.removeOtherCredentials(env)...)
	}

	own := l.ownEnv()
	maps.Copy(env, own)

	// ManagedByHost would keep the CLI from looking for a cloud's credential.
	// The settings overlay pins the route instead.
	if l.KeyEnv == "" && l.Name != Native && claude.NeedsCloudSignIn(env) {
		delete(env, claude.ManagedByHost)
	}
	l.prepareForNestedRuns(env)

	// A variable that the lane put back as it was has not been left out.
	slices.Sort(stripped)
	stripped = slices.DeleteFunc(stripped, func(name string) bool { return own[name] == l.caller[name] })
	return env.List(), stripped
}

// removeOtherCredentials deletes other lanes' keys from env, and the variables
// that lead to a stored login. It returns their names.
func (l *Lane) removeOtherCredentials(env envvar.Env) (removed []string) {
	for name := range env {
		if slices.Contains(l.otherKeys, name) || claude.MovesLogin(name) {
			delete(env, name)
			removed = append(removed, name)
		}
	}
	return removed
}

// prepareForNestedRuns sets the variables by which a nested run finds the user's own profile and stays on this lane.
func (l *Lane) prepareForNestedRuns(env envvar.Env) {
	delete(env, envvar.UserProfile.Name())
	userProfile := l.caller.Get(envvar.ClaudeConfigDir)
	if l.Name != Native && userProfile != "" {
		env[envvar.UserProfile.Name()] = userProfile
	}

	if l.Name != Native || env.Get(envvar.Lane) != "" {
		env.SetLane(l.Name)
	}
}

// ownEnv is what the lane puts into the CLI's environment.
func (l *Lane) ownEnv() envvar.Env {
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
		return env // ManagedByHost would disable the stored login
	case l.KeyHeader == HeaderAPIKey:
		env[claude.BaseURL] = l.BaseURL
		env[claude.APIKey] = l.Key()
	case l.BaseURL != "":
		env[claude.BaseURL] = l.BaseURL
		env[claude.AuthToken] = l.Key()
	case l.KeyEnv != "":
		env[claude.APIKey] = l.Key()
	}

	env[claude.ManagedByHost] = "1"
	if l.Name != Native {
		env[envvar.ClaudeConfigDir.Name()] = l.Profile()
	}
	return env
}
