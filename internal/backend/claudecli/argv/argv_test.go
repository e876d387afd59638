package argv_test

import (
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/argv"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/job"
)

func TestArgs(t *testing.T) {
	tests := []struct {
		options argv.Options
		want    string
	}{
		{argv.Options{Request: job.Request{Shape: claude.Print, MaxTurns: 3}}, "-p --output-format stream-json --verbose --max-turns 3"},
		{argv.Options{Request: job.Request{Shape: claude.Background, MaxTurns: 3, Name: "w"}}, "--bg --name w"},
		{argv.Options{Request: job.Request{Shape: claude.Headed}, HeadedPrompt: "-x"}, "-- -x"},
		{argv.Options{Request: job.Request{Tools: new("")}}, "--tools="},
		{argv.Options{Request: job.Request{AddDirs: []string{"a", "b"}}}, "--add-dir=a --add-dir=b"},
		{argv.Options{Request: job.Request{MaxBudgetUSD: 0.25}}, "--max-budget-usd 0.25"},
		{argv.Options{MCPFile: "f"}, "--mcp-config=f --strict-mcp-config"},
		{argv.Options{Request: job.Request{Effort: "--bg"}}, "--effort=--bg"},
		{argv.Options{Request: job.Request{Prompt: "p", Settings: "{}", MCPConfig: "{}"}}, ""},
	}
	for _, tt := range tests {
		if got := strings.Join(tt.options.Args(), " "); got != tt.want {
			t.Errorf("got %q, want %q", got, tt.want)
		}
	}
}

func TestRecognize(t *testing.T) {
	tests := []struct {
		comm, exe, args string
		want            argv.Role
	}{
		{"claude", "", "", argv.Session},
		{"x", "/h/versions/2.1.358", "x", argv.Session},
		{"x", "/h/versions/2.1", "x", argv.Stranger},
		{"x", "/h/versions/v2.1.358", "x", argv.Stranger},
		{"node", "", "node --no-warnings /m/claude-code/cli.js", argv.Session},
		{"node", "", "node /m/other/cli.js claude", argv.Stranger},
		{"node", "", "node --version", argv.Stranger},
		{"xterm", "", "xterm -e claude", argv.Stranger},
		{"bun", "", "bun /m/claude-code/cli.js daemon run", argv.Service},
		{"claude", "", "claude --bg-spare", argv.Service},
		{"claude", "", "claude -p daemon run", argv.Session},
	}
	for _, tt := range tests {
		if got := argv.Recognize(tt.comm, tt.exe, strings.Fields(tt.args)); got != tt.want {
			t.Errorf("%s, %q, %q: got the role %d, want %d", tt.comm, tt.exe, tt.args, got, tt.want)
		}
	}
}
