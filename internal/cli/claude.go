package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/door"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/command/announce"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage"
	"github.com/chokepoint-cli/chokepoint/internal/sys/outlet"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

// doorCommand exists only to list the door in the help. Main passes the door its command line unparsed.
func doorCommand() *cli.Command {
	return &cli.Command{
		Name:      claude.Name,
		Usage:     "take claude's own command line, and pass an unattended call through every gate",
		ArgsUsage: "[ARGS...]",
		UsageText: `chokepoint claude -p "Sum up the README" --output-format json`,
	}
}

func runDoor(a *app, args []string) error {
	call := door.Parse(args, a.env)
	if !call.IsUnattended(isTerminal(a.Stdout)) {
		return handOver(a, args)
	}

	d := &dispatch{app: a, dryRun: call.Has(door.DryRun)}
	d.detailed = call.Has(door.DetailedCodes)
	relay := &claudecli.Relay{
		Call:      call,
		Stdin:     a.input(),
		Stdout:    door.NewOutput(call, a.Stdout),
		Stderr:    outlet.New(a.Stderr),
		Inherited: supervise.Inherited(),
	}
	return d.relay(d.Interruptible(), relay)
}

// handOver replaces this process with the CLI, and returns only if the CLI cannot be started.
func handOver(a *app, args []string) error {
	program, err := claude.Find(a.env)
	if err != nil {
		a.detailed = true // exit 127, as a shell would
		return err
	}

	environ := a.Environ
	wrappers := a.env.Get(envvar.Wrappers)
	claude.NoteWrapper(a.env, program)
	if a.env.Get(envvar.Wrappers) != wrappers {
		environ = a.env.List()
	}

	err = syscall.Exec(program, append([]string{program}, args...), environ)
	return fault.New(fault.NoClaude, "cannot start %s: %v", program, err)
}

// input returns stdin, or nil if stdin is closed or a device: a run may not read the terminal.
func (a *app) input() io.Reader {
	if f, isFile := a.Stdin.(*os.File); isFile {
		if info, err := f.Stat(); err != nil || info.Mode()&fs.ModeCharDevice != 0 {
			return nil
		}
	}
	return a.Stdin
}

func (d *dispatch) relay(ctx context.Context, relay *claudecli.Relay) error {
	pipeline := d.pipeline()
	pipeline.Backends = backend.Kinds{relay.Kind()}
	err := pipeline.ConfigErr
	if err == nil {
		d.request, err = relay.ReadRequest(ctx, claudecli.New(pipeline.Config, pipeline.Self))
	}

	var result stage.Result
	switch {
	case err != nil && d.dryRun:
		return err
	case err != nil:
		d.dirs().LogRefusal(fault.From(err, fault.Usage), d.request.Labels(d.env))
	case d.dryRun:
		return d.plan(ctx, pipeline)
	default:
		result, err = pipeline.Run(ctx, d.request)
		err = asUsageLimit(err)
	}

	outcome := announce.For(d.request, result.Row, err)
	ours := outcome.Problem
	if !overrulesCLI(d.request, result) {
		ours = nil
	}
	relay.Stdout.End(ours)
	d.tellOutside(outcome)

	_ = relay.Stderr.Drain(ctx) // stderr may be closed, and our own messages ignore that too
	lost := drainStdout(ctx, relay, &outcome.Row)
	return d.concludeRelay(outcome, cmp.Or(ours, lost))
}

// asUsageLimit gives the refusal of a spent bank the words that loops around claude look for. err may be nil.
func asUsageLimit(err error) error {
	refusal, refused := errors.AsType[*fault.Error](err)
	if !refused || refusal.Reason != fault.Bank || !strings.HasPrefix(refusal.Message, string(preflight.SkippedBank)) {
		return err
	}

	worded := *refusal
	worded.Message = "usage limit reached: " + refusal.Message
	return worded.Try("to sleep until the reset, set claude.until in the config")
}

// overrulesCLI reports whether we must report a call's failure, and choose the exit code. Otherwise the CLI has already
// told the caller how the call ended.
func overrulesCLI(req job.Request, result stage.Result) bool {
	facts := result.Facts
	wasRefused := result.Row.ID == ""
	wasStopped := facts.Stopped != nil && facts.Stopped.Reason != fault.Signal
	wasJudged := facts.DeclaresEvidence || facts.OutOfBounds != nil || req.FailOn != nil
	madeNoEdit := facts.Unchecked != nil && result.Row.Reason == fault.Denied && result.Row.Status.Failed()
	return madeNoEdit || wasRefused || wasStopped || wasJudged
}

// drainStdout waits until the output is written. It returns a problem if output was lost while the
// caller was still reading.
func drainStdout(ctx context.Context, relay *claudecli.Relay, row *registry.Row) *fault.Error {
	endedWell := row.Outcome != nil && row.Outcome.RC == 0 // a refusal has no outcome

	err := relay.Stdout.Drain(ctx)
	switch {
	case err == nil, errors.Is(err, syscall.EPIPE):
		return nil
	case ctx.Err() == nil:
		return fault.New(fault.NoResult, "cannot write to stdout: %v", text.Cause(err))
	case endedWell: // a signal has cut the output off, which must not pass for success
		return fault.Of(ctx)
	}
	return nil
}

// concludeRelay exits as the CLI did, unless there is a problem of ours.
func (d *dispatch) concludeRelay(o announce.Outcome, ours *fault.Error) error {
	if ours != nil {
		sayTestOutput(d.app, "--verify", o.Row.VerifyOutput)
		return ours
	}

	if o.Problem != nil && o.Problem.Reason == fault.Auth { // the CLI cannot know that we removed its key
		d.Say(o.Problem.Message)
	}
	if o.Problem == nil && o.Row.Verdict() == registry.Pass {
		return nil
	}
	return exit(o.Row.Outcome.RC)
}
