package ecosystem

import (
	"strings"
	"testing"
)

// The scenarios have the wording of Debian's own shell and tools. These are other systems', and the doubtful cases.
func TestObstacle(t *testing.T) {
	for _, c := range []struct {
		code, output string
		exitCode     int
		want         bool
	}{
		{"go test", "/bin/sh: line 1: go: command not found", 127, true},
		{"go test", "/bin/sh: go: not found", 127, true},
		{"zsh -c lint", "zsh:1: command not found: lint", 127, true},
		{"./t.js", "/usr/bin/env: ‘node’: No such file or directory", 127, true},
		{"./t.sh", "./t.sh: line 2: .venv/bin/activate: No such file or directory", 1, true},
		{"python3 -m pytest", "/usr/bin/python3: No module named pytest", 1, true},
		{"make", "/bin/sh: 1: protoc: not found\nmake: *** [Makefile:2: all] Error 127", 2, true},
		{`npm test {"express": "5"}`, "Error: Cannot find module 'express'\n  at load", 1, true},
		{"if", "/bin/sh: -c: line 2: syntax error: unexpected end of file", 2, true},

		{"python3 -m calc", "/usr/bin/python3: No module named calc", 1, false},
		{"pytest", "E   ModuleNotFoundError: No module named 'calc'", 2, false},
		{`npm test {"express": "5"}`, "Error: Cannot find module './calc'", 1, false},
		{"npm test", "sh: 1: ./new.sh: not found\nnpm error code 127", 127, false},
		{"$PWD/new.sh", "/bin/sh: 1: /top/new.sh: not found", 127, false},
		{"./t.sh", "./t.sh: line 3: out/result: No such file or directory", 1, false},
		{"make", "/bin/sh: 1: Syntax error: end of file unexpected\nmake: *** [Makefile:2: all] Error 2", 2, false},
		{"pytest || python3 -m pytest", "/bin/sh: 1: pytest: not found\n1 passed", 0, false},
		{"go test", "--- FAIL: TestRun\n  got sh: 1: absent: not found\nFAIL", 1, false},
		{"go test", "dial tcp 127.0.0.1:80: connect: connection refused", 1, false},
	} {
		check := Check{Code: c.code, Dir: "/top", Tops: []string{"/top"}, ExitCode: c.exitCode, Output: strings.Split(c.output, "\n")}
		if line := check.Obstacle(); (line != "") != c.want {
			t.Errorf("%s, which printed %q: got %q", c.code, c.output, line)
		}
	}
}
