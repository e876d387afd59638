package lane

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// The built-in lanes.
const (
	Native     = "native"
	OpenRouter = "openrouter"
	Claudex    = "claudex"
	API        = "api"
)

// Bank says how a lane's spending is bounded.
type Bank string

// The kinds of bank.
const (
	BankSubscription Bank = "subscription"
	BankOpenRouter   Bank = "openrouter"
	BankCommand      Bank = "command"
	BankUSD          Bank = "usd"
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

const (
	anthropic        = "anthropic"
	defaultDailyUSD  = 20.0
	defaultMinCredit = 3.0
)

// Config is a [lanes.NAME] table. For a built-in lane, what it leaves empty
// keeps its default.
type Config struct {
	// Provider is the lane's name in the egress matrix.
	Provider string `toml:"provider"`
	BaseURL  string `toml:"base_url"`
	// KeyEnv names the variable that holds the key.
	KeyEnv string `toml:"key_env"`
	// KeyHeader says how the key goes to BaseURL: [HeaderBearer], the default, or [HeaderAPIKey].
	KeyHeader string `toml:"key_header"`
	Model     string `toml:"model"`
	// Env is set for the CLI; PassEnv names variables to keep from the caller.
	Env     map[string]string `toml:"env"`
	PassEnv []string          `toml:"pass_env"`

	// Auth and Account are for the native lane.
	Auth    string `toml:"auth"`
	Account string `toml:"account"`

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

// Validate checks the tables by themselves, whatever the environment.
func (cs Configs) Validate() error {
	for _, name := range slices.Sorted(maps.Keys(cs)) {
		if !envvar.ValidName(strings.ReplaceAll(name, "-", "_")) {
			return fmt.Errorf("lanes.%s: a lane's name is letters, digits, _ and -", name)
		}
		if err := cs.effective(name, nil).validate(name); err != nil {
			return fmt.Errorf("lanes.%s: %w", name, err)
		}
	}
	return nil
}

// effective layers variables over the table over the built-in default.
func (cs Configs) effective(name string, env envvar.Env) Config {
	c := cs[name]
	c.Env = maps.Clone(c.Env)
	c.KeyHeader = strings.ToLower(c.KeyHeader)
	switch name {
	case Native:
		c.defaults(Config{Provider: anthropic, Auth: AuthLogin, Account: "default", Bank: BankSubscription})
	case API:
		c.defaults(Config{KeyEnv: envvar.APIKey.Name(), Bank: BankUSD})
		if c.BaseURL == "" {
			c.defaults(Config{Provider: anthropic})
		}
	case OpenRouter:
		c.openRouter(env)
	case Claudex:
		c.claudex(env)
	}
	c.defaults(Config{Bank: BankUSD, DailyUSD: new(defaultDailyUSD), MinCreditUSD: new(defaultMinCredit)})
	return c
}

func (c *Config) defaults(d Config) {
	c.Provider, c.BaseURL, c.KeyEnv = cmp.Or(c.Provider, d.Provider), cmp.Or(c.BaseURL, d.BaseURL), cmp.Or(c.KeyEnv, d.KeyEnv)
	c.Model, c.Auth, c.Account = cmp.Or(c.Model, d.Model), cmp.Or(c.Auth, d.Auth), cmp.Or(c.Account, d.Account)
	c.Bank, c.DailyUSD, c.MinCreditUSD = cmp.Or(c.Bank, d.Bank), cmp.Or(c.DailyUSD, d.DailyUSD), cmp.Or(c.MinCreditUSD, d.MinCreditUSD)
}

// set gives a variable the first non-empty of override, the table's value and fallback.
func (c *Config) set(name, override, fallback string) {
	if c.Env == nil {
		c.Env = map[string]string{}
	}
	c.Env[name] = cmp.Or(override, c.Env[name], fallback)
}

func (c *Config) openRouter(env envvar.Env) {
	const opus = "anthropic/claude-opus-5.5"
	c.BaseURL, c.Model = cmp.Or(env.Get(envvar.OpenRouterBaseURL), c.BaseURL), cmp.Or(env.Get(envvar.OpenRouterModel), c.Model)
	c.defaults(Config{
		Provider: "openrouter", BaseURL: "https://openrouter.ai/api", KeyEnv: envvar.OpenRouterKey.Name(), Model: opus, Bank: BankOpenRouter,
	})
	if floor, err := strconv.ParseFloat(env.Get(envvar.OpenRouterMinCredit), 64); err == nil && floor >= 0 {
		c.MinCreditUSD = &floor
	}
	c.set(claude.APIKey, "", "")
	c.set("ANTHROPIC_DEFAULT_HAIKU_MODEL", env.Get(envvar.OpenRouterHaiku), "anthropic/claude-haiku-4.5")
	c.set("ANTHROPIC_DEFAULT_SONNET_MODEL", env.Get(envvar.OpenRouterSonnet), "anthropic/claude-sonnet-5.5")
	c.set("ANTHROPIC_DEFAULT_OPUS_MODEL", env.Get(envvar.OpenRouterOpus), opus)
	c.set("ANTHROPIC_DEFAULT_FABLE_MODEL", env.Get(envvar.OpenRouterFable), "anthropic/claude-fable-5.1")
	c.set("CLAUDE_CODE_AUTO_COMPACT_WINDOW", tokens(env.Get(envvar.OpenRouterWindow)), "1000000")
	c.set("CLAUDE_CODE_AUTO_MODE_SERVER", "", "0")
}

func (c *Config) claudex(env envvar.Env) {
	const window = "272000"
	c.BaseURL, c.Model = cmp.Or(env.Get(envvar.CodexBaseURL), c.BaseURL), cmp.Or(env.Get(envvar.CodexModel), c.Model)
	c.defaults(Config{
		Provider: "openai-codex", BaseURL: "http://127.0.0.1:8317", KeyEnv: envvar.CodexKey.Name(), Model: "gpt-6.1-sol", Bank: BankCommand,
	})
	if program := env.Get(envvar.BankStatusCmd); program != "" {
		c.BankCommand = text.Quote(program)
	}
	c.set("ANTHROPIC_DEFAULT_HAIKU_MODEL", env.Get(envvar.CodexHaiku), c.Model)
	c.set("ANTHROPIC_DEFAULT_SONNET_MODEL", "", c.Model)
	c.set("ANTHROPIC_DEFAULT_OPUS_MODEL", "", c.Model)
	c.set("ANTHROPIC_DEFAULT_FABLE_MODEL", "", c.Model)
	c.set("CLAUDE_CODE_SUBAGENT_MODEL", env.Get(envvar.CodexSubagent), c.Model)
	c.set("CLAUDE_CODE_AUTO_COMPACT_WINDOW", tokens(env.Get(envvar.CodexWindow)), window)
	c.set("CLAUDE_CODE_MAX_CONTEXT_TOKENS", tokens(env.Get(envvar.CodexWindow)), window)
	c.set("CLAUDE_CODE_EFFORT_LEVEL", env.Get(envvar.EffortLevel), "medium")
	c.set("CLAUDE_CODE_AUTO_MODE_SERVER", "", "0")
	c.set("CLAUDE_CODE_ALWAYS_ENABLE_EFFORT", "", "1")
	c.set("CLAUDE_CODE_MAX_TOOL_USE_CONCURRENCY", "", "3")
	c.set("ENABLE_TOOL_SEARCH", "", "false")
}

// tokens returns s if it is a positive count, else "".
func tokens(s string) string {
	if n, err := strconv.ParseUint(s, 10, 59); err != nil || n == 0 {
		return ""
	}
	return s
}

func (c Config) validate(name string) error {
	if banks := []Bank{BankSubscription, BankOpenRouter, BankCommand, BankUSD, BankNone}; !slices.Contains(banks, c.Bank) {
		return fmt.Errorf("bank %q is unknown; valid: %v", c.Bank, banks)
	}
	if c.Bank == BankCommand && c.BankCommand == "" && name != Claudex {
		return errors.New(`bank = "command" needs bank_command`)
	}
	for _, variable := range slices.Concat(c.PassEnv, slices.Sorted(maps.Keys(c.Env))) {
		if err := c.validateVariable(name, variable); err != nil {
			return err
		}
	}
	if c.KeyHeader != "" && (c.BaseURL == "" || c.KeyHeader != HeaderBearer && c.KeyHeader != HeaderAPIKey) {
		return fmt.Errorf("key_header goes with a base_url, and is %q or %q", HeaderBearer, HeaderAPIKey)
	}
	if name == Native {
		return c.validateNative()
	}
	switch {
	case c.Auth != "" || c.Account != "" || c.Bank == BankSubscription:
		return errors.New(`auth, account and bank = "subscription" belong to lanes.native`)
	case c.Provider == "" || c.Provider != strings.ToLower(c.Provider) || c.Provider == "*":
		return errors.New("provider is required: the lower-case name that egress.toml knows this lane by")
	case c.KeyEnv == "" && (c.BaseURL != "" || c.Bank == BankOpenRouter || len(c.Env)+len(c.PassEnv) == 0):
		return errors.New("key_env is required: the name of the variable that holds this lane's key")
	case c.KeyEnv != "" && !envvar.ValidName(c.KeyEnv):
		return errors.New("key_env must be the name of a variable, not the key")
	case c.KeyEnv == envvar.OAuthToken.Name():
		return errors.New(`the subscription's token goes to no other lane; use lanes.native with auth = "oauth-token"`)
	}
	return checkURL("base_url", c.BaseURL)
}

func (c Config) validateNative() error {
	switch {
	case c.BaseURL != "" || c.KeyEnv != "" || c.Provider != anthropic || c.Bank == BankOpenRouter:
		return errors.New("the native lane is the subscription at Anthropic; add another lane for a base_url, key_env or provider")
	case c.Auth != AuthLogin && c.Auth != AuthToken:
		return fmt.Errorf("auth %q is unknown; %s", c.Auth, text.Nearest(c.Auth, []string{AuthLogin, AuthToken}))
	}
	return nil
}

func (c Config) validateVariable(lane, name string) error {
	reserved := []string{claude.BaseURL, claude.APIKey, claude.AuthToken, claude.ManagedByHost}
	value, isSet := c.Env[name]
	switch {
	case !envvar.ValidName(name):
		return fmt.Errorf("%q cannot be the name of a variable", name)
	case isSet && value == "" && name == claude.APIKey:
		return nil
	case slices.Contains(reserved, name) || strings.HasPrefix(name, "CLAUDE_CODE_OAUTH") || claude.MovesLogin(name) || claude.IsBypass(name):
		return fmt.Errorf("env and pass_env cannot hold %s; use base_url and key_env", name)
	case lane == Native && claude.Routes(name):
		return fmt.Errorf("%s would take the native lane elsewhere; add another lane for it", name)
	}
	return nil
}

// checkURL never quotes the URL, which may hold a password.
func checkURL(what, raw string) error {
	if raw == "" {
		return nil
	}
	u, err := url.Parse(raw)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return fmt.Errorf("%s is not an http or https URL", what)
	case u.User != nil:
		return fmt.Errorf("%s has a user or password in it; the key goes in key_env", what)
	case u.Scheme == "http" && !loopback(u.Hostname()):
		return fmt.Errorf("%s is plain http to %s; that is for loopback only, so use https", what, u.Hostname())
	}
	return nil
}

func loopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}
