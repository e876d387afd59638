package cli

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/command/delegate"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/runs/announce"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

func (a *app) worker() *command {
	j := &job{}
	var headless, headed, terminal bool
	return &command{
		name: "claude-worker", summary: "start a long-lived session, headed or in the background, through every gate", args: "[< PROMPT]",
		about:   "It runs on this terminal unless --terminal or --headless is given. A name that is already running is a no-op.",
		example: `echo "Watch the build" | claude-worker --headless --name builder --permission-mode acceptEdits`,
		options: append([]*option{
			toggle("headless", "run in the background with claude --bg (or WORKER_SESSION_HEADLESS=1)", &headless),
			toggle("headed", "run on a terminal, whatever WORKER_SESSION_HEADLESS says", &headed),
			toggle("terminal", "open the terminal that [worker] in the config file names", &terminal),
			word("autocompact", "TOKENS", "the auto-compact window, or auto (default 200000)", &j.Autocompact),
		}, j.options(a, "json-schema-file", "isolated", "max-turns", "max-budget-usd", "idle-timeout", "print")...),
		misused: a.misdispatched(j),
		run: func([]string) error {
			headed = headed || terminal || slices.Contains(a.Args, "--headless=false")
			if headless && headed {
				return a.refuse(j, fault.New(fault.Usage, "--headless cannot go with --headed or --terminal; drop one"))
			}
			j.Shape, j.PromptFrom = chokepoint.Headed, a.piped()
			if headless || !headed && a.env.Get(envvar.WorkerHeadless) == "1" {
				j.Shape = chokepoint.Background
			}
			ctx := a.interruptible()
			switch {
			case j.dryRun:
				return a.plan(ctx, a.dispatcher(), j)
			case j.Shape == chokepoint.Background || terminal:
				return a.detach(ctx, j, terminal)
			}
			return a.concludeWorker(j, a.carryOut(ctx, a.dispatcher(), j))
		},
	}
}

func (a *app) concludeWorker(j *job, o announce.Outcome) error {
	if !j.AlreadyRunning(o.Problem) {
		return a.conclude(j, o)
	}
	a.say(j.Name + " is already running, so nothing was started and no prompt was sent; chokepoint send reaches it")
	return a.answer(struct {
		Status string `json:"status"`
		Name   string `json:"name"`
	}{"already-running", j.Name}, "")
}

// order is a job for another process. The session's marks stay behind: that
// process may be outside the session's tree, and we have run the guard here.
func (a *app) order(j *job) (delegate.Launcher, delegate.Order, error) {
	dir, dirErr := os.Getwd()
	path, err := self()
	order := delegate.Order{Environ: claude.WithoutSession(a.env).List(), Dir: dir, Request: j.Request, MetricsDir: j.metricsDir}
	order.Outputs = slices.Concat(host.Redirected(a.Stdout), host.Redirected(a.Stderr))
	return delegate.Launcher{Self: path, Warn: a.warn}, order, cmp.Or(dirErr, err)
}

// detach starts a worker whose supervisor outlives this command.
func (a *app) detach(ctx context.Context, j *job, inTerminal bool) error {
	d := a.dispatcher()
	d.Adopt = false
	if faults := d.Check(ctx, &j.Request); len(faults) > 0 {
		return a.refuse(j, faults[0])
	}
	h, err := a.host()
	var terminal []string
	if err == nil && inTerminal {
		terminal, err = terminalCommand(h, j)
	}
	launcher, order, orderErr := a.order(j)
	if err = cmp.Or(err, orderErr); err != nil {
		return a.refuse(j, fault.From(err, fault.Config))
	}
	launch, outcome := launcher.Detach(ctx, order, terminal, h.Dirs)
	if launch == nil {
		return a.concludeWorker(j, outcome)
	}
	switch a.reportStep(outcome); {
	case a.quiet && !a.json:
		return nil
	case inTerminal:
		return a.answer(launch.Record, "headless=0 pid=%d session-id=%s name=%s\n", launch.Record.WorkerPID, launch.Record.SessionID, j.Name)
	}
	return a.answer(launch.Record, "%s\n", launch)
}

func terminalCommand(h *host.Host, j *job) ([]string, error) {
	command := slices.Clone(h.Worker.Terminal)
	if len(command) == 0 {
		return nil, fault.New(fault.Config, `--terminal needs one under [worker] in the config file, such as terminal = ["tmux", "new-session", "-d", "-s", "{name}"]`)
	}
	cwd, _ := os.Getwd()
	for i, word := range command {
		command[i] = strings.NewReplacer("{name}", j.Name, "{cwd}", cmp.Or(j.Cwd, j.Worktree, cwd)).Replace(word)
	}
	program, found := supervise.LookPath(h.Env.Expand(command[0]), h.Env.Get(envvar.Path))
	if !found {
		return nil, fault.New(fault.Config, "worker.terminal names %s, which is not on PATH; install it, or name another", command[0])
	}
	return append([]string{program}, command[1:]...), nil
}
