package argv_test

import (
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/claude/argv"
)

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
