package lane

import (
	"maps"
	"slices"
)

// The built-in lanes.
const (
	Native     = "native"
	OpenRouter = "openrouter"
	Claudex    = "claudex"
	API        = "api"
)

// Anthropic is the provider of the native and api lanes.
const Anthropic = "anthropic"

// AnthropicURL is the default endpoint of a lane.
const AnthropicURL = "https://api.anthropic.com"

// Bank says how a lane's spending is bounded.
type Bank string

// The kinds of bank.
const (
	BankSubscription Bank = "subscription" // the subscription's usage windows
	BankOpenRouter   Bank = "openrouter"   // the credit that OpenRouter reports
	BankCommand      Bank = "command"      // the answer of a program of the user's
	BankUSD          Bank = "usd"          // a ceiling for each day
	BankNone         Bank = "none"
)

// Values of Config.Auth.
const (
	AuthLogin = "login"
	AuthToken = "oauth-token"
)

// Values of Config.KeyHeader.
const (
	HeaderBearer = "authorization"
	HeaderAPIKey = "x-api-key"
)

// WireAPI is the protocol in which the built-in backend talks to a lane's endpoint.
type WireAPI string

// The protocols.
const (
	WireMessages  WireAPI = "messages"         // Anthropic's
	WireChat      WireAPI = "chat_completions" // OpenAI's older protocol, which most local servers speak
	WireResponses WireAPI = "responses"        // OpenAI's newer protocol
)

// Prices are in dollars for a million tokens.
type Prices struct {
	Input  *float64 `toml:"input"`
	Output *float64 `toml:"output"`
	// Cached tokens cost what Input does, unless these are set.
	CacheRead  *float64 `toml:"cache_read"`
	CacheWrite *float64 `toml:"cache_write"`
}

// Config is a [lanes.NAME] table. For a built-in lane, an empty field keeps its default.
type Config struct {
	// Provider is the lane's name in the egress matrix.
	Provider string `toml:"provider"`
	// BaseURL is the endpoint, if it is not Anthropic's own.
	BaseURL string `toml:"base_url"`
	// KeyEnv names the variable that holds the key.
	KeyEnv string `toml:"key_env"`
	// KeyHeader says how the key goes to BaseURL: [HeaderBearer], the default, or [HeaderAPIKey].
	KeyHeader string `toml:"key_header"`
	// Model is the default model of a run.
	Model string `toml:"model"`
	// USDPerMTok is what Model costs, or every model if the lane names none.
	USDPerMTok *Prices `toml:"usd_per_mtok" shorthand:"input,output"`
	// Env is set for the CLI; PassEnv names variables to keep from the caller.
	Env     map[string]string `toml:"env"`
	PassEnv []string          `toml:"pass_env"`

	// These are for the built-in backend. WireAPI is by default [WireMessages].
	// ContextLimit is the model's window in tokens.
	WireAPI      WireAPI `toml:"wire_api"`
	ContextLimit int     `toml:"context_limit"`
	// Keyless is for a preset whose server asks for no key. No table can set it.
	Keyless bool

	// Auth and Account are for the native lane.
	Auth    string `toml:"auth"`
	Account string `toml:"account"`

	// Bank bounds the spending. BankCommand is what [BankCommand] runs, and MinCreditUSD is the
	// floor of [BankOpenRouter]. DailyUSD is a ceiling under any bank: see [Lane.Ceiling].
	Bank         Bank     `toml:"bank"`
	BankCommand  string   `toml:"bank_command"`
	DailyUSD     *float64 `toml:"daily_usd"`
	MinCreditUSD *float64 `toml:"min_credit_usd"`
}

// Configs are the [lanes] tables by name.
type Configs map[string]Config

// Names lists every lane, the built-in ones first.
func (cs Configs) Names() []string {
	names := []string{Native, OpenRouter, Claudex, API}
	for _, name := range slices.Sorted(maps.Keys(cs)) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
