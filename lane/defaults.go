package lane

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	defaultDailyUSD  = 20.0
	defaultMinCredit = 3.0
)

// effective returns a lane's complete Config. The variables in env override the lane's table, which
// overrides the built-in defaults.
func (cs Configs) effective(name string, env envvar.Env) Config {
	c := cs[name]
	c.Env = maps.Clone(c.Env)
	c.KeyHeader = strings.ToLower(c.KeyHeader)

	switch name {
	case Native:
		c.fillFrom(Config{
			Provider: Anthropic,
			Auth:     AuthLogin,
			Account:  "default",
			Bank:     BankSubscription,
		})
	case API:
		c.fillFrom(Config{KeyEnv: envvar.APIKey.Name(), Bank: BankUSD})
		if c.BaseURL == "" { // any other endpoint must name its own provider
			c.fillFrom(Config{Provider: Anthropic})
		}
	case OpenRouter:
		c.fillOpenRouter(env)
	case Claudex:
		c.fillClaudex(env)
	}

	c.fillFrom(Config{Bank: BankUSD, MinCreditUSD: new(defaultMinCredit)})
	return c
}

// fillFrom gives the empty fields their defaults.
func (c *Config) fillFrom(defaults Config) {
	c.Provider = cmp.Or(c.Provider, defaults.Provider)
	c.BaseURL = cmp.Or(c.BaseURL, defaults.BaseURL)
	c.KeyEnv = cmp.Or(c.KeyEnv, defaults.KeyEnv)
	c.Model = cmp.Or(c.Model, defaults.Model)
	c.Auth = cmp.Or(c.Auth, defaults.Auth)
	c.Account = cmp.Or(c.Account, defaults.Account)
	c.Bank = cmp.Or(c.Bank, defaults.Bank)
	c.MinCreditUSD = cmp.Or(c.MinCreditUSD, defaults.MinCreditUSD)
}

// setEnv gives a variable the first non-empty of override, the table's value and fallback.
func (c *Config) setEnv(name, override, fallback string) {
	if c.Env == nil {
		c.Env = map[string]string{}
	}
	c.Env[name] = cmp.Or(override, c.Env[name], fallback)
}

func (c *Config) fillOpenRouter(env envvar.Env) {
	const opus = "anthropic/claude-opus-5.5"

	c.BaseURL = cmp.Or(env.Get(envvar.OpenRouterBaseURL), c.BaseURL)
	c.Model = cmp.Or(env.Get(envvar.OpenRouterModel), c.Model)
	c.fillFrom(Config{
		Provider: "openrouter",
		BaseURL:  "https://openrouter.ai/api",
		KeyEnv:   envvar.OpenRouterKey.Name(),
		Model:    opus,
		Bank:     BankOpenRouter,
	})

	floor, err := strconv.ParseFloat(env.Get(envvar.OpenRouterMinCredit), 64)
	if err == nil && floor >= 0 {
		c.MinCreditUSD = &floor
	}

	c.setEnv(claude.APIKey, "", "")
	c.setEnv("ANTHROPIC_DEFAULT_HAIKU_MODEL", env.Get(envvar.OpenRouterHaiku), "anthropic/claude-haiku-4.5")
	c.setEnv("ANTHROPIC_DEFAULT_SONNET_MODEL", env.Get(envvar.OpenRouterSonnet), "anthropic/claude-sonnet-5.5")
	c.setEnv("ANTHROPIC_DEFAULT_OPUS_MODEL", env.Get(envvar.OpenRouterOpus), opus)
	c.setEnv("ANTHROPIC_DEFAULT_FABLE_MODEL", env.Get(envvar.OpenRouterFable), "anthropic/claude-fable-5.1")
	c.setEnv("CLAUDE_CODE_AUTO_COMPACT_WINDOW", tokenCount(env.Get(envvar.OpenRouterWindow)), "1000000")
	c.setEnv("CLAUDE_CODE_AUTO_MODE_SERVER", "", "0")
}

func (c *Config) fillClaudex(env envvar.Env) {
	const defaultWindow = "272000"

	c.BaseURL = cmp.Or(env.Get(envvar.CodexBaseURL), c.BaseURL)
	c.Model = cmp.Or(env.Get(envvar.CodexModel), c.Model)
	c.fillFrom(Config{
		Provider: "openai-codex",
		BaseURL:  "http://127.0.0.1:8317",
		KeyEnv:   envvar.CodexKey.Name(),
		Model:    "gpt-6.1-sol",
		Bank:     BankCommand,
	})

	if program := env.Get(envvar.BankStatusCmd); program != "" {
		c.BankCommand = text.Quote(program)
	}

	c.setEnv("ANTHROPIC_DEFAULT_HAIKU_MODEL", env.Get(envvar.CodexHaiku), c.Model)
	c.setEnv("ANTHROPIC_DEFAULT_SONNET_MODEL", "", c.Model)
	c.setEnv("ANTHROPIC_DEFAULT_OPUS_MODEL", "", c.Model)
	c.setEnv("ANTHROPIC_DEFAULT_FABLE_MODEL", "", c.Model)
	c.setEnv("CLAUDE_CODE_SUBAGENT_MODEL", env.Get(envvar.CodexSubagent), c.Model)

	window := tokenCount(env.Get(envvar.CodexWindow))
	c.setEnv("CLAUDE_CODE_AUTO_COMPACT_WINDOW", window, defaultWindow)
	c.setEnv("CLAUDE_CODE_MAX_CONTEXT_TOKENS", window, defaultWindow)

	c.setEnv("CLAUDE_CODE_EFFORT_LEVEL", env.Get(envvar.EffortLevel), "medium")
	c.setEnv("CLAUDE_CODE_AUTO_MODE_SERVER", "", "0")
	c.setEnv("CLAUDE_CODE_ALWAYS_ENABLE_EFFORT", "", "1")
	c.setEnv("CLAUDE_CODE_MAX_TOOL_USE_CONCURRENCY", "", "3")
	c.setEnv("ENABLE_TOOL_SEARCH", "", "false")
}

// tokenCount returns s if it is a positive count, else "".
func tokenCount(s string) string {
	n, err := strconv.ParseUint(s, 10, 59)
	if err != nil || n == 0 {
		return ""
	}
	return s
}
