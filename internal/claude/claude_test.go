package claude_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

func environ(words string) envvar.Env { return envvar.Parse(strings.Fields(words)) }

func TestSameMode(t *testing.T) {
	tests := []struct {
		a, b string
		want bool
	}{
		{"plan", "plan", true},
		{"manual", "default", true},
		{"default", "manual", true},
		{"default", "plan", false},
		{"plan", "manual", false},
	}
	for _, tt := range tests {
		if got := claude.SameMode(tt.a, tt.b); got != tt.want {
			t.Errorf("%s and %s: got %v, want %v", tt.a, tt.b, got, tt.want)
		}
	}
}

func TestIsBypass(t *testing.T) {
	tests := map[string]bool{
		"bypassPermissions":              true,
		"BY_PASS":                        true,
		"--dangerously-skip-permissions": true,
		"acceptEdits":                    false,
		"":                               false,
	}
	for word, want := range tests {
		if got := claude.IsBypass(word); got != want {
			t.Errorf("%q: got %v, want %v", word, got, want)
		}
	}
}

func TestFamily(t *testing.T) {
	tests := map[string]string{
		"claude-opus-5-5": claude.Opus,
		"Sonnet[1m]":      claude.Sonnet,
		"GPT-6":           "gpt-6",
		"":                claude.DefaultModel,
	}
	for model, want := range tests {
		if got := claude.Family(model); got != want {
			t.Errorf("%q: got %q, want %q", model, got, want)
		}
	}
}

func TestWhoMaySetAVariable(t *testing.T) {
	tests := map[string]struct{ laneDecides, routes bool }{
		"ANTHROPIC_BASE_URL":              {true, true},
		"anthropic_api_key":               {true, true},
		"CLAUDE_CODE_USE_A_NEW_CLOUD":     {true, true},
		"CLAUDE_CODE_OAUTH_TOKEN":         {true, true},
		"ANTHROPIC_MODEL":                 {true, false},
		"CLAUDE_CODE_USE_POWERSHELL_TOOL": {true, false},
		"HTTPS_PROXY":                     {false, false},
	}
	for name, want := range tests {
		if got := claude.LaneDecides(name); got != want.laneDecides {
			t.Errorf("LaneDecides(%s) is %v, want %v", name, got, want.laneDecides)
		}
		if got := claude.Routes(name); got != want.routes {
			t.Errorf("Routes(%s) is %v, want %v", name, got, want.routes)
		}
	}
}

func TestClean(t *testing.T) {
	tests := []struct{ env, clean, stripped string }{
		{"A=1 ANTHROPIC_API_KEY=k ANTHROPIC_BASE_URL=", "A=1", "ANTHROPIC_API_KEY"},
		{"CLAUDE_CODE_SAFE_MODE=1 GITHUB_ENV=f", "CLAUDE_CODE_SAFE_MODE=1", ""},
		{"CLAUDE_CODE_SAFE_MODE=1 CLAUDECODE=1", "", ""},
	}
	for _, tt := range tests {
		env := environ(tt.env)
		clean, stripped := claude.Clean(env)

		if !maps.Equal(clean, environ(tt.clean)) || !slices.Equal(stripped, strings.Fields(tt.stripped)) {
			t.Errorf("%s: got %v and %q, want %q and %q", tt.env, clean, stripped, tt.clean, tt.stripped)
		}
		if !maps.Equal(env, environ(tt.env)) {
			t.Errorf("%s: the caller's own became %v", tt.env, env)
		}
	}
}

func TestNeedsCloudSignIn(t *testing.T) {
	tests := map[string]bool{
		"CLAUDE_CODE_USE_BEDROCK=1":                         true,
		"CLAUDE_CODE_USE_BEDROCK=1 AWS_SECRET_ACCESS_KEY=k": false,
		"CLAUDE_CODE_USE_BEDROCK=0":                         false,
		"CLAUDE_CODE_USE_POWERSHELL_TOOL=1":                 false,
	}
	for env, want := range tests {
		if got := claude.NeedsCloudSignIn(environ(env)); got != want {
			t.Errorf("%s: got %v, want %v", env, got, want)
		}
	}
}

func TestValidateServers(t *testing.T) {
	tests := map[string]string{
		`{"command":"x"}`:                   "",
		`{"type":"http","url":"${URL}"}`:    "",
		`{"type":"a-new-transport"}`:        "",
		`{}`:                                `server "s" needs a command, or type "http" and a url`,
		`{"type":"sse","url":"host/no-at"}`: `server "s" needs a url, such as https://host/mcp`,
	}
	for server, want := range tests {
		got := ""
		if err := (claude.MCPServers{"s": []byte(server)}).Validate(); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", server, got, want)
		}
	}
}

func TestFindTriesNoOtherThanTheNamedProgram(t *testing.T) {
	env := envvar.Env{envvar.ClaudeBin.Name(): filepath.Join(t.TempDir(), "missing")}
	path, err := claude.Find(env)
	if err == nil {
		t.Fatalf("found %s", path)
	}
	if _, fix := fault.Parts(err); fix != "correct it or unset it" {
		t.Errorf("%q has the fix %q", err, fix)
	}
}

func TestReadGlobalCachesOnlyALargeFileWithoutVariables(t *testing.T) {
	padding := `"history":"` + strings.Repeat("x", 200_000) + `",`
	tests := map[string]struct {
		keys   string
		cached bool
	}{
		"small":          {"", false},
		"large":          {padding, true},
		"with variables": {padding + `"env":{"KEY":"secret"},`, false},
	}
	for name, tt := range tests {
		path := filepath.Join(t.TempDir(), ".claude.json")
		content := "{" + tt.keys + `"oauthAccount":{"accountUuid":"me"}}`
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}

		cacheDir := t.TempDir()
		first := claude.ReadGlobal(path, cacheDir)
		second := claude.ReadGlobal(path, cacheDir)
		if first.Account == "" || second.Account != first.Account {
			t.Errorf("%s: got the account %q, then %q", name, first.Account, second.Account)
		}

		entries, _ := os.ReadDir(cacheDir)
		if got := len(entries) > 0; got != tt.cached {
			t.Errorf("%s: cached is %v, want %v", name, got, tt.cached)
		}
	}
}
