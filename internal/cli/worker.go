package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/command/announce"
	"github.com/chokepoint-cli/chokepoint/internal/command/delegate"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
)

type worker struct {
	dispatch
	headless, headed, inTerminal bool
}

func workerCommand(a *app) *cli.Command {
	w := &worker{dispatch: dispatch{app: a}}
	headless := toggle("headless", "run in the background with claude --bg (or WORKER_SESSION_HEADLESS=1)", &w.headless)
	own := []cli.Flag{
		headless,
		toggle("headed", "run on a terminal, whatever WORKER_SESSION_HEADLESS says", &w.headed),
		toggle("terminal", "open the terminal that [worker] in the config file names", &w.inTerminal),
	}
	forWorkers := func(o *job.Option) bool { return o.For != job.OneShots }

	return &cli.Command{
		Name:      "claude-worker",
		Usage:     "start a long-lived session, headed or in the background, through every gate",
		ArgsUsage: "[< PROMPT]",
		Description: "It runs on this terminal unless --terminal or --headless is given. " +
			"A name that is already running is a no-op.",
		UsageText:    `echo "Watch the build" | claude-worker --headless --name builder --permission-mode acceptEdits`,
		Flags:        slices.Concat(own, w.runFlags(forWorkers), w.outputFlags()),
		OnUsageError: w.onUsageError,
		Action: func(*cli.Context) error {
			declined := headless.IsSet() && !w.headless
			w.headed = w.headed || w.inTerminal || declined
			return w.run()
		},
	}
}

func (w *worker) run() error {
	if w.headless && w.headed {
		return w.refuse(fault.New(fault.Usage, "--headless cannot go with --headed or --terminal; drop one"))
	}

	w.request.PromptFrom = w.piped()
	w.request.Shape = registry.Headed
	if w.headless || (!w.headed && w.env.Get(envvar.WorkerHeadless) == "1") {
		w.request.Shape = registry.Background
	}

	ctx := w.Interruptible()
	switch {
	case w.dryRun:
		return w.planWorker(ctx)
	case w.request.Shape == registry.Background || w.inTerminal:
		return w.detach(ctx)
	}
	return w.concludeWorker(w.carryOut(ctx, w.pipeline()))
}

func (w *worker) planWorker(ctx context.Context) error {
	if err := w.plan(ctx, w.pipeline()); err != nil {
		return err
	}
	_, err := w.terminalCommand()
	return err
}

// terminalCommand returns the command that opens a terminal, or nil without --terminal.
func (w *worker) terminalCommand() ([]string, error) {
	config, err := w.config()
	if err != nil || !w.inTerminal {
		return nil, err
	}
	return delegate.TerminalCommand(config, w.request)
}

// detach starts a worker whose supervisor outlives this command.
func (w *worker) detach(ctx context.Context) error {
	var report vet.Answers
	w.request, report = w.pipeline().Previewer().Faults(ctx, w.request)
	for _, note := range report.Notes {
		w.Warn(note)
	}
	if len(report.Faults) > 0 {
		return w.refuse(report.Faults[0])
	}

	terminal, terminalErr := w.terminalCommand()
	launcher, order, orderErr := w.order()
	if err := cmp.Or(terminalErr, orderErr); err != nil {
		return w.refuse(fault.From(err, fault.Config))
	}

	launch, outcome := launcher.Detach(ctx, order, terminal, w.dirs())
	if launch == nil {
		return w.concludeWorker(outcome)
	}

	reportStep(w.app, outcome)
	row := launch.Record
	switch {
	case w.Quiet && !w.JSON:
		return nil
	case w.inTerminal:
		return w.Answer(row, "headless=0 pid=%d session-id=%s name=%s\n", row.WorkerPID, row.SessionID, row.Name)
	}
	return w.Answer(row, "%s\n", launch)
}

func (w *worker) concludeWorker(o announce.Outcome) error {
	if !w.request.AlreadyRunning(o.Problem) {
		return w.conclude(o)
	}

	name := w.request.Name
	w.Say(name + " is already running, so nothing was started and no prompt was sent; chokepoint send reaches it")
	return w.Answer(struct {
		Status string `json:"status"`
		Name   string `json:"name"`
	}{"already-running", name}, "")
}
