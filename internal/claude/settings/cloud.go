package settings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

// cloudNames choose a cloud's endpoint or account. Without ManagedByHost they are pinned instead.
var cloudNames = []string{
	"ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
	"ANTHROPIC_AWS_BASE_URL", "ANTHROPIC_AWS_WORKSPACE_ID",
	"ANTHROPIC_VERTEX_BASE_URL", "ANTHROPIC_VERTEX_PROJECT_ID", "ANTHROPIC_GOOGLE_CLOUD_BASE_URL",
	"ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_FOUNDRY_RESOURCE",

	"AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION",
	"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CA_BUNDLE",
	"AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE",
	"AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_EC2_METADATA_SERVICE_ENDPOINT",
	"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_BEDROCK", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
	"AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL_SSO",

	"GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "CLOUD_ML_REGION", "GCE_METADATA_HOST",
}

// cloudHelpers are settings that name a command which signs in.
var cloudHelpers = []string{"awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"}

// isCloudSetting reports whether the variable configures a cloud provider, and is not one that a lane decides.
func isCloudSetting(name string) bool {
	if claude.Routes(name) {
		return false
	}
	return slices.Contains(cloudNames, name) || strings.HasPrefix(name, "AWS_ENDPOINT_URL")
}

// pinCloud pins the cloud's endpoint and account to their values in env. It pins the
// sign-in commands to the overlay's, or else to the user's own.
func (s *Settings) pinCloud(env envvar.Env, sources []Source) {
	for _, name := range slices.Concat(cloudNames, claude.CloudCredentials) {
		// A cloud's own tools fail on an empty variable, so Pin blanks one only where a source sets it.
		if env[name] != "" || strings.HasPrefix(name, "ANTHROPIC_") {
			s.Env[name] = env[name]
		}
	}

	for _, key := range cloudHelpers {
		command := ""
		for _, source := range sources {
			if source.Own {
				command = cmp.Or(source.Settings.get(key).Str, command)
			}
		}
		s.top.set(key, cmp.Or(s.get(key).Str, command))
	}
}
