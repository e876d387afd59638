package batch

import (
	"testing"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/job"
)

// The wanted values are what release 92dc86c wrote to its journals.
func TestIdentityIsFrozen(t *testing.T) {
	t.Chdir("/")
	everything := job.Request{
		Shape: "print", Name: "n", Role: "r", Ticket: "t", Resume: "id",
		PromptFile: "p.md", Prompt: "<é>", PromptSources: []string{"s"},
		Lane: "api", Profile: "pr", Worktree: "w", Cwd: "c", Reviewed: "rv", AddDirs: []string{"d"},
		PermissionMode: "plan", Model: "m", FallbackModel: "f", Effort: "low",
		Tools: new(""), AllowedTools: []string{"Read"}, DisallowedTools: []string{"Bash"},
		Settings: "{}", SchemaFile: "no.json", SystemPromptFile: "no.md", AppendSystemPromptFile: "no2.md",
		Isolated: true, Autocompact: "auto", Skills: []string{"no"}, MCPConfig: "no3.json",
		MCPServers: map[string]claude.MCPServer{"a": {
			Type: "http", Command: "c", Args: []string{"x"}, Env: map[string]string{"A": "1"},
			URL: "u", Headers: map[string]string{"H": "2"},
		}},
		Env:       map[string]string{"B": "2"},
		Artifacts: []string{"a"}, ExpectReply: true, KeepArtifact: true, Verify: "true", FailOn: []string{},
	}
	plain := job.Request{Prompt: "one", PermissionMode: "plan", ExpectReply: true}
	limited := plain
	limited.MaxTurns = 5
	limited.MaxBudgetUSD = 2
	limited.Timeout = time.Minute

	id := newIdentifier()
	for _, c := range []struct {
		name string
		req  job.Request
		want string
	}{
		{"every option", everything, "eb4026c2132cb8545b2a114f2da869f8-1"},
		{"few options", plain, "e96314b276507bec2cb286909325cc3d-1"},
		{"a twin with other limits", limited, "e96314b276507bec2cb286909325cc3d-2"},
	} {
		if got := id.next(c.req); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
