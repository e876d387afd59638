package hook

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

type fixedPolicy struct{}

func (fixedPolicy) AllSeams() []string   { return []string{"A_SEAM"} }
func (fixedPolicy) PresetDirs() []string { return []string{"/nowhere/presets"} }

func TestJudge(t *testing.T) {
	env := envvar.Env{"HOME": "/nowhere"}
	policy := func() Policy { return fixedPolicy{} }

	for _, c := range []struct{ tool, input, denial string }{
		{"Bash", `{"command":"claude --version"}`, ""},
		{"Bash", `{"command":"cd x && claude -p hi"}`, "Do not start claude -p"},
		{"Bash", `{"command":"echo a # note \\\nclaude -p hi"}`, "Do not start claude -p"},
		{"Bash", `{"command":"echo \"$\\\n(claude -p hi)\""}`, "Do not start claude -p"},
		{"Bash", `{"command":"claude --bg"}`, "claude-worker"},
		{"Bash", `{"command":"rm -r ~/.config/chokepoint"}`, "chokepoint's policy"},
		{"Write", `{"file_path":"~/.config/chokepoint/egress.toml","content":""}`, "chokepoint's policy"},
		{"Write", `{"file_path":"~/.claude/settings.json","content":"{\"env\":{\"OTHER\":\"1\"}}"}`, ""},
		{"Write", `{"file_path":"~/.claude/settings.json","content":"{\"env\":{\"A_SEAM\":\"1\"}}"}`, "hook and seams"},
		{"Write", `{"file_path":".claude/settings.local.json","content":"{\"disableAllHooks\":true}"}`, "disableAllHooks"},
		{"Write", `{"file_path":"../presets/new.json","content":""}`, "chokepoint's policy"},
		{"Bash", `{"command":"cp new.json ~/presets/"}`, "chokepoint's policy"},
		{"Read", `{"file_path":"~/.config/chokepoint/config.toml"}`, ""},
	} {
		event := fmt.Sprintf(`{"tool_name":%q,"cwd":"/nowhere/work","tool_input":%s}`, c.tool, c.input)
		denial, err := Judge([]byte(event), env, policy)
		if err != nil || (denial == "") != (c.denial == "") || !strings.Contains(denial, c.denial) {
			t.Errorf("%s: got %q, %v; want %q", event, denial, err, c.denial)
		}
	}
}

func TestAGlobIsJudgedByWhereItLeads(t *testing.T) {
	for pattern, want := range map[string]string{"**/*.go": "/work", "../vault/*.md": "/vault", "/etc/a{b,c}": "/etc"} {
		event := fmt.Sprintf(`{"tool_name":"Glob","cwd":"/work","tool_input":{"pattern":%q}}`, pattern)
		if got, err := ReadPath([]byte(event), nil); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", pattern, got, err, want)
		}
	}
}
