package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/otiai10/copy"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/chokepoint-cli/chokepoint/internal/cli"
	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// The test binary is every applet, and also "claude", as the stand-in.
func TestMain(m *testing.M) {
	commands := map[string]func(){"mcp-echo": mcpEcho, "claude-headless.sh": applet}
	for _, name := range append([]string{"chokepoint", "claude"}, cli.Applets...) {
		commands[name] = applet
	}
	testscript.Main(suite{m}, commands)
}

// applet is main, with the seam guard's walk ending below the test process:
// the suite may itself run inside a Claude session, which is not ours to read.
func applet() {
	self, _ := os.Executable()
	if filepath.Base(self) == "claude" { // and not a link of that name, which is the door
		os.Args[0] = "claude-stub"
	}
	data, _ := os.ReadFile(filepath.Join(filepath.Dir(self), "boundary"))
	boundary, err := strconv.Atoi(string(data))
	if err != nil && os.Args[0] != "claude-stub" { // in a sandbox that has only the program
		panic("no boundary beside " + self)
	}
	listToy()
	os.Exit(cli.Main(cli.Process{
		Args: os.Args, Environ: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Ancestry: seamguard.Ancestry{StopAt: boundary},
	}))
}

// binDir holds the commands.
var binDir string

type suite struct{ *testing.M }

func (s suite) Run() int {
	path, err := exec.LookPath("claude-stub")
	if binDir = filepath.Dir(path); err == nil {
		err = os.WriteFile(filepath.Join(binDir, "boundary"), fmt.Append(nil, os.Getpid()), 0o644)
	}
	if err := cmp.Or(err, unlinkStub(path)); err != nil {
		panic(err)
	}
	adoptOrphans()
	restoreHangUp()
	return s.M.Run()
}

// unlinkStub makes "claude" a file of its own. As a hard link to chokepoint, it would be taken for the door.
func unlinkStub(stub string) error {
	claude := filepath.Join(binDir, "claude")
	return cmp.Or(os.Remove(claude), copy.Copy(stub, claude))
}

// restoreHangUp keeps the suite's children from inheriting nohup. A signal that
// is ignored stays so across exec, and one that is caught does not.
func restoreHangUp() {
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
}

// baseEnv is a fresh user's environment, with no real claude in reach.
func baseEnv(home string) []string {
	return []string{
		"HOME=" + home, "PATH=" + binDir + ":/usr/bin:/bin", "CHOKEPOINT_WORK_DIR=" + home + "/runs", "GORACE=atexit_sleep_ms=0",
	}
}

func TestScripts(t *testing.T) {
	root, _ := filepath.Abs("../..")
	dirs, _ := filepath.Glob(root + "/testdata/*")
	for _, dir := range dirs {
		if scripts, _ := filepath.Glob(dir + "/*.txtar"); len(scripts) == 0 || filepath.Base(dir) == "backends" { // TestBackends runs those
			continue
		}
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, params(root, dir, rig.ClaudeVar))
		})
	}

	t.Run("oldest", func(t *testing.T) {
		t.Parallel()
		testscript.Run(t, params(root, root+"/testdata/contract", rig.OldestClaudeVar))
	})
}

// params are for the scripts in dir, with the real CLI that cliVar names.
func params(root, dir, cliVar string) testscript.Params {
	return testscript.Params{
		Dir: dir, Cmds: scriptCommands(), RequireExplicitExec: true, Deadline: time.Now().Add(29 * time.Minute),
		Setup: func(e *testscript.Env) error {
			// Short, for the limit on a socket's path.
			runtimeDir, err := os.MkdirTemp("/tmp", "cp")
			e.Defer(func() { _ = os.RemoveAll(runtimeDir) })
			home := e.WorkDir + "/home"
			e.Vars = append(e.Vars, append(baseEnv(home), "ROOT="+root, "BIN="+binDir, "XDG_RUNTIME_DIR="+runtimeDir,
				"CLAUDE_STUB_LOG="+e.WorkDir+"/stub.log", "CONFIG="+home+"/.config/chokepoint", "STATE="+home+"/.himmel")...)
			e.Values[testKey{}] = e.T()
			e.Values[cliKey{}] = cliVar
			if err == nil {
				err = os.MkdirAll(home+"/.config/chokepoint", 0o700)
			}
			return err
		},
		Condition: func(name string) (bool, error) {
			if name == "oldest" {
				return cliVar == rig.OldestClaudeVar, nil
			} else if name == "root" {
				return os.Geteuid() == 0, nil
			} else if path, ok := strings.CutPrefix(name, "exists:"); ok {
				_, err := os.Stat(path)
				return err == nil, nil
			}
			return false, fmt.Errorf("unknown condition %q on %s", name, runtime.GOOS)
		},
	}
}
