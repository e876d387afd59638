package claude

import (
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

// CloudPrefix begins the variables that choose a cloud provider, among others.
const CloudPrefix = "CLAUDE_CODE_USE_"

// CloudCredentials are the variables with which the CLI can still sign in to a cloud under ManagedByHost.
var CloudCredentials = []string{
	"AWS_BEARER_TOKEN_BEDROCK",
	"AWS_SECRET_ACCESS_KEY",
	"ANTHROPIC_AWS_API_KEY",
	"ANTHROPIC_FOUNDRY_API_KEY",
	"ANTHROPIC_FOUNDRY_AUTH_TOKEN",
}

// UsesCloud reports whether env sends the CLI to a cloud provider.
func UsesCloud(env envvar.Env) bool {
	for name, value := range env {
		choosesCloud := strings.HasPrefix(name, CloudPrefix) && Routes(name)
		isOn := value != "" && value != "0"
		if choosesCloud && isOn {
			return true
		}
	}
	return false
}

// NeedsCloudSignIn reports whether the CLI must find a cloud's credential by
// itself, in a profile or a role. Under ManagedByHost it would not look.
func NeedsCloudSignIn(env envvar.Env) bool {
	isSet := func(name string) bool { return env[name] != "" }
	return UsesCloud(env) && !slices.ContainsFunc(CloudCredentials, isSet)
}
