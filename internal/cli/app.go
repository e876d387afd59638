package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/chokepoint-cli/chokepoint/internal/backend/all"
	"github.com/chokepoint-cli/chokepoint/internal/cli/console"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/stage"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// app holds the streams, environment and config that every command uses.
type app struct {
	Process
	*console.Console
	env envvar.Env
	// config loads the config file, once and only for a command that needs it.
	config func() (*policy.Config, error)
	// detailed is --detailed-exit-codes.
	detailed bool
}

// exit ends a command with a code and no further message.
type exit int

func (e exit) Error() string { return fmt.Sprint("exit ", int(e)) }

// exitTrouble is the code by which a hook blocks a tool call. From audit it means that the audit could not run, as
// opposed to having findings.
const exitTrouble exit = 2

// finish reports a command's error and turns it into an exit code.
func (a *app) finish(err error) int {
	if code, isExit := errors.AsType[exit](err); isExit || err == nil {
		return int(code)
	}

	e := fault.From(err, fault.Usage)
	a.SpeakUp()
	a.Say(e.Message)
	return int(a.exitFor(e))
}

func (a *app) exitFor(e *fault.Error) exit {
	if a.detailed {
		return exit(e.ExitCode())
	}
	return exit(e.PlainExitCode())
}

// exitAs turns a detailed exit code into a plain one, unless --detailed-exit-codes was given.
func (a *app) exitAs(code int) exit {
	if a.detailed {
		return exit(code)
	}
	return exit(fault.Plain(code))
}

// checkSeams runs the seam guard, for a command outside the pipeline that can spend, send or give a verdict.
func (a *app) checkSeams() error {
	_, err := policy.CheckSeams(a.env, a.Ancestry)
	return a.refused(err)
}

// guardedConfig runs the seam guard, and then loads the config.
func (a *app) guardedConfig() (*policy.Config, error) {
	if err := a.checkSeams(); err != nil {
		return nil, err
	}
	return a.config()
}

// tolerantConfig only warns of a broken config file, so that an operator can still see and stop runs.
func (a *app) tolerantConfig() *policy.Config {
	config, err := a.config()
	if err != nil {
		a.Warn(err.Error())
	}
	return config
}

// recoveredConfig is tolerantConfig for a command that shows runs. It first saves the work of runs that have died.
func (a *app) recoveredConfig() *policy.Config {
	config := a.tolerantConfig()
	runs.Track(config).Glance(context.Background(), a.Warn)
	return config
}

func (a *app) dirs() state.Dirs { return state.Locate(a.env) }

// refused logs a refusal from outside the pipeline in the ledger, and returns it. err may be nil.
func (a *app) refused(err error) error {
	if err != nil {
		a.dirs().LogRefusal(fault.From(err, fault.Usage), state.Labels{})
	}
	return err
}

func (a *app) pipeline() *stage.Pipeline {
	p := &stage.Pipeline{Backends: all.Backends, Ancestry: a.Ancestry, Adopt: true, Warn: a.Warn}
	p.Config, p.ConfigErr = a.config()
	p.Self, _ = self() // a run can do without the path
	return p
}

// piped returns stdin, or nil if stdin is a terminal, where reading would seem to hang.
func (a *app) piped() io.Reader {
	if isTerminal(a.Stdin) {
		return nil
	}
	return a.Stdin
}

func isTerminal(stream any) bool {
	f, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(f.Fd()))
}

func shortID(id string) string { return id[:min(len(id), 8)] }

func orDash(s string) string { return cmp.Or(s, "-") }
