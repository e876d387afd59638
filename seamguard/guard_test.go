package seamguard_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/seamguard"
)

type process struct{ comm, exe, args, environ string }

// layOut writes a /proc whose pid 1 is the first process and the parent of the
// next, and a home with a config file. In args and environ, | is a NUL.
func layOut(dir string, processes ...process) seamguard.Ancestry {
	write := func(path, content string) {
		_ = os.MkdirAll(path[:strings.LastIndexByte(path, '/')], 0o700)
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(content, "|", "\x00")), 0o600); err != nil {
			panic(err)
		}
	}
	write(dir+"/.config/chokepoint/config.toml", "")
	for i, p := range processes {
		base := fmt.Sprint(dir, "/proc/", i+1)
		write(base+"/stat", fmt.Sprintf("%d (%s) S %d", i+1, p.comm, i))
		write(base+"/cmdline", p.args)
		_ = os.Symlink(p.exe, base+"/exe")
		if p.environ != "unreadable" {
			write(base+"/environ", "HOME="+dir+"|"+p.environ)
		}
	}
	return seamguard.Ancestry{Proc: dir + "/proc", From: len(processes)}
}

func seams([]string) ([]string, error) { return []string{"CAP"}, nil }

func Example() {
	home, _ := os.MkdirTemp("", "")
	defer os.RemoveAll(home)
	guard := seamguard.Guard{
		Environ:  []string{"HOME=" + home, "CAP=99"},
		Ancestry: layOut(home, process{comm: "claude", environ: "CAP=3"}), // leave it out to examine the real ones
		Seams:    seams,
	}
	report, err := guard.Check()
	fmt.Println(report.Different, err != nil)
	// Output: [CAP] true
}

func TestGuard(t *testing.T) {
	shell, session := process{comm: "a) R 0 (b", args: "bash"}, process{comm: "claude"}
	const refused, background = "not as the Claude session", "headless (--bg) legs cannot pass seams to chokepoints"
	for name, c := range map[string]struct {
		above     []process
		env, want string
	}{
		"no session":          {[]process{shell}, "CAP=9", ""},
		"unset in both":       {[]process{session, shell}, "OTHER=1", ""},
		"equal":               {[]process{{comm: "claude", environ: "CAP=9"}, shell}, "CAP=9", ""},
		"empty is not unset":  {[]process{session, shell}, "CAP=", refused},
		"cleared":             {[]process{{comm: "claude", environ: "CAP=9"}}, "OTHER=1", refused},
		"trailing newline":    {[]process{{comm: "claude", environ: "CAP=9"}}, "CAP=9\n", refused},
		"outermost wins":      {[]process{session, {comm: "claude", environ: "CAP=9"}}, "CAP=9", refused},
		"npm":                 {[]process{{comm: "x", exe: "/m/bin/claude.exe (deleted)"}}, "CAP=9", refused},
		"native installer":    {[]process{{comm: "2.1.358", exe: "/h/claude/versions/2.1.358"}}, "CAP=9", refused},
		"node":                {[]process{{comm: "node", args: "node|--no-warnings|/m/claude-code/cli.js"}}, "CAP=9", refused},
		"another node":        {[]process{{comm: "node", args: "node|/m/other/cli.js|claude"}}, "CAP=9", ""},
		"a terminal":          {[]process{{comm: "konsole", args: "konsole|-e|claude|-n|x"}}, "CAP=9", ""},
		"daemon":              {[]process{{comm: "claude", args: "/x/claude|daemon|run"}, shell}, "CAP=9", background},
		"pty host":            {[]process{{comm: "x", args: "claude bg-pty-host|--bg-pty-host"}}, "CAP=9", background},
		"spare":               {[]process{{comm: "x", args: "claude bg-spare|--bg-spare"}}, "CAP=9", background},
		"a prompt, no daemon": {[]process{{comm: "claude", args: "claude|-p|daemon|run"}}, "CAP=9", "CAP. Run"},
		"unreadable":          {[]process{{comm: "claude", environ: "unreadable"}}, "OTHER=1", "cannot examine"},
	} {
		home := t.TempDir()
		_, err := seamguard.Guard{Environ: []string{"HOME=" + home, c.env}, Ancestry: layOut(home, c.above...), Seams: seams}.Check()
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestBrokenWalkRefuses(t *testing.T) {
	for _, stat := range []string{"", "1 (a) S", "1 (a) S x", "1 (a) S 1", "1 (a) S 7", "9 (a) S 0"} {
		home := t.TempDir()
		ancestry := layOut(home, process{})
		if err := os.WriteFile(home+"/proc/1/stat", []byte(stat), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := (seamguard.Guard{Environ: []string{"HOME=" + home}, Ancestry: ancestry, Seams: seams}).Check(); err == nil {
			t.Errorf("stat %q passed", stat)
		}
	}
}

// No name that a process takes can hide the session above it.
func FuzzProc(f *testing.F) {
	f.Add("a) S 0 (b", "node|-x|", "A=1|=|CAP")
	f.Fuzz(func(t *testing.T, comm, args, environ string) {
		home := t.TempDir()
		ancestry := layOut(home, process{comm: "claude", args: args, environ: "CAP=1|" + environ}, process{comm: comm, args: args})
		if _, err := (seamguard.Guard{Environ: []string{"HOME=" + home, "CAP=2"}, Ancestry: ancestry, Seams: seams}).Check(); err == nil {
			t.Fatal("the override passed")
		}
	})
}
