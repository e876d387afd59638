package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs/announce"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

func (a *app) headless() *command {
	j := &job{}
	return &command{
		name: "claude-headless", summary: "run one claude -p job through every gate, and exit 0 only if it is proven", args: "< PROMPT",
		about:   "The prompt comes on stdin. Say what proves the work with --artifact or --expect-reply.",
		example: `echo "Write notes.md" | claude-headless --permission-mode acceptEdits --artifact notes.md`,
		options: j.options(a), misused: a.misdispatched(j),
		run: func([]string) error {
			j.PromptFrom = a.piped()
			return a.dispatch(a.interruptible(), j)
		},
	}
}

// misdispatched treats a bad command line as the refusal that it is.
func (a *app) misdispatched(j *job) func(*fault.Error) error {
	return func(e *fault.Error) error { return a.refuse(j, e) }
}

// refuse reports a refusal that came before the pipeline.
func (a *app) refuse(j *job, e *fault.Error) error {
	o := announce.Outcome{Row: registry.Row{Role: j.Role, Ticket: j.Ticket}, Problem: e}
	if !j.dryRun {
		host.Bare(a.env, a.warn).Dirs.LogRefusal(e, j.Role, j.Ticket)
		a.tellOutside(j, o)
	}
	return a.conclude(j, o)
}

func (a *app) dispatcher() *chokepoint.Dispatcher {
	d := &chokepoint.Dispatcher{Environ: a.Environ, Ancestry: a.Ancestry, Adopt: true, Warn: a.warn}
	d.Self, _ = self() // a run can do without
	return d
}

// dispatch runs a job in this process and reports it.
func (a *app) dispatch(ctx context.Context, j *job) error {
	d := a.dispatcher()
	if j.dryRun {
		return a.plan(ctx, d, j)
	}
	if a.width(a.Stderr) > 0 {
		d.OnProgress = func(p chokepoint.Progress) {
			line := fmt.Sprintf("%s: %s · turn %d · %s", a.name, p.Elapsed.Truncate(time.Second), p.Turn, cmp.Or(p.Tool, "thinking"))
			if p.CostUSD > 0 {
				line += fmt.Sprintf(" · $%.2f", p.CostUSD)
			}
			a.progress(line)
		}
	}
	return a.conclude(j, a.carryOut(ctx, d, j))
}

func (a *app) carryOut(ctx context.Context, d *chokepoint.Dispatcher, j *job) announce.Outcome {
	o := announce.Of(d.Dispatch(ctx, j.Request))
	if o.Row.ID == "" {
		o.Row.Role, o.Row.Ticket = j.Role, j.Ticket
	}
	if !j.AlreadyRunning(o.Problem) {
		a.tellOutside(j, o)
	}
	return o
}

// tellOutside serves [notify] and --metrics-dir.
func (a *app) tellOutside(j *job, o announce.Outcome) {
	h, err := host.Load(a.env, func(string) {})
	// A config that the seam guard has just refused must not get to run a command.
	if err == nil && (o.Problem == nil || o.Problem.Reason != fault.Seam || a.configIsBaseline(h)) {
		if err := announce.Notify(h, o); err != nil {
			a.warn(err.Error())
		}
	}
	if j.metricsDir != "" {
		var bank preflight.Report
		if o.Row.ID != "" || !o.Problem.Transient { // not from a server that has just failed to answer
			bank = storedReading(h, j.Lane, j.Profile)
		}
		if err := announce.Metrics(a.env.Expand(j.metricsDir), o, bank); err != nil {
			a.warn("cannot write to --metrics-dir: " + err.Error())
		}
	}
}

func (a *app) configIsBaseline(h *host.Host) bool {
	report, _ := host.Guard(a.env, a.Ancestry, "").Check()
	return report.Config == h.Path
}

// storedReading is a lane's bank as last recorded; nobody outside is asked.
func storedReading(h *host.Host, laneName, profile string) preflight.Report {
	route, err := h.Route(laneName, profile)
	if err != nil || route.Bank != lane.BankSubscription && route.Bank != lane.BankUSD {
		return preflight.Report{}
	}
	return h.BankOf(route, route.Model(), host.NoProbe).Check(context.Background())
}

// conclude prints an outcome and gives its exit code.
func (a *app) conclude(j *job, o announce.Outcome) error {
	reg := host.Bare(a.env, a.warn).Registry
	var err error
	if j.print {
		err = a.printReply(o.Row.Answer.Text)
	}
	if a.json {
		err = errors.Join(err, a.printJSON(o.WithAnswer().Public()))
	}
	a.reportStep(o)
	if o.Problem != nil || err != nil {
		a.speakUp()
	}
	if reason, hint := o.Cause(); o.Problem != nil {
		a.annotate(hint, "title", fmt.Sprintf("%s: %s (%s)", a.name, o.Status(), reason))
		a.sayCheckOutput("--verify", o.Row.VerifyOutput)
		a.say(hint)
	} else if hint != "" {
		a.warn(hint)
	}
	if err != nil {
		a.say(err.Error())
	}
	if o.Row.ID != "" {
		a.say(statusLine(&o.Row, reg.RowPath(o.Row.ID)))
	}
	if o.Problem != nil {
		return a.exitAs(o.Problem.ExitCode())
	} else if err != nil {
		return a.exitAs(fault.From(err, fault.NoResult).ExitCode())
	}
	return nil
}

// sayCheckOutput shows how a failed check ended. Its last line alone is in the hint.
func (a *app) sayCheckOutput(check string, lines []string) {
	if len(lines) > 1 {
		a.say(check + " ended with:\n  " + strings.Join(lines, "\n  "))
	}
}

func (a *app) reportStep(o announce.Outcome) {
	rowPath := ""
	if o.Row.ID != "" {
		rowPath = host.Bare(a.env, a.warn).Registry.RowPath(o.Row.ID)
	}
	if err := a.step.Report(o, rowPath); err != nil {
		a.warn("cannot write the step's outputs: " + err.Error())
	}
}

// statusLine ends stderr after a launch. Callers parse it: id comes first and registry last.
func statusLine(row *registry.Row, path string) string {
	return fmt.Sprintf("id=%s status=%s artifact_check=%s registry=%s", row.ID, row.Status, row.Verdict(), path)
}

// annotate goes to stderr, which the runner reads too and no caller captures as the reply.
func (a *app) annotate(message string, properties ...string) {
	if a.step.Active {
		a.stderr.post(announce.Annotation(message, properties...))
	}
}

// printReply leaves the reply as it is for a pipe or a file.
func (a *app) printReply(reply string) error {
	if reply == "" {
		return nil
	}

	reply = strings.TrimSuffix(reply, "\n") + "\n"
	if f, ok := a.Stdout.(*os.File); ok {
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
			return a.write(reply)
		} else if err == nil && info.Mode()&fs.ModeCharDevice != 0 {
			reply = text.Harmless(reply)
		}
	}
	return a.write(a.step.Fence(reply))
}

func (a *app) plan(ctx context.Context, d *chokepoint.Dispatcher, j *job) error {
	plan, refusal := d.Plan(ctx, j.Request)
	var rows [][]string
	for _, g := range plan.Gates {
		if g.Passed {
			rows = append(rows, []string{g.Gate, "pass", g.Detail})
		} else {
			rows = append(rows, []string{g.Gate, "REFUSED"})
		}
	}
	report := table(rows)
	if refusal == nil {
		report += fmt.Sprintf("argv: %s\nstripped: %s\n", text.Quote(plan.Argv...), cmp.Or(strings.Join(plan.Stripped, " "), "nothing"))
	}
	return cmp.Or(a.answer(plan, "%s", report), refusal)
}
