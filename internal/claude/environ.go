package claude

import (
	"maps"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

// Variables that the CLI reads.
const (
	BaseURL   = "ANTHROPIC_BASE_URL"
	APIKey    = "ANTHROPIC_API_KEY"
	AuthToken = "ANTHROPIC_AUTH_TOKEN"
	// ManagedByHost makes the CLI take provider and credential from its process
	// environment alone. It also disables a stored login.
	ManagedByHost    = "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"
	MaxRetries       = "CLAUDE_CODE_MAX_RETRIES"
	ForcePersistence = "CLAUDE_CODE_FORCE_SESSION_PERSISTENCE"
	NoInstructions   = "CLAUDE_CODE_DISABLE_CLAUDE_MDS"
	NoGitSummary     = "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS"
	NoMemory         = "CLAUDE_CODE_DISABLE_AUTO_MEMORY"
	NoAttachments    = "CLAUDE_CODE_DISABLE_ATTACHMENTS"
	NoExtraTraffic   = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"
	SafeMode         = "CLAUDE_CODE_SAFE_MODE"
	BareMode         = "CLAUDE_CODE_SIMPLE"
	Entrypoint       = "CLAUDE_CODE_ENTRYPOINT"
	ShellPrefix      = "CLAUDE_CODE_SHELL_PREFIX"
	LoginDirVariable = "CLAUDE_SECURESTORAGE_CONFIG_DIR"
	oauthToken       = "CLAUDE_CODE_OAUTH_TOKEN"
)

// RouteNames choose the provider, endpoint or credential. They are pinned in every run,
// since a settings file that sets one of them may be written mid-run.
var RouteNames = []string{
	BaseURL, APIKey, AuthToken, "ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_UNIX_SOCKET", "ANTHROPIC_PROFILE",
	"ANTHROPIC_CONFIG_DIR", "ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_IDENTITY_TOKEN", "ANTHROPIC_IDENTITY_TOKEN_FILE",
	"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE",
	"CLAUDE_CODE_USE_GATEWAY", "CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
	oauthToken, "CLAUDE_CODE_OAUTH_REFRESH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR",
	"CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR", "CLAUDE_CODE_CUSTOM_OAUTH_URL", "CLAUDE_CODE_HOST_CREDS_FILE",
	"CLAUDE_CODE_HOST_AUTH_ENV_VAR", ManagedByHost, "CLAUDE_CODE_EVEN_MORE_DANGEROUSLY_SKIP_PERMISSIONS",
}

// ProxyNames are read in upper and lower case; the CLI prefers lower.
var ProxyNames = []string{"HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY"}

// TransportNames are the other ways to change who can read the traffic.
var TransportNames = []string{
	"CLAUDE_CODE_HTTPS_PROXY", "CLAUDE_CODE_HTTP_PROXY", "NODE_EXTRA_CA_CERTS", "NODE_TLS_REJECT_UNAUTHORIZED",
	"CLAUDE_CODE_CERT_STORE", "CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY",
}

// profileNames move the stored login.
var profileNames = []string{"CLAUDE_CONFIG_DIR", LoginDirVariable}

// sessionNames tie a process to the session that started it.
var sessionNames = []string{
	"CLAUDECODE", "CLAUDE_PID", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_CHILD_SESSION", Entrypoint,
	"CLAUDE_CODE_SESSION_ATTENDED", "CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN", "CLAUDE_JOB_DIR",
}

// isolationNames are set by --safe-mode and --bare for all that a session starts.
var isolationNames = []string{SafeMode, BareMode, "CLAUDE_CODE_DISABLE_CLAUDE_MDS"}

// runnerNames are files through which a GitHub Actions step commands later ones.
var runnerNames = []string{"GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STATE", "GITHUB_STEP_SUMMARY"}

// LaneDecides reports whether only a lane may set the variable.
func LaneDecides(name string) bool {
	name = strings.ToUpper(name)
	return strings.HasPrefix(name, "ANTHROPIC_") ||
		strings.HasPrefix(name, CloudPrefix) ||
		slices.Contains(RouteNames, name)
}

// Routes reports whether the variable can change provider, endpoint or
// credential. It is LaneDecides less model choices and feature switches.
func Routes(name string) bool {
	if !LaneDecides(name) {
		return false
	}

	harmless := []string{
		"_MODEL", "_BETAS", "ANTHROPIC_LOG", "_POWERSHELL_TOOL", "_NATIVE_FILE_SEARCH", "_COWORK_PLUGINS",
	}
	return !slices.ContainsFunc(harmless, func(part string) bool { return strings.Contains(name, part) })
}

// Transports reports whether the variable sets a proxy or what TLS trusts.
func Transports(name string) bool {
	return slices.Contains(ProxyNames, strings.ToUpper(name)) || slices.Contains(TransportNames, name)
}

// MovesLogin reports whether the variable picks another stored login.
func MovesLogin(name string) bool { return slices.Contains(profileNames, name) }

// Clean returns a copy of env without what a lane decides, and without what
// belongs to the caller's own session or CI step. stripped names the variables
// that a lane decides and that had a value.
func Clean(env envvar.Env) (clean envvar.Env, stripped []string) {
	clean = WithoutRunner(WithoutSession(env))
	for name, value := range clean {
		if !LaneDecides(name) {
			continue
		}
		delete(clean, name)
		if value != "" {
			stripped = append(stripped, name)
		}
	}

	slices.Sort(stripped)
	return clean, stripped
}

// WithoutSession returns env without the marks of an enclosing session. Outside
// one, the variables of safe and bare mode are the user's own choice, and stay.
func WithoutSession(env envvar.Env) envvar.Env {
	if env.InSession() {
		env = without(env, isolationNames)
	}
	return without(env, sessionNames)
}

// WithoutRunner returns env without the CI runner's command files.
func WithoutRunner(env envvar.Env) envvar.Env { return without(env, runnerNames) }

func without(env envvar.Env, names []string) envvar.Env {
	env = maps.Clone(env)
	for _, name := range names {
		delete(env, name)
	}
	return env
}

// IsCredential reports whether a variable holds a key or a token with which the CLI would pay.
func IsCredential(name string) bool { return name == APIKey || name == AuthToken || name == oauthToken }

// IsSubscriptionToken reports whether a credential is a login's, or one from claude setup-token.
func IsSubscriptionToken(credential string) bool { return strings.HasPrefix(credential, "sk-ant-oat") }
