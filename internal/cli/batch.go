package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/all"
	"github.com/chokepoint-cli/chokepoint/internal/cli/console"
	"github.com/chokepoint-cli/chokepoint/internal/command/announce"
	"github.com/chokepoint-cli/chokepoint/internal/command/batch"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/policy/preset"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

const barWidth = 20

// batchRun is the state of one batch command. Its request holds the defaults for the tasks.
type batchRun struct {
	dispatch
	runner  batch.Runner
	results []batch.Result
	// printErr is the first failure to print a result.
	printErr error
}

func batchCommand(a *app) *cli.Command {
	b := &batchRun{dispatch: dispatch{app: a}, runner: batch.Runner{Shard: batch.Shard{Count: 1}}}
	own := []cli.Flag{
		toggle("resume", "go on with the last round: skip each task that is unchanged and proven", &b.runner.Resume),
		toggle("fail-fast", "start no more tasks after one fails", &b.runner.FailFast),
		valued("retries", "N", "try a task again this often after a transient failure", func(value string) (err error) {
			b.runner.Retries, err = job.ParseCount(value, 0)
			return err
		}),
		span("until", "when the bank is spent, sleep to a reset that comes within this long of the start",
			&b.runner.Until),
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
	ctx := b.Interruptible()
	jobs, err := b.vet(ctx, config, path)
	if err != nil {
		return err
	}
	if b.dryRun {
		return b.printPlan(config, b.runner.Shard.Of(jobs))
	}

	b.runner.Config = config
	b.runner.Warn = b.Warn
	b.runner.Journal = batch.JournalOf(config, path)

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
		return nil, b.refused(err)
	}
	file, malformed, err := batch.Parse(data, path)
	if err != nil {
		return nil, b.refused(err)
	}

	flags := batch.Flags{Request: b.request, IsGiven: b.isGiven}
	jobs, faults := batch.Vet(ctx, b.pipeline().Previewer(), file, malformed, flags, b.Warn)
	if len(faults) == 0 {
		return jobs, nil
	}

	b.SpeakUp()
	for _, e := range faults {
		b.Say(e.Message)
	}
	refusal := fault.New(faults[0].Reason, "%s has %s, so nothing was started", path, plural(len(faults), "fault"))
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
	if !b.dryRun {
		b.dirs().LogRefusal(refusal, b.request.Labels(b.env))
	}
	if len(faults) == 0 {
		faults = []*fault.Error{refusal}
	}

	answer := struct {
		Status string         `json:"status"`
		Faults []*fault.Error `json:"faults"`
	}{announce.Refused, faults}
	return cmp.Or[error](b.Answer(answer, ""), refusal)
}

type plannedTask struct {
	Index          int    `json:"index"`
	Task           string `json:"task"`
	Lane           string `json:"lane"`
	Role           string `json:"role"`
	PermissionMode string `json:"permission_mode"`
	Model          string `json:"model"`
	Evidence       string `json:"evidence"`

	Options []optionSource `json:"options"`
}

func (b *batchRun) printPlan(config *policy.Config, jobs []*batch.Job) error {
	rows := [][]string{{"TASK", "LANE", "ROLE", "MODE", "MODEL", "EVIDENCE", "PROMPT"}}
	var sources strings.Builder
	secrets := config.Secrets()
	for _, j := range jobs {
		req := j.Request
		p := plannedTask{
			Index:          j.Index,
			Task:           j.ID,
			Lane:           laneName(config, req),
			Role:           req.Role,
			PermissionMode: req.PermissionMode,
			Model:          req.Model,
			Evidence:       describeEvidence(req),
			Options:        b.sourcesOf(req, secrets, j.Gives),
		}
		if len(req.Defaults) > 0 {
			sources.WriteString("\ntask " + j.ID + ":\n" + sourceTable(p.Options))
		}
		prompt := text.Line(cmp.Or(req.Brief, req.Prompt), 40)
		if err := b.Answer(p, ""); err != nil {
			return err
		}
		rows = append(rows, []string{
			p.Task, p.Lane, orDash(p.Role), p.PermissionMode, orDash(p.Model), p.Evidence, prompt,
		})
	}

	if b.JSON {
		return nil
	}
	return b.Printf("%s%s", console.Table(rows), sources.String())
}

func laneName(config *policy.Config, req job.Request) string {
	if name := config.PresetOf(req); req.Backend == job.Builtin && name != "" {
		path, _ := config.FindPreset(name) // the task has been vetted
		return preset.LaneName(path)
	}
	return cmp.Or(req.Lane, config.Env.Get(envvar.Lane), lane.Native)
}

func describeEvidence(req job.Request) string {
	var evidence []string
	if kind, _ := all.Backends.Named(req.Backend); req.ExpectFinish || kind.Can.Finish { // the task has been vetted
		evidence = append(evidence, "finish")
	}
	if req.ExpectsChange() {
		evidence = append(evidence, "a change")
	}
	return cmp.Or(strings.Join(append(evidence, req.Artifacts...), ", "), "the reply")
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
	return errors.Join(b.sumUp(batch.Summarize(b.results, len(jobs), halt)), b.printErr)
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
	headline := fmt.Sprintf("%d of %s proven; cost %s",
		s.Proven, plural(s.Tasks, "task"), text.Dollars(s.CostUSD, s.CostEstimated))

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
	if s.Later > 0 {
		headline += fmt.Sprintf("; %d to try later, with --resume", s.Later)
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
		if c := r.Changes; c != nil && c.Commit != "" && r.Hint == "" {
			r.Hint = fmt.Sprintf("committed %.12s to %s", c.Commit, c.Branch)
		}
		rows = append(rows, []string{
			r.Task, r.Status, orDash(string(r.Reason)), orDash(shortID(r.Run)), took, cost, r.Hint,
		})
	}
	return rows
}
