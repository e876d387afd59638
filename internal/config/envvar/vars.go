package envvar

import (
	"fmt"
	"strings"
)

// Kind says how the seam guard treats a variable.
type Kind int

const (
	// Free variables label, choose or tighten. They may differ per call.
	Free Kind = iota
	// Seam variables can loosen a guard.
	Seam
	// Locator variables are seams that also decide which config file is read.
	Locator
)

// Var is a declared variable. Of its spellings, the first that is set wins.
type Var struct {
	Names []string
	Kind  Kind
}

// Name is the main spelling.
func (v *Var) Name() string { return v.Names[0] }

var declared []*Var

func declare(kind Kind, names ...string) *Var {
	v := &Var{Names: names, Kind: kind}
	declared = append(declared, v)
	return v
}

// renamed declares a variable under our name, and under the name that Himmel's scripts gave it.
func renamed(kind Kind, suffix string) *Var {
	return declare(kind, "CHOKEPOINT_"+suffix, "HIMMEL_"+suffix)
}

// bank is renamed for a variable of the bank, which Himmel's scripts have under two prefixes. The newer comes first.
func bank(kind Kind, suffix string, more ...string) *Var {
	names := []string{"CHOKEPOINT_BANK_" + suffix, "CADENCE_USAGE_" + suffix, "CADENCE_BANK_" + suffix}
	return declare(kind, append(names, more...)...)
}

// Outranked returns a warning for each variable whose old and new names are set to different values.
func (e Env) Outranked() (warnings []string) {
	for _, v := range declared {
		value := e[v.Name()]
		if value == "" || !strings.HasPrefix(v.Name(), "CHOKEPOINT_") {
			continue
		}
		for _, old := range v.Names[1:] {
			if e[old] != "" && e[old] != value {
				warnings = append(warnings, fmt.Sprintf("%s and %s differ, and the first counts", v.Name(), old))
			}
		}
	}
	return warnings
}

// SetLane sets the lane for the runs that a run dispatches. It sets only the variable's old name, which every release
// reads, and which a command can override under either name.
func (e Env) SetLane(name string) {
	delete(e, Lane.Name())
	e[Lane.Names[1]] = name
}

// Names returns every spelling of every variable of kind least or stricter.
func Names(least Kind) []string {
	var names []string
	for _, v := range declared {
		if v.Kind >= least {
			names = append(names, v.Names...)
		}
	}
	return names
}

// Config and state.
var (
	Home        = declare(Locator, "HOME")
	ConfigHome  = declare(Locator, "XDG_CONFIG_HOME")
	ConfigFile  = declare(Locator, "CHOKEPOINT_CONFIG")
	RegistryDir = renamed(Seam, "REGISTRY_DIR")
	WorkDir     = declare(Seam, "CHOKEPOINT_WORK_DIR")
	HimmelRepo  = renamed(Free, "REPO")
	RuntimeDir  = declare(Free, "XDG_RUNTIME_DIR")
	TempDir     = declare(Free, "TMPDIR")
	Path        = declare(Free, "PATH")
	User        = declare(Free, "USER")
	Term        = declare(Free, "TERM")
)

// Dispatch and workers.
var (
	MaxConcurrent  = renamed(Seam, "DISPATCH_MAX_CONCURRENT")
	ClaudeBin      = renamed(Seam, "CLAUDE_BIN")
	WorkerHeadless = declare(Free, "WORKER_SESSION_HEADLESS")
	RunName        = declare(Free, "CHOKEPOINT_NAME")
	RunAddress     = declare(Free, "CHOKEPOINT_ADDRESS_FILE")
	UserProfile    = declare(Free, "CHOKEPOINT_USER_PROFILE")
	Checkout       = declare(Free, "CHOKEPOINT_CHECKOUT")
	Wrappers       = declare(Free, "CHOKEPOINT_WRAPPERS")
	RunChain       = declare(Free, "CHOKEPOINT_RUNS")
)

// The bank and the fleet.
var (
	BankMaxPercent  = bank(Seam, "MAX_PCT")
	BankMaxAge      = bank(Seam, "MAX_AGE")
	BankCache       = bank(Seam, "CACHE", "CLAUDE_USAGE_CACHE")
	BankSkipRefresh = bank(Seam, "SKIP_REFRESH")
	BankLedger      = bank(Seam, "LEDGER")
	BankStatusCmd   = bank(Seam, "STATUS_CMD")
	BankLeg         = declare(Free, "CHOKEPOINT_BANK_LEG", "CADENCE_USAGE_WORKER", "CADENCE_USAGE_LEG", "CADENCE_BANK_LEG")
	BankLane        = bank(Free, "LANE", "WORKER_SESSION_LANE", "LEG_LANE")
	BankLaunch      = bank(Free, "LAUNCH")
	AccountConfig   = declare(Seam, "CLAUDE_ACCOUNT_CONFIG")
	FleetCap        = renamed(Seam, "FLEET_CAP")
	FleetCapOK      = declare(Seam, "FLEET_CAP_OK")
	FleetReserveTTL = declare(Seam, "FLEET_RESERVE_TTL")
)

// Lanes.
var (
	Lane                = renamed(Free, "CLAUDE_LANE")
	OpenRouterKey       = declare(Free, "OPENROUTER_API_KEY")
	OpenRouterBaseURL   = declare(Seam, "OPENROUTER_ANTHROPIC_BASE_URL")
	OpenRouterAPIBase   = declare(Seam, "OPENROUTER_API_BASE")
	OpenRouterMinCredit = declare(Seam, "OPENROUTER_MIN_CREDIT_USD")
	OpenRouterModel     = declare(Free, "OPENROUTER_MODEL")
	OpenRouterHaiku     = declare(Free, "OPENROUTER_HAIKU")
	OpenRouterSonnet    = declare(Free, "OPENROUTER_SONNET")
	OpenRouterOpus      = declare(Free, "OPENROUTER_OPUS")
	OpenRouterFable     = declare(Free, "OPENROUTER_FABLE")
	OpenRouterWindow    = declare(Free, "OPENROUTER_CONTEXT_WINDOW")
	OpenRouterCwd       = declare(Free, "CLAUDE_OPENROUTER_CWD")
	CodexKey            = declare(Free, "CLIPROXY_API_KEY")
	CodexBaseURL        = declare(Seam, "CODEX_PROXY_BASE_URL")
	CodexRemoteOK       = declare(Seam, "CLAUDE_CODEX_REMOTE_PROXY_OK")
	CodexModel          = declare(Free, "CODEX_MODEL")
	CodexHaiku          = declare(Free, "CODEX_HAIKU")
	CodexSubagent       = declare(Free, "CODEX_SUBAGENT_MODEL")
	CodexWindow         = declare(Free, "CODEX_CONTEXT_WINDOW")
)

// Claude Code's own.
var (
	SessionMarker   = declare(Free, "CLAUDECODE", "CLAUDE_PID")
	ClaudeConfigDir = declare(Free, "CLAUDE_CONFIG_DIR")
	OAuthToken      = declare(Free, "CLAUDE_CODE_OAUTH_TOKEN")
	APIKey          = declare(Free, "ANTHROPIC_API_KEY")
	EffortLevel     = declare(Free, "CLAUDE_CODE_EFFORT_LEVEL")
)

// GitHub Actions, and the stand-in worker.
var (
	GitHubActions = declare(Free, "GITHUB_ACTIONS")
	GitHubOutput  = declare(Free, "GITHUB_OUTPUT")
	GitHubSummary = declare(Free, "GITHUB_STEP_SUMMARY")
	StubScript    = declare(Free, "CLAUDE_STUB_SCRIPT")
	StubLog       = declare(Free, "CLAUDE_STUB_LOG")
)
