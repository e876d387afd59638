package lane_test

import (
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// resolve takes the caller's variables as words, and gives it a home.
func resolve(t *testing.T, name string, configs lane.Configs, environ string) *lane.Lane {
	t.Helper()
	l, err := lane.Resolve(name, configs, strings.Fields("HOME=/home/me "+environ))
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestValidate(t *testing.T) {
	tests := map[string]lane.Configs{
		"key_env is required":    {"x": {Provider: "p", BaseURL: "https://h"}},
		"provider is required":   {"api": {BaseURL: "https://h"}},
		"loopback only":          {"x": {Provider: "p", KeyEnv: "K", BaseURL: "http://127.0.0.1.example.com"}},
		"user or password":       {"x": {Provider: "p", KeyEnv: "K", BaseURL: "http://127.0.0.1@example.com"}},
		"not an http or https":   {"x": {Provider: "p", KeyEnv: "K", BaseURL: "ftp://h"}},
		"key_header goes with":   {"x": {Provider: "p", KeyEnv: "K", KeyHeader: lane.HeaderAPIKey}},
		"needs bank_command":     {"x": {Provider: "p", KeyEnv: "K", Bank: lane.BankCommand}},
		"not the key":            {"x": {Provider: "p", KeyEnv: "sk-secret-1"}},
		"no other lane":          {"x": {Provider: "p", KeyEnv: "CLAUDE_CODE_OAUTH_TOKEN"}},
		"cannot hold":            {"x": {Provider: "p", PassEnv: []string{"CLAUDE_CODE_OAUTH_TOKEN"}}},
		"native lane elsewhere":  {"native": {Env: map[string]string{"CLAUDE_CODE_USE_VERTEX": "1"}}},
		"add another lane for a": {"native": {BaseURL: "https://h"}},
		"name is letters":        {"../x": {}},
	}
	for want, configs := range tests {
		err := configs.Validate()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", configs, err, want)
			continue
		}
		if strings.Contains(err.Error(), "secret") {
			t.Errorf("%q quotes the key", err)
		}
	}
}

func TestOnlyAnthropicsOwnEndpointIsUngated(t *testing.T) {
	configs := lane.Configs{
		"second": {Provider: "anthropic", KeyEnv: "K"},
		"proxy":  {Provider: "anthropic", KeyEnv: "K", BaseURL: "https://h"},
		"cloud":  {Provider: "anthropic", PassEnv: []string{"CLAUDE_CODE_USE_VERTEX"}},
	}
	tests := map[string]bool{
		"native":  false,
		"api":     false,
		"second":  false,
		"proxy":   true,
		"cloud":   true,
		"claudex": true,
	}
	for name, want := range tests {
		if got := resolve(t, name, configs, "").Gated(); got != want {
			t.Errorf("%s: gated is %v, want %v", name, got, want)
		}
	}
}

func TestVariableOutranksTableOutranksDefault(t *testing.T) {
	table := lane.Configs{lane.OpenRouter: {Model: "from-table"}}
	tests := []struct {
		configs       lane.Configs
		environ, want string
	}{
		{nil, "", "anthropic/claude-opus-5.5"},
		{table, "", "from-table"},
		{table, envvar.OpenRouterModel.Name() + "=from-variable", "from-variable"},
	}
	for _, tt := range tests {
		if got := resolve(t, lane.OpenRouter, tt.configs, tt.environ).Model; got != tt.want {
			t.Errorf("got the model %q, want %q", got, tt.want)
		}
	}
}

func TestEnviron(t *testing.T) {
	const caller = "A_KEY=a B_KEY=b CLAUDE_CODE_OAUTH_TOKEN=login CLAUDE_CONFIG_DIR=/own"
	configs := lane.Configs{
		"a": {Provider: "p", BaseURL: "https://a", KeyEnv: "A_KEY"},
		"b": {Provider: "p", BaseURL: "https://b", KeyEnv: "B_KEY", KeyHeader: "X-Api-Key"},
	}
	tests := []struct{ lane, variable, want string }{
		{"a", "ANTHROPIC_AUTH_TOKEN", "a"},
		{"a", "B_KEY", ""},
		{"a", "CLAUDE_CODE_OAUTH_TOKEN", ""},
		{"a", "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST", "1"},
		{"a", "HIMMEL_CLAUDE_LANE", "a"},
		{"b", "ANTHROPIC_API_KEY", "b"},
		{"b", "ANTHROPIC_AUTH_TOKEN", ""},
		{"openrouter", "CLAUDE_CONFIG_DIR", "/home/me/.claude-openrouter"},
		{"native", "CLAUDE_CONFIG_DIR", "/own"},
		{"native", "CLAUDE_CODE_OAUTH_TOKEN", ""},
		{"native", "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST", ""},
	}
	for _, tt := range tests {
		environ, _ := resolve(t, tt.lane, configs, caller).Environ()
		if got := envvar.Parse(environ)[tt.variable]; got != tt.want {
			t.Errorf("lane %s: %s is %q, want %q", tt.lane, tt.variable, got, tt.want)
		}
	}
}

func TestNestedNativeRunGetsTheUsersProfileBack(t *testing.T) {
	outer, _ := resolve(t, lane.OpenRouter, nil, "CLAUDE_CONFIG_DIR=/own").Environ()
	inner := resolve(t, lane.Native, nil, strings.Join(outer, " "))
	if got := inner.Profile(); got != "/own" {
		t.Errorf("got the profile %q, want /own", got)
	}
}
