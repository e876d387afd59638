package callsite_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/claude/callsite"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// launches start the CLI unattended.
var launches = []string{
	`claude -p x`,
	`claude x --print`,
	`claude -cp x`,
	`claude --bg`,
	`claude --dangerously-skip-permissions`,
	`claude "no terminal"`,
	`claude --permission-mode=bypassPermissions`,
	`claude --debug mcp -p x`,
	`echo x | claude`,
	`a && b=$(claude -p x)`,
	"`claude -p x`",
	`cat <(claude -p x)`,
	`c"lau"de -p`,
	`\claude -p`,
	`~/.local/bin/claude -p`,
	`f() { claude -p; }`,
	`C=claude; $C -p`,
	`cmd=(claude -p); "${cmd[@]}"`,
	`"${X:-claude}" -p`,
	`$(which claude) -p`,
	`"$CLAUDE_BIN" -p`,
	`"$P" --dangerously-skip-permissions`,
	`env -u A B=1 claude -p`,
	`env -S 'claude -p'`,
	`timeout -s KILL 5 claude -p`,
	`nohup nice -n 5 claude -p &`,
	`xargs -rn 1 -I{} claude -p {}`,
	`sudo -iu bob -- claude -p`,
	`npx -y @anthropic-ai/claude-code@2 -p`,
	`pnpm dlx @anthropic-ai/claude-code -p`,
	`node x/claude-code/cli.js -p`,
	`bash -lc 'cd x; claude -p'`,
	`bash -o pipefail -c "claude -p $X"`,
	`eval claude -p`,
	"sh <<E\nclaude -p\nE",
	"cat <<E | bash\nclaude -p\nE",
	`echo claude -p | sh`,
	"cat <<E\n$(claude -p)\nE",
	`flock -w 5 f claude -p`,
	`flock f -c 'claude -p'`,
	`find . -exec claude -p {} \;`,
	`parallel -j2 claude -p ::: a`,
	`tmux new -d -s a 'claude -p'`,
	`screen -dm claude -p`,
	`claude-lane exec --lane x -- -p`,
	`chokepoint claude-lane exec -- --bg`,
	`claude-openrouter -p`,
	`bash scripts/claude-codex -p`,
	`seam-guard exec a -- claude -p`,

	// By way of variables, functions and aliases.
	`CMD=claude; [ -n "$X" ] && CMD="$X"; $CMD --print`,
	`C=claude; if x; then C=$1; fi; "$C" -p`,
	`A=-p; x || A=; claude $A --model m`,
	`case $1 in a) C="claude -p" ;; b) C="codex exec" ;; esac; $C`,
	`for c in codex claude; do $c -p; done`,
	`: "${C:=claude}"; $C -p`,
	`f() { $C -p; }; C=claude; f`,
	`f() { claude "$@"; }; f -p`,
	`retry() { "$@" || "$@"; }; retry claude -p`,
	`f() { local t=$1; $t -p; }; f claude`,
	`alias c='claude --model m'; c -p`,
	`C=$(command -v claude || true); $C -p`,
	`"$AGENT" -p --permission-mode plan`,
	`pwsh -Command 'claude -p x'`,
}

// innocent only look as if they started the CLI unattended.
var innocent = []string{
	`claude --version`,
	`claude -p --help`,
	`claude mcp add x -- cmd -p 1`,
	`claude agents --json | jq .`,
	`echo "claude -p x"`,
	`# claude -p`,
	"cat <<'E'\n$(claude -p)\nE",
	"cat >f <<E\nclaude -p\nE",
	`grep -r 'claude -p' .`,
	`git commit -m "claude -p"`,
	`command -pv claude >/dev/null`,
	`echo x | claude-headless --permission-mode plan`,
	`chokepoint claude-worker --headless`,
	`mkdir -p claude`,
	`which claude`,
	`cd claude -P`,
	`claude --append-system-prompt -p`,
	`sudo -u claude mkdir -p x`,
	`timeout 5 claude-headless --print`,
	`bash script.sh claude -p`,
	`C=claude; C=mkdir; $C -p x`,
	`f() { f; f; }; f`,
	`log() { echo "$@"; }; log claude -p`,
	`"$MKDIR" -p x`,
	`alias ls='ls -p'; ls claude`,
}

func unattended(source string) bool {
	script, _ := callsite.Analyze(source, nil)
	for _, call := range script.Calls {
		if call.Mode(false) != "" {
			return true
		}
	}
	return false
}

func TestAnalyze(t *testing.T) {
	for want, sources := range map[bool][]string{true: launches, false: innocent} {
		for _, source := range sources {
			if unattended(source) != want || unattended("sh -c "+text.Quote(source)) != want {
				t.Errorf("%s: want %v", source, want)
			}
		}
	}
}

// Nothing crashes the analysis, and quoted text is never a call.
func FuzzAnalyze(f *testing.F) {
	for _, source := range append(launches, innocent...) {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		unattended(source) // it must not crash
		if strings.Contains(source, "\x00") {
			return // no shell can quote it
		}
		if unattended("echo " + text.Quote(source)) {
			t.Fatalf("echo of %q is a call", source)
		}
	})
}

func TestNestingLimit(t *testing.T) {
	for _, level := range []struct{ open, close string }{
		{"( ", " )"},
		{"echo $(", ")"},
		{`echo "$(`, `)"`},
		{"{ ", "; }"},
		{"if true; then ", "; fi"},
		{"time ", ""},
		{"true && ", ""},
		{"true | ", ""},
	} {
		nest := func(depth int) string {
			return strings.Repeat(level.open, depth) + "claude -p" + strings.Repeat(level.close, depth)
		}
		if !unattended(nest(200)) {
			t.Errorf("%q: the call is missed at 200 levels", level)
		}
		if _, err := callsite.Analyze(nest(50_000), nil); !errors.Is(err, callsite.ErrTooDeep) {
			t.Errorf("%q at 50,000 levels: got %v", level, err)
		}
	}
}

func TestPowerShell(t *testing.T) {
	for source, want := range map[string]bool{
		`claude -p "x"`:                                   true,
		`& 'C:\Tools\claude.exe' --print x`:               true,
		`$out = claude -p x`:                              true,
		`$c = "claude"; & $c -p x`:                        true,
		`Get-Content p.md | claude`:                       true,
		`1..3 | ForEach-Object { claude -p $_ }`:          true,
		`Start-Process claude -ArgumentList '-p','x'`:     true,
		`Invoke-Expression "claude -p x"`:                 true,
		"claude `\n  -p x":                                true,
		`Write-Host "claude -p x" # claude -p`:            false,
		`claude --version`:                                false,
		`"x" | claude-headless --permission-mode plan`:    false,
		`Get-ChildItem claude | Where-Object { $_.Name }`: false,
	} {
		script, err := callsite.AnalyzePowerShell(source, nil)
		got := slices.ContainsFunc(script.Calls, func(c callsite.Call) bool { return c.Mode(false) != "" })
		if err != nil || got != want {
			t.Errorf("%s: got %v, %v", source, got, err)
		}
	}
}

func TestPrograms(t *testing.T) {
	for source, want := range map[string][]string{
		`python3 -c "print(1)"`:                   {"python3"},
		`cd x && git push origin | tee "$(date)"`: {"git push", "tee", "date"},
		`cat /etc/passwd`:                         {"cat"},
		`"$X" y`:                                  nil,
	} {
		if got := callsite.Programs(source); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", source, got)
		}
	}
}

func TestWrites(t *testing.T) {
	for _, c := range []struct {
		source           string
		writes, replaces []string
	}{
		{"cat a", nil, nil},
		{"echo >a 2>>b", []string{"a", "b"}, nil},
		{"cd dir; rm -f a /b ~/c", []string{"dir/a", "/b", "~/c"}, nil},
		{"touch x.{a,b}", []string{"x.a", "x.b"}, nil},
		{"rm $UNSET/a", nil, nil},
		{"cp from/a to", []string{"to/a"}, []string{"to"}},
		{"mv from/a to", []string{"to/a", "from/a"}, []string{"to"}},
		{"sed --quiet p a", nil, nil},
		{"sudo sed -ni p a", []string{"p", "a"}, nil},
		{"dd if=a of=b", []string{"b"}, nil},
		{`python3 -c 'print("x")'`, nil, nil},
		{`python3 -c 'f.write("x")'`, nil, []string{"f.write(", "x", ")"}},
	} {
		script, err := callsite.Analyze(c.source, nil)
		if err != nil {
			t.Fatalf("%s: %v", c.source, err)
		}
		if !slices.Equal(script.Writes, c.writes) {
			t.Errorf("%s writes %q, want %q", c.source, script.Writes, c.writes)
		}
		if !slices.Equal(script.Replaces, c.replaces) {
			t.Errorf("%s replaces %q, want %q", c.source, script.Replaces, c.replaces)
		}
	}
}
