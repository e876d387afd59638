package seamguard_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// process is a made-up ancestor. In args and environ, | stands for a NUL.
type process struct{ comm, exe, args, environ string }

// unreadable is the environ of a process that has no such file.
const unreadable = "unreadable"

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(content, "|", "\x00")), 0o600); err != nil {
		t.Fatal(err)
	}
}

// guardBelow returns a guard of the seam CAP, in a new home with a config file
// and a made-up /proc. The first process is pid 1, and each is the parent of the next.
func guardBelow(t *testing.T, processes []process, environ ...string) seamguard.Guard {
	t.Helper()
	home := t.TempDir()
	write(t, home+"/.config/chokepoint/config.toml", "")

	for parent, p := range processes {
		pid := parent + 1
		dir := fmt.Sprint(home, "/proc/", pid)
		write(t, dir+"/stat", fmt.Sprintf("%d (%s) S %d", pid, p.comm, parent))
		write(t, dir+"/cmdline", p.args)
		if p.environ != unreadable {
			write(t, dir+"/environ", "HOME="+home+"|"+p.environ)
		}
		if p.exe == "" {
			continue
		}
		if err := os.Symlink(p.exe, dir+"/exe"); err != nil {
			t.Fatal(err)
		}
	}

	return seamguard.Guard{
		Environ:  append([]string{"HOME=" + home}, environ...),
		Ancestry: seamguard.Ancestry{Proc: home + "/proc", From: len(processes)},
		Seams:    func([]string) ([]string, error) { return []string{"CAP"}, nil },
	}
}

func TestGuard(t *testing.T) {
	const (
		passes     = ""
		refused    = "not as the Claude session"
		background = "headless (--bg) legs cannot pass seams to chokepoints"
	)
	shell := process{comm: "a) R 0 (b", args: "bash"}
	session := process{comm: "claude"}
	capped := process{comm: "claude", environ: "CAP=9"}

	tests := map[string]struct {
		above     []process
		env, want string
	}{
		"no session":         {[]process{shell}, "CAP=9", passes},
		"unset in both":      {[]process{session, shell}, "OTHER=1", passes},
		"equal":              {[]process{capped, shell}, "CAP=9", passes},
		"empty is not unset": {[]process{session, shell}, "CAP=", refused},
		"cleared":            {[]process{capped}, "OTHER=1", refused},
		"trailing newline":   {[]process{capped}, "CAP=9\n", refused},
		"outermost wins":     {[]process{session, capped}, "CAP=9", refused},
		"unreadable":         {[]process{{comm: "claude", environ: unreadable}}, "OTHER=1", "cannot examine"},

		"npm":          {[]process{{comm: "x", exe: "/m/bin/claude.exe (deleted)"}}, "CAP=9", refused},
		"installer":    {[]process{{comm: "2.1.358", exe: "/h/claude/versions/2.1.358"}}, "CAP=9", refused},
		"node":         {[]process{{comm: "node", args: "node|--no-warnings|/m/claude-code/cli.js"}}, "CAP=9", refused},
		"another node": {[]process{{comm: "node", args: "node|/m/other/cli.js|claude"}}, "CAP=9", passes},
		"a terminal":   {[]process{{comm: "konsole", args: "konsole|-e|claude|-n|x"}}, "CAP=9", passes},

		"daemon":              {[]process{{comm: "claude", args: "/x/claude|daemon|run"}, shell}, "CAP=9", background},
		"pty host":            {[]process{{comm: "x", args: "claude bg-pty-host|--bg-pty-host"}}, "CAP=9", background},
		"spare":               {[]process{{comm: "x", args: "claude bg-spare|--bg-spare"}}, "CAP=9", background},
		"a prompt, no daemon": {[]process{{comm: "claude", args: "claude|-p|daemon|run"}}, "CAP=9", "CAP. Run"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			_, err := guardBelow(t, tt.above, tt.env).Check()
			if tt.want == passes {
				if err != nil {
					t.Errorf("got %v, want no refusal", err)
				}
				return
			}
			if err == nil || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v, want %q", err, tt.want)
			}
		})
	}
}

func TestRefusalsCarryTheirFix(t *testing.T) {
	const askAPerson = "to change a seam, a person must set it in the launching shell"
	tests := map[string]struct {
		above process
		want  string
	}{
		"override":   {process{comm: "claude"}, askAPerson},
		"detached":   {process{comm: "init"}, askAPerson},
		"unreadable": {process{comm: "claude", environ: unreadable}, "run it where they can be read"},
	}
	for name, tt := range tests {
		_, err := guardBelow(t, []process{tt.above}, "CLAUDECODE=1", "CAP=9").Check()
		if err == nil {
			t.Fatalf("%s: the override passed", name)
		}
		if _, got := fault.Parts(err); got != tt.want {
			t.Errorf("%s: got the fix %q, want %q", name, got, tt.want)
		}
	}
}

func TestBrokenWalkRefuses(t *testing.T) {
	for _, stat := range []string{"", "1 (a) S", "1 (a) S x", "1 (a) S 1", "1 (a) S 7", "9 (a) S 0"} {
		guard := guardBelow(t, []process{{}})
		write(t, guard.Ancestry.Proc+"/1/stat", stat)

		if _, err := guard.Check(); err == nil {
			t.Errorf("stat %q passed", stat)
		}
	}
}

// No name that a process takes can hide the session above it.
func FuzzProc(f *testing.F) {
	f.Add("a) S 0 (b", "node|-x|", "A=1|=|CAP")
	f.Fuzz(func(t *testing.T, comm, args, environ string) {
		above := []process{
			{comm: "claude", args: args, environ: "CAP=1|" + environ},
			{comm: comm, args: args},
		}
		if _, err := guardBelow(t, above, "CAP=2").Check(); err == nil {
			t.Fatal("the override passed")
		}
	})
}
