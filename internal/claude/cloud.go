package claude

import (
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

// CloudPrefix begins the variables that choose a cloud provider, among others.
const CloudPrefix = "CLAUDE_CODE_USE_"

// CloudCredentials are the means of signing in that ManagedByHost leaves to a cloud lane.
var CloudCredentials = []string{
	"AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY", "ANTHROPIC_AWS_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
}

// UsesCloud reports whether env sends the CLI to a cloud provider.
func UsesCloud(env envvar.Env) bool {
	for name, value := range env {
		if strings.HasPrefix(name, CloudPrefix) && Routes(name) && value != "" && value != "0" {
			return true
		}
	}
	return false
}

// NeedsCloudSignIn reports whether the CLI must find a cloud's credential by
// itself, in a profile or a role. Under ManagedByHost it would not look.
func NeedsCloudSignIn(env envvar.Env) bool {
	return UsesCloud(env) && !slices.ContainsFunc(CloudCredentials, func(name string) bool { return env[name] != "" })
}
