// Package cli is the commands, a file each: flags in, text and an exit code out.
// It decides nothing. Each command is a urfave/cli command, built only when it is needed.
package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/backend/all"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stub"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/cli/console"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

const (
	umbrella = claude.Umbrella
	stubName = "claude-stub"
)

// Applets are the names, besides "chokepoint", that the binary answers to.
var Applets = []string{
	"claude-headless", "claude-worker", "bank-preflight", "claude-lane", "claude-openrouter", "claude-codex",
	"seam-guard", stubName,
}

// release is set by the release build.
var release string

// Process is all that a command takes from outside.
type Process struct {
	Args, Environ  []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Ancestry bounds the seam guard's walk, for tests and the demo.
	Ancestry seamguard.Ancestry
}

// Main runs one command and returns its exit code.
func Main(p Process) int {
	calledAs, args := pickApplet(p.Args)
	name := strings.TrimSuffix(calledAs, ".sh")
	if exitCode, isHelper := sandbox.Helper(p.Args[1:]); isHelper { // it needs none of the setup
		return exitCode
	}

	env := envvar.Parse(p.Environ)
	if name == stubName {
		return stub.Run(args, env, p.Stdin, p.Stdout)
	}

	if name == claude.Name { // our messages must not pass for the CLI's
		calledAs = umbrella
	}
	a := &app{Process: p, Console: console.New(calledAs, env, p.Stdout, p.Stderr), env: env}
	a.config = sync.OnceValues(func() (*policy.Config, error) { return policy.Load(a.env, a.Warn, all.CheckConfig) })
	defer a.Close()

	if name == claude.Name {
		return a.finish(runDoor(a, args))
	}
	return a.finish(runCommand(a, applet(a, name), args))
}

// pickApplet chooses the applet by the name that the binary was called by, or else by the first argument.
func pickApplet(argv []string) (name string, args []string) {
	name = filepath.Base(argv[0])
	args = argv[1:]
	switch {
	case isApplet(strings.TrimSuffix(name, ".sh")):
		return name, args
	case len(args) > 0 && isApplet(args[0]):
		return args[0], args[1:]
	}
	return umbrella, args
}

// isApplet is also true of the door, which is not among Applets since it is installed only on request.
func isApplet(name string) bool { return name == claude.Name || slices.Contains(Applets, name) }

func applet(a *app, name string) *cli.Command {
	switch name {
	case "claude-headless":
		return headlessCommand(a)
	case "claude-worker":
		return workerCommand(a)
	case "bank-preflight":
		return bankCommand(a)
	case "claude-lane":
		return laneCommand(a)
	case "claude-openrouter", "claude-codex":
		return launcherCommand(a, name)
	case "seam-guard":
		return seamGuardCommand(a)
	case stubName: // only for the list of commands: the stub has its own help
		return &cli.Command{
			Name:      stubName,
			Usage:     "a stand-in for claude -p that spends nothing",
			UsageText: stubName + " --help",
		}
	}
	return umbrellaCommand(a)
}

func umbrellaCommand(a *app) *cli.Command {
	commands := []*cli.Command{
		demoCommand(a), installCommand(a), uninstallCommand(a), doorCommand(),
		initCommand(a), doctorCommand(a), configCommand(a),
		psCommand(a), showCommand(a), logsCommand(a), waitCommand(a), stopCommand(a), gcCommand(a), reportCommand(a),
		sendCommand(a), serveCommand(a), tokenCommand(a), renameCommand(a), whoamiCommand(a),
		mergeCommand(a), dismissCommand(a),
		runJobCommand(a), checkCommand(a), batchCommand(a), rerunCommand(a), auditCommand(a), completionCommand(a),
		completeCommand(a), manCommand(a), superviseCommand(a), loopCommand(a), finishCommand(a),
	}
	for _, name := range Applets {
		commands = append(commands, applet(a, name))
	}

	return &cli.Command{
		Name:        umbrella,
		Usage:       "guard, watch and prove unattended Claude Code runs",
		ArgsUsage:   "COMMAND",
		UsageText:   "chokepoint demo",
		Subcommands: commands,
	}
}

// self is the path by which this binary runs as "chokepoint".
func self() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}

	path, err = filepath.EvalSymlinks(path)
	if isApplet(filepath.Base(path)) { // a hard link or a copy
		path = filepath.Join(filepath.Dir(path), umbrella)
	}
	return path, err
}

// version returns the release, with the commit if the binary was built from a checkout.
func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return release
	}

	described := cmp.Or(release, info.Main.Version)
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			described += fmt.Sprintf(" (commit %.12s)", setting.Value)
		}
	}
	return described
}
