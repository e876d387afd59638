package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
	"github.com/chokepoint-cli/chokepoint/internal/command/batch"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs/announce"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

const barWidth = 20

func parseShard(v string, to *batch.Shard) error {
	index, count, _ := strings.Cut(v, "/")
	i, indexErr := strconv.ParseUint(index, 10, 31)
	n, countErr := strconv.ParseUint(count, 10, 31)
	if indexErr != nil || countErr != nil || n == 0 || i > n {
		return fmt.Errorf("%q must be I/N, with I from 0 to N-1 or from 1 to N", v)
	}
	*to = batch.Shard{Index: int(i), Count: int(n)}
	return nil
}

func (a *app) batch() *command {
	defaults := &job{}
	runner := &batch.Runner{}
	shard := batch.Shard{Count: 1}
	own := []*option{
		toggle("resume", "go on with the last round: skip each task that is unchanged and proven", &runner.Resume),
		toggle("fail-fast", "start no more tasks after one fails", &runner.FailFast),
		count("retries", "try a task again this often after a transient failure", 0, &runner.Retries),
		span("until", "when the bank is spent, sleep to a reset that comes within this long of the start", &runner.Until),
		valued("shard", "I/N", "run every Nth task, for one of N machines", func(v string) error { return parseShard(v, &shard) }),
	}
	return &command{
		name: "batch", summary: "run the tasks of a JSON, JSONC or TOML file", args: "FILE", least: 1, most: 1,
		about:   "Every task is checked before any starts. The flags from --permission-mode on are defaults for the tasks.",
		example: "chokepoint batch night.toml --permission-mode acceptEdits --retries 2 --until 8h",
		options: append(own, defaults.options(a, "prompt-file", "artifact", "name", "print")...),
		run: func(args []string) (err error) {
			if runner.Host, err = a.guardedHost(); err != nil {
				return err
			}
			ctx := a.interruptible()
			jobs, err := a.vet(ctx, runner.Host, args[0], defaults)
			if err != nil {
				return err
			}
			if defaults.dryRun {
				return a.printPlan(shard.Of(jobs))
			}

			path, _ := filepath.Abs(args[0])
			runner.Journal = filepath.Join(runner.Host.Registry.BatchDir(), text.Digest(host.RealPath(path))+".jsonl")
			var fromStdin []*batch.Job
			if args[0] == "-" {
				fromStdin = jobs
			}
			source := batch.Source(runner.Journal, defaults.Request, fromStdin)
			release, err := batch.Claim(ctx, runner.Host, source, shard, defaults.Wait)
			if err != nil {
				return a.refuseBatch(defaults, fault.From(err, fault.Config))
			}
			defer release()

			return a.runBatch(ctx, runner, shard.Of(jobs), defaults)
		},
	}
}

func (a *app) vet(ctx context.Context, h *host.Host, path string, defaults *job) ([]*batch.Job, error) {
	data, err := a.readTasks(ctx, path, cmp.Or(defaults.Timeout, h.Policy(defaults.Role).Timeout))
	if err != nil {
		return nil, a.refused(err)
	}
	file, malformed, err := batch.Parse(data, path)
	if err != nil {
		return nil, a.refused(err)
	}
	d := a.dispatcher()
	d.Adopt = false
	// The file's text goes to each task's provider.
	if defaults.PromptSources = host.Regular(a.env.Expand(path)); path == "-" {
		defaults.PromptSources = host.Redirected(a.Stdin)
	}
	jobs, faults := batch.Vet(ctx, d, file, malformed, defaults.Request)
	if len(faults) == 0 {
		return jobs, nil
	}
	a.speakUp()
	for _, e := range faults {
		a.say(e.Message)
	}
	refusal := fault.New(faults[0].Reason, "%s has %s, so nothing was started", path, plural(len(faults), "fault"))
	refusal.Signal = faults[0].Signal
	return nil, a.refuseBatch(defaults, refusal, faults...)
}

// refuseBatch reports a batch that started nothing, for one cause or for several faults.
func (a *app) refuseBatch(defaults *job, refusal *fault.Error, faults ...*fault.Error) error {
	if !defaults.dryRun {
		state.Locate(a.env).LogRefusal(refusal, defaults.Role, defaults.Ticket)
	}
	if len(faults) == 0 {
		faults = []*fault.Error{refusal}
	}

	answer := struct {
		Status string         `json:"status"`
		Faults []*fault.Error `json:"faults"`
	}{announce.Refused, faults}
	return cmp.Or[error](a.answer(answer, ""), refusal)
}

func (a *app) readTasks(ctx context.Context, path string, limit time.Duration) ([]byte, error) {
	ctx, cancel := text.Within(ctx, limit)
	defer cancel()
	if path != "-" {
		return text.ReadFile(ctx, a.env.Expand(path), batch.MaxFile)
	}

	data, err := text.Read(ctx, a.Stdin, batch.MaxFile)
	if err != nil {
		return nil, fmt.Errorf("the task file on stdin: %w", text.Cause(err))
	}
	return data, nil
}

func (a *app) printPlan(jobs []*batch.Job) error {
	type planned struct {
		Index          int    `json:"index"`
		Task           string `json:"task"`
		Lane           string `json:"lane"`
		Role           string `json:"role"`
		PermissionMode string `json:"permission_mode"`
		Model          string `json:"model"`
		Evidence       string `json:"evidence"`
	}
	rows := [][]string{{"TASK", "LANE", "ROLE", "MODE", "MODEL", "EVIDENCE", "PROMPT"}}
	for _, j := range jobs {
		r := j.Request
		p := planned{j.Index, j.ID, cmp.Or(r.Lane, a.env.Get(envvar.Lane), lane.Native), r.Role, r.PermissionMode, r.Model, cmp.Or(strings.Join(r.Artifacts, ", "), "the reply")}
		rows = append(rows, []string{p.Task, p.Lane, dash(p.Role), p.PermissionMode, dash(p.Model), p.Evidence, text.Line(r.Prompt, 40)})
		if err := a.answer(p, ""); err != nil {
			return err
		}
	}
	if a.json {
		return nil
	}
	return a.printf("%s", table(rows))
}

func (a *app) runBatch(ctx context.Context, runner *batch.Runner, jobs []*batch.Job, defaults *job) error {
	launcher, order, err := a.order(defaults)
	if err != nil {
		return err
	}
	var results []batch.Result
	runner.Dispatch = func(ctx context.Context, req chokepoint.Request, callOff <-chan struct{}, launched func(chokepoint.Launch)) announce.Outcome {
		task := order
		task.Request = req
		return launcher.Run(ctx, task, callOff, launched)
	}
	runner.Ended = func(r batch.Result) {
		results = append(results, r)
		a.sayCheckOutput("the check of task "+r.Task, r.VerifyOutput)
		if a.json {
			err = cmp.Or(err, a.printJSON(r))
		}
	}
	runner.Changed = func(running []*batch.Job) {
		var names []string
		for _, j := range running {
			names = append(names, j.ID)
		}
		filled := barWidth * len(results) / max(1, len(jobs))
		a.progress(fmt.Sprintf("[%s%s] %d/%d · running: %s", strings.Repeat("#", filled), strings.Repeat("-", barWidth-filled),
			len(results), len(jobs), cmp.Or(strings.Join(names, ", "), "nothing")))
	}

	halt, refusal := runner.Run(ctx, jobs)
	if refusal != nil {
		return a.refuseBatch(defaults, fault.From(refusal, fault.Config))
	}
	slices.SortFunc(results, func(x, y batch.Result) int { return x.Index - y.Index })
	return errors.Join(a.sumUp(results, len(jobs), halt), err)
}

// sumUp succeeds only if each of the batch's tasks has a result that proves it.
func (a *app) sumUp(results []batch.Result, tasks int, halt *fault.Error) (err error) {
	rows := [][]string{{"TASK", "STATUS", "REASON", "RUN", "TIME", "COST", "HINT"}}
	proven, later := 0, 0
	cost, estimated := 0.0, false
	for _, r := range results {
		cost += r.CostUSD
		estimated = estimated || r.CostEstimated
		if r.Proven() {
			proven++
		} else if r.Status == batch.TryLater {
			later++
		}
		rows = append(rows, []string{
			r.Task, r.Status, dash(string(r.Reason)), dash(short(r.Run)), text.Span(time.Duration(r.DurationMS) * time.Millisecond),
			text.Dollars(r.CostUSD, r.CostEstimated), r.Hint,
		})
	}
	summary := fmt.Sprintf("%d of %s proven; cost %s", proven, plural(tasks, "task"), text.Dollars(cost, estimated))
	status := registry.Completed
	if proven < tasks {
		status = registry.Incomplete
	}
	if err := errors.Join(a.step.Output("status", string(status), "cost_usd", fmt.Sprint(cost)), a.step.Summarize("chokepoint batch: "+summary, rows)); err != nil {
		a.warn("cannot write the step's summary: " + err.Error())
	}
	if proven < tasks {
		a.speakUp()
	}
	if !a.json && !a.quiet {
		err = a.printf("%s", table(rows))
	}
	if proven == tasks {
		a.say(summary)
		return err
	}
	code := fault.ExitFailed
	if halt != nil {
		a.say("stopped early: " + halt.Message)
		code = halt.ExitCode()
	}
	// "Try later" must mean that trying later would finish the job.
	if proven+later == tasks {
		code = fault.ExitTryLater
	} else if code == fault.ExitTryLater {
		code = fault.ExitFailed
	}
	if later > 0 {
		summary += fmt.Sprintf("; %d to try later, with --resume", later)
	}
	a.annotate(summary, "title", "chokepoint batch")
	a.say(summary)
	return a.exitAs(code)
}
