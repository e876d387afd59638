package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/cli/console"
	"github.com/chokepoint-cli/chokepoint/internal/command/announce"
	"github.com/chokepoint-cli/chokepoint/internal/command/batch"
	"github.com/chokepoint-cli/chokepoint/internal/command/waiting"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const barWidth = 20

// batchRun is the state of one batch command. Its request holds the defaults for the tasks.
type batchRun struct {
	dispatch
	runner  batch.Runner
	until   *option
	results []batch.Result
	// printErr is the first failure to print a result.
	printErr error
}

func batchCommand(a *app) *cli.Command {
	b := &batchRun{dispatch: dispatch{app: a}, runner: batch.Runner{Shard: batch.Shard{Count: 1}}}
	b.until = span("until", "when usage is spent, sleep to a reset that comes within this long of the start", &b.runner.Until)
	own := []cli.Flag{
		toggle("resume", "continue the last batch of this file: skip each task that is unchanged and proven", &b.runner.Resume),
		toggle("fail-fast", "start no more tasks after one fails", &b.runner.FailFast),
		valued("retries", "N", "try a task again this often after a transient failure", func(value string) (err error) {
			b.runner.Retries, err = job.ParseCount(value, 0)
			return err
		}),
		b.until,
		valued("jobs", "N", "run at most this many tasks at once", func(value string) (err error) {
			b.runner.Jobs, err = job.ParseCount(value, 1)
			return err
		}),
		valued("total-budget-usd", "USD", "start no task that could pass this sum", func(value string) (err error) {
			b.runner.TotalBudgetUSD, err = job.ParseDollars(value)
			return err
		}),
		valued("shard", "I/N", "run every Nth task, for one of N machines", func(value string) (err error) {
			b.runner.Shard, err = batch.ParseShard(value)
			return err
		}),
	}

	return &cli.Command{
		Name:      "batch",
		Usage:     "run the tasks of a JSON, JSONC or TOML file",
		ArgsUsage: "FILE",
		Description: "Every task is checked before any starts. " +
			"The flags from --permission-mode on are defaults for the tasks.",
		UsageText: "chokepoint batch night.toml --permission-mode acceptEdits --retries 2 --until 8h",
		Flags:     slices.Concat(own, b.oneShotFlags("prompt-file", "artifact", "name", "until"), b.outputFlags()),
		Action:    action(func(args []string) error { return b.run(args[0]) }),
	}
}

func (b *batchRun) run(path string) error {
	config, err := b.guardedConfig()
	if err != nil {
		return err
	}
	b.runner.Config = config
	b.runner.Warn = b.Warn
	b.runner.Journal = batch.JournalOf(config, path)
	b.runner.File = path
	if path != "-" {
		b.runner.File, _ = filepath.Abs(b.env.Expand(path)) // reading the file will say what is wrong
	}

	ctx := b.Interruptible()
	jobs, err := b.vet(ctx, config, path)
	if err != nil {
		return err
	}
	if b.dryRun {
		return b.printPlan(ctx, config, b.runner.Shard.Of(jobs))
	}

	var fromStdin []*batch.Job
	if path == "-" {
		fromStdin = jobs
	}
	b.runner.Round = batch.RoundOf(fromStdin)
	release, err := b.runner.Claim(ctx, batch.Source(b.runner.Journal, b.request, fromStdin), b.request.Wait)
	if err != nil {
		return b.refuseAll(fault.From(err, fault.Config))
	}
	defer release()

	return b.runJobs(ctx, b.runner.Shard.Of(jobs))
}

func (b *batchRun) vet(ctx context.Context, config *policy.Config, path string) ([]*batch.Job, error) {
	data, err := b.readTasks(ctx, path, cmp.Or(b.request.Timeout, config.Limits(b.request.Role).Timeout))
	if err != nil {
		return nil, b.refuseAll(fault.From(err, fault.Usage))
	}
	file, malformed, err := batch.Parse(data, path)
	if err != nil {
		return nil, b.refuseAll(fault.From(err, fault.Usage))
	}
	if !b.until.IsSet() {
		b.runner.Until = file.Until()
	}

	isGiven := func(flag string) bool { return b.isGiven(flag) || flag == "until" && b.until.IsSet() }
	flags := batch.Flags{Request: b.request, IsGiven: isGiven}
	if b.runner.Resume {
		if flags.HasLanded, err = b.runner.HasLanded(ctx); err != nil {
			return nil, b.refuseAll(fault.From(err, fault.Config))
		}
	}
	jobs, faults := batch.Vet(ctx, b.pipeline().Previewer(), file, malformed, flags, b.Warn)
	if len(faults) == 0 {
		return jobs, nil
	}

	b.SpeakUp()
	for _, e := range faults {
		b.Say(e.Message)
	}
	refusal := fault.New(faults[0].Reason, "%s has %s, so nothing was started", path, text.Plural(len(faults), "fault"))
	refusal.Signal = faults[0].Signal
	return nil, b.refuseAll(refusal, faults...)
}

// readTasks reads the task file. It notes the file as a source of each prompt, since the file's text
// goes to each task's provider.
func (b *batchRun) readTasks(ctx context.Context, path string, limit time.Duration) ([]byte, error) {
	ctx, cancel := text.Within(ctx, limit)
	defer cancel()

	if path != "-" {
		path = b.env.Expand(path)
		b.request.PromptSources = files.Regular(path)
		return text.ReadFile(ctx, path, batch.MaxFile)
	}

	b.request.PromptSources = files.Behind(b.Stdin)
	data, err := text.Read(ctx, b.Stdin, batch.MaxFile)
	if err != nil {
		return nil, fmt.Errorf("the task file on stdin: %w", text.Cause(err))
	}
	return data, nil
}

// refuseAll reports a batch that started nothing, for one cause or for several faults.
func (b *batchRun) refuseAll(refusal *fault.Error, faults ...*fault.Error) error {
	if len(faults) == 0 {
		faults = []*fault.Error{refusal}
	}
	if !b.dryRun {
		b.dirs().LogRefusal(refusal, b.request.Labels(b.env))
		b.notify(batch.NoticeOfRefusal(refusal, faults))
	}

	answer := struct {
		Status string         `json:"status"`
		Faults []*fault.Error `json:"faults"`
	}{announce.Refused, faults}
	return cmp.Or[error](b.Answer(answer, ""), refusal)
}

func (b *batchRun) runJobs(ctx context.Context, jobs []*batch.Job) error {
	launcher, order, err := b.order()
	if err != nil {
		return err
	}

	b.runner.Ended = b.showResult
	b.runner.Changed = func(running []*batch.Job) { b.showBar(running, len(jobs)) }
	b.runner.Dispatch = func(
		ctx context.Context, req job.Request, callOff <-chan struct{}, launched func(backend.Launch),
	) announce.Outcome {
		task := order
		task.Request = req
		return launcher.Run(ctx, task, callOff, launched)
	}

	halt, err := b.runner.Run(ctx, jobs)
	if err != nil {
		return b.refuseAll(fault.From(err, fault.Config))
	}

	slices.SortFunc(b.results, func(x, y batch.Result) int { return x.Index - y.Index })
	summary := batch.Summarize(b.results, len(jobs), halt)
	b.notify(batch.NoticeOf(summary, b.results))
	return errors.Join(b.sumUp(summary), b.printErr)
}

// notify tells the command in notify.batch, if there is one, how the batch has ended and what waits for the user.
func (b *batchRun) notify(notice batch.Notice) {
	config := b.runner.Config
	if config.Notify.Batch == "" {
		return
	}

	finder := waiting.Finder{Config: config, Warn: b.Warn}
	entries, listErr := finder.List(context.Background())
	notice.Complete(b.runner.File, entries)

	afterSignal := notice.ExitCode > fault.ExitSignalBase
	if err := errors.Join(listErr, announce.Outside{Config: config}.Notify(config.Notify.Batch, notice, afterSignal)); err != nil {
		b.SpeakUp() // or a broken command would leave a quiet job silent for ever
		b.Warn(err.Error())
	}
}

func (b *batchRun) showResult(r batch.Result) {
	b.results = append(b.results, r)
	sayTestOutput(b.app, "the check of task "+r.Task, r.VerifyOutput)
	if b.JSON {
		b.printErr = cmp.Or(b.printErr, b.PrintJSON(r))
	}
}

func (b *batchRun) showBar(running []*batch.Job, tasks int) {
	var ids []string
	for _, j := range running {
		ids = append(ids, j.ID)
	}

	filled := barWidth * len(b.results) / max(1, tasks)
	bar := strings.Repeat("#", filled) + strings.Repeat("-", barWidth-filled)
	b.Progress(fmt.Sprintf("[%s] %d/%d · running: %s",
		bar, len(b.results), tasks, cmp.Or(strings.Join(ids, ", "), "nothing")))
}

func (b *batchRun) sumUp(s batch.Summary) error {
	const title = "chokepoint batch"
	rows := b.resultRows()
	headline := s.Headline()

	outputErr := b.Step.Output("status", string(s.Status()), "cost_usd", fmt.Sprint(s.CostUSD))
	if err := errors.Join(outputErr, b.Step.Summarize(title+": "+headline, rows)); err != nil {
		b.Warn("cannot write the step's summary: " + err.Error())
	}

	failed := s.ExitCode() != 0
	if failed {
		b.SpeakUp()
	}
	var printErr error
	if !b.JSON && !b.Quiet {
		printErr = b.Printf("%s", console.Table(rows))
	}
	if !failed {
		b.Say(headline)
		return printErr
	}

	if s.Halt != nil {
		b.Say("stopped early: " + s.Halt.Message)
	}
	b.Annotate(title, headline)
	b.Say(headline)
	return b.exitAs(s.ExitCode())
}

func (b *batchRun) resultRows() [][]string {
	rows := [][]string{{"TASK", "STATUS", "REASON", "RUN", "TIME", "COST", "HINT"}}
	for _, r := range b.results {
		took := text.Span(time.Duration(r.DurationMS) * time.Millisecond)
		cost := text.Dollars(r.CostUSD, r.CostEstimated)
		if c := r.Changes; c.HasLanded() && r.Hint == "" {
			r.Hint = fmt.Sprintf("committed %.12s to %s", c.Commit, c.Branch)
		}
		rows = append(rows, []string{
			r.Task, r.Status, orDash(string(r.Reason)), orDash(shortID(r.Run)), took, cost, r.Hint,
		})
	}
	return rows
}
