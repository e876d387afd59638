package guard

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/claude/hook"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

type noPolicy struct{}

func (noPolicy) AllSeams() []string   { return nil }
func (noPolicy) PresetDirs() []string { return nil }

// newGuard returns a Guard for the folder "work", inside a temporary home.
func newGuard(t *testing.T, mode, allow, deny string) *Guard {
	t.Helper()
	home := files.Real(t.TempDir())
	cwd := filepath.Join(home, "work")
	if err := errors.Join(os.Mkdir(cwd, 0o700), os.Symlink(home, cwd+"/up")); err != nil {
		t.Fatal(err)
	}

	allowed, allowErr := ParseRules(allow)
	denied, denyErr := ParseRules(deny)
	if err := errors.Join(allowErr, denyErr); err != nil {
		t.Fatal(err)
	}
	return &Guard{
		Policy:  Policy{Mode: mode, Tools: Tools, Allow: allowed, Deny: denied, Cwd: cwd, Folders: []string{cwd}},
		Hook:    hook.Rules{Env: envvar.Env{"HOME": home}, Cwd: cwd, Policy: func() hook.Policy { return noPolicy{} }},
		MayRead: func(string) error { return nil },
	}
}

func expectCommands(t *testing.T, g *Guard, allowed bool, commands ...string) {
	t.Helper()
	for _, command := range commands {
		if _, denial := g.Check(Access{Tool: Bash, Command: command}); (denial == nil) != allowed {
			t.Errorf("%q: got denial %+v", command, denial)
		}
	}
}

func TestARuleAllowsOnlyItsCommands(t *testing.T) {
	g := newGuard(t, acceptEdits, `Bash(go test:*), Bash(git commit *) Bash(make) Bash(a && b) Bash(npm * --dry-run)`, "")

	expectCommands(t, g, true,
		"go test", "go  test ./...", "go test $PKG *.go", "go test -run 'A|B;rm x'", "make", "a && b",
		"npm publish --dry-run", "go test 2>&1 | tail -n 20", "go test | grep -v ok | head -5 | wc -l",
		"cd sub && go test; echo exit $?", "(make) >log 2>/dev/null", "go test # rm x", "go test <input",
		"cd sub && make >log", "make | grep -A5 FAIL", "make | grep -B 2 -e a -e b", "go test \\\n  ./...",
		"git commit -m \"$(cat <<'END'\nfix $(it)\nEND\n)\"")

	expectCommands(t, g, false,
		"go tests", "go vet", "make all", "a", "npm publish", "go test; rm x", "go test && rm x", "go test\nrm x",
		"go test & rm x", "go test | sh", "go test $(rm x)", "go test \"$(rm x)\"", "go test `rm x`", "go test <(rm x)",
		"go test <<END\n$(rm x)\nEND", "go test ${X:-$(rm x)}", "go test ${X@P}", "go test $((X))", "go test ${a[X]}",
		"GOFLAGS=-exec=rm go test", "PATH=.; go test", "export A=1; go test", "go() { rm x; }; go test",
		"for f in *; do make; done", "$X test", "go test #\r\nrm x", "go test 'unclosed",
		"make >/tmp/x", "make >../x", "make >up/x", "make >up/../x", "make >~/x", "make >$X", "make &>/tmp/x",
		"make >&/tmp/x", "(make) >/tmp/x", ">/tmp/x", "make >.git/config", "make </etc/passwd", "make <>/tmp/x",
		"make >/dev/tcp/host/80", "make {a[X]}>log",
		"echo x 1<.git/config >/dev/stdout", "cat 1>>a </dev/stdout", "cd .git && make >config",
		"echo a # note \\\nrm x", "echo \"$\\\n(rm x)\"", "cat <<END\nEN\\\nD\nrm x\nEND", "cat <<END\n$\\\n(rm x)\nEND",
		"cd /; make", "cd up; make", "cd; make", "cd -; make", "cd a; cd up; make",
		"cat /etc/passwd", "head -1 /etc/passwd", "cat -n 1", "grep -r x", "grep x /etc/passwd", "grep -f/etc/passwd",
		"grep -e x /etc/passwd", "grep -A 1 x /etc/passwd", "grep -iA -e /etc/passwd x",
		"tail -f", "echo $SECRET", "echo /*")
}

func TestWithoutARuleNoCommandIsAllowed(t *testing.T) {
	expectCommands(t, newGuard(t, acceptEdits, "Write", ""), false, "true", "echo x >a", ">a", "# nothing", "")
}

func TestARedirectionNeedsLeaveToWrite(t *testing.T) {
	g := newGuard(t, "default", "Bash(make) Write(*.log)", "Read(.env)")
	expectCommands(t, g, true, "make >a.log", "make >/dev/null", "make <a.txt")
	expectCommands(t, g, false, "make >a.txt", "make <.env")
}

func TestADenyRuleSeesThroughWrappers(t *testing.T) {
	g := newGuard(t, "default", "Bash", "Bash(rm:*),Bash(git push *)")
	expectCommands(t, g, true, "ls", "echo rm", "rmdir x", "git pull", "git status $X", "for f in *; do cat $f; done")
	expectCommands(t, g, false,
		"rm", "rm x", "/bin/rm x", "\\rm x", "'r'm x", "ls; rm x", "echo $(rm x)", "A=1 rm x", "sudo -u me rm x",
		"ls | xargs rm", "find . -exec rm {} +", "bash -c 'rm x'", "eval rm x", "X=rm; $X x", "$UNKNOWN x",
		"git push", "git $UNKNOWN", "if true; then git push origin; fi", "rm x\n'unclosed",
		"echo a # note \\\nrm x", "echo \"$\\\n(rm x)\"")
}

func TestPathRules(t *testing.T) {
	for _, c := range []struct {
		rule, tool, path string
		denied           bool
	}{
		{"Read(.env)", Read, "a/b/.env", true},
		{"Read(.env)", Grep, ".env", true},
		{"Read(.env)", Edit, ".env", true},
		{"Read(.env)", Read, ".envrc", false},
		{"Read(./.env)", Read, ".env", true},
		{"Read(./.env)", Read, "a/.env", false},
		{"Read(*.key)", Read, "a/b.key", true},
		{"Read(secrets/)", Read, "a/secrets/b", true},
		{"Read(secrets/**)", Glob, "secrets", true},
		{"Read(/secrets/**)", Read, "secrets/a", true},
		{"Read(~/work/a)", Read, "a", true},
		{"Read(//**/a)", Read, "b/a", true},
		{"Read(./a)", Read, "up/work/a", true},
		{"Read(up/work/a)", Read, "a", true},
		{"Edit(src/**/*.go)", Write, "src/a/b.go", true},
		{"Edit(src/**/*.go)", Read, "src/a/b.go", false},
		{"Write(src/*)", Edit, "src/a", false},
		{"Write", Write, "a", true},
		{"*", Read, "a", true},
		{"", Write, "a/.GIT/config", true},
		{"", Write, ".github/a", false},
		{"", Write, ".claude/settings.json", true},
		{"", Write, "agents/settings.json", true},
		{"", Read, ".git/config", false},
		{"", Read, "../work2/a", true},
	} {
		g := newGuard(t, acceptEdits, "", c.rule)
		if err := errors.Join(os.Mkdir(g.Cwd+"/agents", 0o700), os.Symlink("agents", g.Cwd+"/.claude")); err != nil {
			t.Fatal(err)
		}
		if _, denial := g.Check(Access{Tool: c.tool, Path: filepath.Join(g.Cwd, c.path)}); (denial != nil) != c.denied {
			t.Errorf("%s of %s under %s: got denial %+v", c.tool, c.path, c.rule, denial)
		}
	}
}

func TestARuleForAServerCoversItsTools(t *testing.T) {
	g := newGuard(t, "default", "mcp__my.files mcp__git__log mcp__db__*", "mcp__db__drop")
	for tool, want := range map[string]bool{
		"mcp__my_files__read": true, "mcp__git__log": true, "mcp__db__query": true,
		"mcp__my_files2__read": false, "mcp__git__push": false, "mcp__git__log__all": false, "mcp__db__drop": false,
	} {
		if _, denial := g.Check(Access{Tool: tool}); (denial == nil) != want || g.Offers(tool) != want {
			t.Errorf("%s: got denial %+v", tool, denial)
		}
	}
}

func TestAMalformedRuleIsRefused(t *testing.T) {
	for _, list := range []string{"Bash(rm", "Bash()", "(rm)", "Bash(a)b", "Read),Write", "Read([)", "mcp__a(b)"} {
		if rules, err := ParseRules(list); err == nil {
			t.Errorf("%q gave %v", list, rules)
		}
	}
}

// A rule that is shown to the user or the model must mean the same when it is given back.
func FuzzRules(f *testing.F) {
	f.Add("Read, Bash(go test:*) mcp__server", "Bash")
	f.Add("Edit(src/**/*.go),Write(*)", "Write")
	f.Add("Bash(echo (a, b))", "mcp__a__b")
	f.Fuzz(func(t *testing.T, list, tool string) {
		rules, err := ParseRules(list)
		if err != nil {
			return
		}

		for _, rule := range rules {
			again, err := ParseRules(rule.String())
			if err != nil || !slices.Equal(again, []Rule{rule}) {
				t.Errorf("%+v reads back as %+v, %v", rule, again, err)
			}
			isLiteral := !strings.Contains(rule.Tool, "*") && !strings.HasPrefix(rule.Tool, MCPPrefix)
			if isLiteral && rule.Names(tool) != (rule.Tool == tool) {
				t.Errorf("%+v is wrong about the tool %q", rule, tool)
			}
		}
	})
}
