package lane_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/lane"
)

func Example() {
	configs := lane.Configs{"gateway": {Provider: "acme", BaseURL: "https://llm.example.com", KeyEnv: "ACME_KEY"}}
	l, err := lane.Resolve("gateway", configs, []string{"HOME=/home/me", "ACME_KEY=k", "ANTHROPIC_API_KEY=other"})
	if err != nil {
		panic(err)
	}
	_, stripped := l.Environ()
	fmt.Println(l.Usable(), l.Gated(), stripped)
	// Output: <nil> true [ANTHROPIC_API_KEY]
}

func TestValidate(t *testing.T) {
	for want, configs := range map[string]lane.Configs{
		"key_env is required":    {"x": {Provider: "p", BaseURL: "https://h"}},
		"provider is required":   {"api": {BaseURL: "https://h"}},
		"loopback only":          {"x": {Provider: "p", KeyEnv: "K", BaseURL: "http://127.0.0.1.example.com"}},
		"user or password":       {"x": {Provider: "p", KeyEnv: "K", BaseURL: "http://127.0.0.1@example.com"}},
		"not the key":            {"x": {Provider: "p", KeyEnv: "sk-secret-1"}},
		"no other lane":          {"x": {Provider: "p", KeyEnv: "CLAUDE_CODE_OAUTH_TOKEN"}},
		"cannot hold":            {"x": {Provider: "p", PassEnv: []string{"CLAUDE_CODE_OAUTH_TOKEN"}}},
		"native lane elsewhere":  {"native": {Env: map[string]string{"CLAUDE_CODE_USE_VERTEX": "1"}}},
		"add another lane for a": {"native": {BaseURL: "https://h"}},
		"name is letters":        {"../x": {}},
	} {
		if err := configs.Validate(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v: got %v, want %q", configs, err, want)
		}
	}
}

func TestOnlyAnthropicsOwnEndpointIsUngated(t *testing.T) {
	configs := lane.Configs{
		"second": {Provider: "anthropic", KeyEnv: "K"},
		"proxy":  {Provider: "anthropic", KeyEnv: "K", BaseURL: "https://h"},
		"cloud":  {Provider: "anthropic", PassEnv: []string{"CLAUDE_CODE_USE_VERTEX"}},
	}
	for name, want := range map[string]bool{"native": false, "api": false, "second": false, "proxy": true, "cloud": true, "claudex": true} {
		if l, err := lane.Resolve(name, configs, nil); err != nil || l.Gated() != want {
			t.Errorf("%s: gated is not %v (%v)", name, want, err)
		}
	}
}
