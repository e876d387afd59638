package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// cannotRun is the result of a check that is neither green nor red.
const cannotRun = "cannot-run"

// checkAnswer is what check --json prints.
type checkAnswer struct {
	Result string       `json:"result"`
	Base   string       `json:"base,omitempty"`
	Reason fault.Reason `json:"reason,omitempty"`
	Hint   string       `json:"hint,omitempty"`
}

func checkCommand(a *app) *cli.Command {
	d := &dispatch{app: a}
	own := []cli.Flag{
		jsonOption(a),
		toggle("quiet", "say nothing unless it fails, and leave the check's output out", &d.Quiet),
		detailedOption(a),
		toggle("dry-run", "show what would happen, and run nothing", &d.dryRun),
	}

	return &cli.Command{
		Name:      "check",
		Usage:     "run a job's --verify, or judge a run's saved change again, with no model",
		ArgsUsage: "[NAME|ID]",
		Description: "Without a run it takes the flags of chokepoint run, and needs no --permission-mode or --branch. " +
			"It exits 0 if the check passes, 1 if it fails and 78 if it cannot run. " +
			"With a run, a flag replaces what the job had, and the change lands if it is proven. It then exits as chokepoint run does.",
		UsageText:    "chokepoint check --verify 'npm test' --confine",
		Flags:        slices.Concat(d.oneShotFlags(), own),
		OnUsageError: func(_ *cli.Context, err error, _ bool) error { return d.endCheck(execute.Rehearsal{}, err) },
		Action: action(func(args []string) error {
			if len(args) == 0 {
				return d.check()
			}
			if err := d.takeChange(args[0]); err != nil {
				return d.refuse(fault.From(err, fault.Usage))
			}
			return d.runHere()
		}),
	}
}

// takeChange makes the request one that judges the saved change of an ended run.
func (d *dispatch) takeChange(ref string) error {
	ctx := d.Interruptible()
	tracker := runs.Track(d.recoveredConfig())
	tracker.Recover(ctx, runs.FilterLimit, d.Warn) // the run may have been killed
	row, err := tracker.Find(ctx, ref)
	if err != nil {
		return err
	}
	if err := job.CanRecheck(row); err != nil {
		return err
	}

	if err := d.takeJob(tracker.Registry, row); err != nil {
		return err
	}
	d.request, err = d.request.Rechecking(row, d.givenOptions())
	return err
}

func (d *dispatch) check() error {
	d.request.OnlyRehearses = true
	d.takeProject()
	ctx := d.Interruptible()
	pipeline := d.pipeline()
	if d.dryRun {
		return d.plan(ctx, pipeline)
	}

	output := &checkOutput{app: d.app}
	if !d.JSON && !d.Quiet {
		pipeline.RehearsalOutput = output
	}
	rehearsal, err := pipeline.Rehearse(ctx, d.request, nil)
	output.flush()
	return d.endCheck(rehearsal, err)
}

// endCheck reports a rehearsal. Exit 1 must mean only that the check is red, so all that keeps it from running exits 78.
func (d *dispatch) endCheck(rehearsal execute.Rehearsal, err error) error {
	answer := checkAnswer{Result: rehearsal.Result(), Base: rehearsal.Origin.Commit}
	message := fmt.Sprintf("the check is %s on %.12s", answer.Result, answer.Base)
	var code error

	switch {
	case err != nil:
		refusal := fault.From(err, fault.Usage)
		answer = checkAnswer{Result: cannotRun, Reason: refusal.Reason, Hint: refusal.Message}
		message = refusal.Message
		code = exit(fault.ExitConfig)
		if refusal.Reason == fault.Signal || refusal.Reason == fault.Seam {
			code = d.exitFor(refusal)
		}
	case rehearsal.Failure != nil:
		answer.Reason = rehearsal.Failure.Reason
		answer.Hint = rehearsal.Failure.Message
		message += ": " + answer.Hint
		code = exit(fault.ExitFailed)
	}

	if code != nil {
		d.SpeakUp()
	}
	d.Say(message)
	printErr := d.Answer(answer, "")
	return cmp.Or(code, printErr)
}

// checkOutput puts a check's output on stdout. It goes by whole lines, since only those can be made harmless.
type checkOutput struct {
	*app
	held []byte
}

func (o *checkOutput) Write(p []byte) (int, error) {
	const longestLine = 64 * text.KiB
	o.held = append(o.held, p...)
	end := bytes.LastIndexByte(o.held, '\n') + 1
	if len(o.held) > end+longestLine {
		end = len(o.held)
	}

	_ = o.Printf("%s", o.held[:end]) // a reader that has left must not change the verdict
	o.held = append(o.held[:0], o.held[end:]...)
	return len(p), nil
}

func (o *checkOutput) flush() {
	if len(o.held) > 0 {
		_, _ = o.Write([]byte("\n"))
	}
}
