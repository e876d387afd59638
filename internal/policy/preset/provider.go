package preset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

const anthropic = "anthropic"

// smallestWindow is the least context_limit, in tokens. It holds little more than the tools' descriptions.
const smallestWindow = 1000

// provider holds the defaults of a known provider, which a preset may leave out.
type provider struct {
	baseURL string
	wire    lane.WireAPI
	// instead says what to use if there is no baseURL that we could speak to.
	instead string
}

const (
	codex  = "codex"
	gemini = "gemini"
	// chatGPT is the endpoint in LingTai's presets for codex. It takes only a ChatGPT login.
	chatGPT = "https://chatgpt.com/"
	// geminiHost serves Google's own protocol, and Chat Completions below geminiChat.
	geminiHost = "https://generativelanguage.googleapis.com"
	geminiChat = geminiHost + "/v1beta/openai"
)

// providerNamed knows each name that LingTai has. Any other is a server that speaks Chat Completions.
func providerNamed(name string) provider {
	switch name {
	case anthropic:
		return provider{baseURL: lane.AnthropicURL, wire: lane.WireMessages}
	case "minimax":
		return provider{baseURL: "https://api.minimax.io/anthropic", wire: lane.WireMessages}
	case "openai":
		return provider{baseURL: "https://api.openai.com/v1", wire: lane.WireResponses}
	case "mimo":
		return provider{baseURL: "https://api.xiaomimimo.com/v1", wire: lane.WireResponses}
	case "openrouter":
		return provider{baseURL: "https://openrouter.ai/api/v1", wire: lane.WireChat}
	case "deepseek":
		return provider{baseURL: "https://api.deepseek.com/v1", wire: lane.WireChat}
	case gemini:
		return provider{baseURL: geminiChat, wire: lane.WireChat}
	case "grok":
		return provider{baseURL: "https://api.x.ai/v1", wire: lane.WireChat}
	case "nvidia":
		return provider{baseURL: "https://integrate.api.nvidia.com/v1", wire: lane.WireChat}

	case codex:
		return provider{wire: lane.WireResponses, instead: "its own endpoint takes only a ChatGPT login, " +
			"so give the base_url of a proxy that has one, or use the provider openai with an API key"}
	case "claude-code", "claude_code", "claude-agent-sdk", "claude_agent_sdk":
		return provider{wire: lane.WireChat, instead: "it stands for Claude Code, so use --backend claude-p " +
			"with --model and no preset, or the provider anthropic with an API key"}
	case "kimi-code", "kimi_code":
		return provider{wire: lane.WireChat, instead: "it stands for Kimi's own program, so use the provider kimi " +
			"with an API key and the base_url https://api.kimi.com/coding/v1"}
	case "kimi":
		return provider{wire: lane.WireChat, instead: "give your plan's, such as https://api.kimi.com/coding/v1"}
	case "glm", "zhipu":
		return provider{wire: lane.WireChat, instead: "give your plan's, such as https://api.z.ai/api/coding/paas/v4"}
	}
	return provider{wire: lane.WireChat, instead: "give the address of its API, such as https://HOST/v1"}
}

// ownBaseURL returns the preset's base_url, or "" if that only names a provider's endpoint in a form that we cannot use.
func (m llm) ownBaseURL(provider string) string {
	given := strings.TrimSpace(m.BaseURL)
	switch {
	case provider == codex && strings.HasPrefix(given, chatGPT) && m.KeyEnv == "":
		return ""
	case provider == gemini && strings.HasPrefix(given, geminiHost) && !strings.Contains(given, "/openai"):
		return ""
	}
	return given
}

// lane converts the preset's model to a lane's config. The lane's own checks run when the lane is used.
func (m llm) lane() (lane.Config, error) {
	name := lane.MainSpelling(strings.ToLower(strings.TrimSpace(m.Provider)))
	known := providerNamed(name)
	c := lane.Config{
		Provider:     name,
		Model:        strings.TrimSpace(m.Model),
		BaseURL:      cmp.Or(m.ownBaseURL(name), known.baseURL),
		KeyEnv:       strings.TrimSpace(m.KeyEnv),
		ContextLimit: m.ContextLimit,
		USDPerMTok:   m.USDPerMTok,
		DailyUSD:     m.DailyUSD,
	}

	var err error
	c.WireAPI, err = m.wire(name, known.wire)
	switch {
	case c.Provider == "" || c.Model == "":
		return c, errors.New("manifest.llm needs a provider and a model")
	case err != nil:
		return c, err
	case c.BaseURL == "":
		err := fmt.Errorf("provider %q has no usable manifest.llm.base_url", text.Line(m.Provider, 40))
		return c, fault.Try(err, "%s", known.instead)
	case c.KeyEnv != "" && !envvar.ValidName(c.KeyEnv):
		return c, errors.New("manifest.llm.api_key_env must be the name of a variable, not the key")
	case m.ContextLimit > 0 && m.ContextLimit < smallestWindow:
		return c, fmt.Errorf("manifest.llm.context_limit is in tokens, and must be at least %d", smallestWindow)
	case m.Key != nil && m.Key != "" && c.KeyEnv == "":
		err := errors.New("manifest.llm.api_key is not read")
		return c, fault.Try(err, "put the key in a variable, and name that in api_key_env")
	}

	c.Keyless = c.KeyEnv == ""
	if c.Keyless && c.USDPerMTok == nil && c.DailyUSD == nil { // nobody sends a bill
		c.Bank = lane.BankNone
	}

	// Where the data goes decides whether it is gated, not what the file calls the provider.
	switch {
	case isAnthropics(c.BaseURL):
		c.Provider = anthropic
		c.BaseURL = ""
	case c.WireAPI == lane.WireMessages:
		c.KeyHeader = lane.HeaderAPIKey
	}
	return c, nil
}

func (m llm) wire(provider string, usual lane.WireAPI) (lane.WireAPI, error) {
	switch {
	case m.Compat == gemini && provider != gemini:
		return "", fault.Try(errors.New("api_compat gemini is not spoken"), "use the provider gemini, or api_compat openai")
	case !slices.Contains([]string{"", "openai", anthropic, gemini}, m.Compat):
		return "", errors.New("manifest.llm.api_compat must be openai or anthropic")
	case m.Compat == anthropic:
		return lane.WireMessages, nil
	case m.Wire != "" && m.Wire != "auto":
		return lane.WireAPI(m.Wire), nil
	case m.Compat == "openai" && usual == lane.WireMessages, provider == "openai" && m.BaseURL != "":
		return lane.WireChat, nil // every server that imitates OpenAI speaks Chat, and only some Responses
	}
	return usual, nil
}

func isAnthropics(baseURL string) bool {
	bare := strings.TrimSuffix(strings.TrimRight(baseURL, "/"), "/v1")
	return strings.EqualFold(bare, lane.AnthropicURL)
}
