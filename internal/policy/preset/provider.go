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
}

func providerNamed(name string) provider {
	switch name {
	case anthropic:
		return provider{lane.AnthropicURL, lane.WireMessages}
	case "openai":
		return provider{"https://api.openai.com/v1", lane.WireResponses}
	case "openrouter":
		return provider{"https://openrouter.ai/api/v1", lane.WireChat}
	case "deepseek":
		return provider{"https://api.deepseek.com/v1", lane.WireChat}
	case "mimo":
		return provider{"https://api.xiaomimimo.com/v1", lane.WireResponses}
	case "codex": // its own endpoint takes only a ChatGPT login, so it needs the base_url of a proxy
		return provider{"", lane.WireResponses}
	case "minimax":
		return provider{"", lane.WireMessages}
	}
	return provider{"", lane.WireChat}
}

// lane converts the preset's model to a lane's config. The lane's own checks run when the lane is used.
func (m llm) lane() (lane.Config, error) {
	name := strings.ToLower(strings.TrimSpace(m.Provider))
	known := providerNamed(name)
	c := lane.Config{
		Provider:     name,
		Model:        strings.TrimSpace(m.Model),
		BaseURL:      cmp.Or(strings.TrimSpace(m.BaseURL), known.baseURL),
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
		return c, fmt.Errorf("manifest.llm.base_url is required for provider %q", text.Line(name, 40))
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
	case m.Compat == "gemini":
		err := errors.New("api_compat gemini is not spoken")
		return "", fault.Try(err, "use openai, with the base_url of Gemini's OpenAI-compatible endpoint")
	case !slices.Contains([]string{"", "openai", anthropic}, m.Compat):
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
