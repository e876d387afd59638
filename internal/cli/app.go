// Package cli is the commands: flags in, output and an exit code out.
//
// Messages go to stderr, after the applet's name, in lower case and without a
// final period. Stdout is for what was asked for. Text that is not ours is
// made harmless on its way to either.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stub"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/runs/announce"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

const (
	umbrella = "chokepoint"
	stubName = "claude-stub"
)

// Applets are the names, besides its own, that the binary answers to.
var Applets = []string{"claude-headless", "claude-worker", "bank-preflight", "claude-lane", "claude-openrouter", "claude-codex", "seam-guard", stubName}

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

type app struct {
	Process
	name string // as invoked
	env  envvar.Env
	step announce.GitHub

	stdout, stderr outlet
	// signalled ends at a signal, once interruptible has been called.
	signalled context.Context

	// detailed, json and quiet are the flags of those names, where a command has them.
	detailed, json, quiet bool

	// relay takes the warnings of a supervisor, whose launcher shows them.
	relay  func(string)
	warned sync.Map

	mu sync.Mutex
	// status is true while a progress line is showing.
	status bool
	// held is what --quiet keeps back until the outcome is known.
	held []string
}

// exit ends a command with a code and no further message.
type exit int

func (e exit) Error() string { return fmt.Sprint("exit ", int(e)) }

// Main runs one command and returns its exit code.
func Main(p Process) int {
	a := &app{Process: p, name: filepath.Base(p.Args[0]), env: envvar.Parse(p.Environ)}
	a.step = announce.Step(a.env)
	a.stdout.to = p.Stdout
	a.stderr.to = p.Stderr
	a.signalled = context.Background()
	defer a.stderr.drain()

	args := p.Args[1:]
	if !slices.Contains(Applets, strings.TrimSuffix(a.name, ".sh")) {
		if a.name = umbrella; len(args) > 0 && slices.Contains(Applets, args[0]) {
			a.name, args = args[0], args[1:]
		}
	}
	applet := strings.TrimSuffix(a.name, ".sh")
	if applet == stubName {
		return stub.Run(args, a.env, a.Stdin, a.Stdout)
	}
	return a.finish(a.execute(a.applet(applet), applet, args))
}

// applet builds only the command that was asked for.
func (a *app) applet(name string) *command {
	switch name {
	case "claude-headless":
		return a.headless()
	case "claude-worker":
		return a.worker()
	case "bank-preflight":
		return a.bank()
	case "claude-lane":
		return a.lane()
	case "claude-openrouter", "claude-codex":
		return a.launcher(name)
	case "seam-guard":
		return a.seamGuard()
	case stubName:
		return &command{name: stubName, summary: "a stand-in for claude -p that spends nothing", example: stubName + " --help"}
	}
	c := &command{
		name: umbrella, summary: "guard, watch and prove unattended Claude Code runs", example: "chokepoint demo",
		subs: []*command{
			a.demo(), a.install(), a.initConfig(), a.doctor(), a.config(), a.ps(), a.show(), a.logs(), a.wait(), a.stop(), a.gc(), a.report(),
			a.send(), a.serve(), a.token(), a.rename(), a.batch(), a.audit(), a.completion(), a.man(), a.supervise(),
		},
	}
	for _, name := range Applets {
		c.subs = append(c.subs, a.applet(name))
	}
	return c
}

// finish reports a command's error and turns it into an exit code.
func (a *app) finish(err error) int {
	if code, ok := errors.AsType[exit](err); ok || err == nil {
		return int(code)
	}
	e := fault.From(err, fault.Usage)
	a.speakUp()
	a.say(e.Message)
	return int(a.exitAs(e.ExitCode()))
}

// exitAs folds a detailed exit code unless those were asked for.
func (a *app) exitAs(code int) exit {
	if a.detailed {
		return exit(code)
	}
	return exit(fault.Plain(code))
}

// interruptible returns a context that TERM, INT and HUP end. It also makes a
// closed stdout an error, where it would otherwise kill us with a run alive.
func (a *app) interruptible() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		for sig := range signals {
			if sig != syscall.SIGPIPE {
				cancel(fault.Interrupted(sig.(syscall.Signal)))
			}
		}
	}()
	a.signalled = ctx
	return ctx
}

func (a *app) host() (*host.Host, error) { return host.Load(a.env, a.warn) }

// guardedHost is host for a command that can spend, send or give a verdict.
func (a *app) guardedHost() (*host.Host, error) {
	if _, err := host.Guard(a.env, a.Ancestry, "").Check(); err != nil {
		return nil, a.refused(err)
	}
	return a.host()
}

// refused adds a refusal that the pipeline did not make to the ledger.
func (a *app) refused(err error) error {
	if err != nil {
		host.Bare(a.env, a.warn).Dirs.LogRefusal(fault.From(err, fault.Usage), "", "")
	}
	return err
}

// self is the path by which this binary runs as "chokepoint".
func self() (string, error) {
	path, err := os.Executable()
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if slices.Contains(Applets, filepath.Base(path)) { // a hard link or a copy
		path = filepath.Join(filepath.Dir(path), umbrella)
	}
	return path, err
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}
