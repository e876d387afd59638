package preset

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/lane"
)

func load(t *testing.T, llm string) (*Preset, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "p.jsonc")
	content := "\ufeff// saved on Windows\r\n" + `{"description":{"summary":"s"},"manifest":{"llm":{"model":"m",` + llm + `,}}}`
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}

	p, err := Load(path, nil, envvar.Env{"KEY": "k", "CLAUDE_CODE_OAUTH_TOKEN": "t"})
	if err != nil {
		return nil, err
	}
	return p, p.Lane.Usable()
}

func TestAPresetBecomesALane(t *testing.T) {
	for _, c := range []struct {
		llm, provider string
		wire          lane.WireAPI
		gated         bool
	}{
		{`"provider":"anthropic"`, "anthropic", lane.WireMessages, false},
		{`"provider":"custom","api_compat":"anthropic","base_url":"https://api.anthropic.com/"`, "anthropic", lane.WireMessages, false},
		{`"provider":"anthropic","base_url":"https://api.anthropic.com.example"`, "anthropic", lane.WireMessages, true},
		{`"provider":"anthropic","base_url":"https://example.com/api.anthropic.com"`, "anthropic", lane.WireMessages, true},
		{`"provider":"anthropic","base_url":"http://api.anthropic.com"`, "anthropic", lane.WireMessages, true},
		{`"provider":"OpenAI","api_key":null,"base_url":null`, "openai", lane.WireResponses, true},
		{`"provider":"openai","base_url":"https://example.com/v1","wire_api":"auto"`, "openai", lane.WireChat, true},
		{`"provider":"mimo"`, "mimo", lane.WireResponses, true},
		{`"provider":"mimo","wire_api":"chat_completions"`, "mimo", lane.WireChat, true},
		{`"provider":"ollama","base_url":"http://gpu.example:11434"`, "ollama", lane.WireChat, true},
	} {
		p, err := load(t, c.llm)
		if err != nil {
			t.Errorf("%s: %v", c.llm, err)
		} else if l := p.Lane; l.Provider != c.provider || l.WireAPI != c.wire || l.Gated() != c.gated {
			t.Errorf("%s: got %s by %s, gated %v", c.llm, l.Provider, l.WireAPI, l.Gated())
		}
	}
}

func TestAFaultyPresetNamesItsFault(t *testing.T) {
	for llm, want := range map[string]string{
		`"provider":"custom"`:                                                   "no usable manifest.llm.base_url",
		`"provider":"*","base_url":"https://example.com"`:                       "provider is required",
		`"provider":"openai","api_key":"the-key"`:                               "api_key is not read",
		`"provider":"openai","api_key_env":"sk-the-key"`:                        "not the key",
		`"provider":"openai","api_key_env":"CLAUDE_CODE_OAUTH_TOKEN"`:           "subscription's token",
		`"provider":"openai","api_key_env":"KEY","base_url":"http://a.example"`: "plain http",
		`"provider":"openai","base_url":"https://me:the-key@a.example"`:         "user or password",
		`"provider":"openai","wire_api":"grpc"`:                                 "wire_api",
		`"provider":"openai","api_compat":"gemini"`:                             "gemini",
		`"provider":"openai","usd_per_mtok":{"input":1}`:                        "both input and output",
		`"provider":"openai","context_limit":"32k"`:                             "context_limit",
		`"provider":"openai","provider":"mimo"`:                                 "given twice",
	} {
		_, err := load(t, llm)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "the-key") {
			t.Errorf("%s: got %v, want %q", llm, err, want)
		}
	}
}

func TestEachOfLingTaisProvidersWorksOrNamesAnother(t *testing.T) {
	const proxy = `,"base_url":"http://127.0.0.1:1/v1"`
	const chatGPT = `,"api_key_env":"","base_url":"https://chatgpt.com/backend-api/codex"`
	for llm, want := range map[string]string{
		`"anthropic"`:                  "anthropic messages ",
		`"openai"`:                     "openai responses https://api.openai.com/v1",
		`"openrouter"`:                 "openrouter chat_completions https://openrouter.ai/api/v1",
		`"deepseek"`:                   "deepseek chat_completions https://api.deepseek.com/v1",
		`"mimo","api_compat":"openai"`: "mimo responses https://api.xiaomimimo.com/v1",
		`"minimax"`:                    "minimax messages https://api.minimax.io/anthropic",
		`"grok"`:                       "grok chat_completions https://api.x.ai/v1",
		`"nvidia"`:                     "nvidia chat_completions https://integrate.api.nvidia.com/v1",
		`"gemini"`:                     "gemini chat_completions https://generativelanguage.googleapis.com/v1beta/openai",
		`"gemini","api_compat":"gemini","base_url":"https://generativelanguage.googleapis.com"`: "/v1beta/openai",

		`"codex"` + proxy:      "codex responses http",
		`"codex-pool"` + proxy: "codex responses http",
		`"codex_pool"` + proxy: "codex responses http",
		`"zhipu"` + proxy:      "zhipu chat_completions http",
		`"glm"` + proxy:        "glm chat_completions http",
		`"kimi"` + proxy:       "kimi chat_completions http",
		`"qwen"` + proxy:       "qwen chat_completions http",

		`"codex"` + chatGPT:      "or use the provider openai",
		`"codex-pool"` + chatGPT: "or use the provider openai",
		`"claude-code"`:          "use --backend claude-p",
		`"claude_code"`:          "use --backend claude-p",
		`"claude-agent-sdk"`:     "use --backend claude-p",
		`"kimi-code"`:            "use the provider kimi",
		`"kimi_code"`:            "use the provider kimi",
		`"zhipu"`:                "such as https://api.z.ai",
		`"qwen"`:                 "give the address",
	} {
		p, err := load(t, `"provider":`+llm)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(p.Lane.Provider, " ", p.Lane.WireAPI, " ", p.Lane.BaseURL)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", llm, got, want)
		}
	}
}

func TestAnUnknownKeyIsWarnedOf(t *testing.T) {
	p, err := load(t, `"provider":"openai","usd_per_mtoken":1`)
	if err != nil || len(p.Warnings) != 1 || !strings.HasPrefix(p.Warnings[0], "manifest.llm.usd_per_mtoken") {
		t.Errorf("got %+v, %v", p, err)
	}
}
