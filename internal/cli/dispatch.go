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

	"github.com/chokepoint-cli/chokepoint/internal/cli/console"
	"github.com/chokepoint-cli/chokepoint/internal/command/announce"
	"github.com/chokepoint-cli/chokepoint/internal/command/delegate"
	"github.com/chokepoint-cli/chokepoint/internal/confine"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// dispatch holds the flags that are shared by the commands which start a run.
type dispatch struct {
	*app
	request    job.Request
	printReply bool
	dryRun     bool
	metricsDir string
	// options are the flags that fill in the request.
	options []*option
}

// runFlags returns a flag for each option of a run that the command takes.
func (d *dispatch) runFlags(takes func(*job.Option) bool) []cli.Flag {
	var flags []cli.Flag
	for i := range job.Options {
		o := &job.Options[i]
		if !takes(o) {
			continue
		}

		f := valued(o.Flag, o.Placeholder(), o.Help, func(value string) error {
			return o.Set(&d.request, value, d.env)
		})
		f.subject = string(o.Subject)
		f.addsUp = o.AddsUp()
		if o.Flag == "verify" {
			f.ifEmpty = "--verify is empty, so nothing is checked"
		}
		if o.Flag == "review" {
			f.ifEmpty = "--review is empty, so nothing is reviewed"
		}
		f.needsValue = o.Flag == "branch" || o.Flag == "done-when" // or an unset variable would change where the run works, or ends
		flags = append(flags, f)
		d.options = append(d.options, f)
	}
	return flags
}

// oneShotFlags returns the flags of a one-shot run, except the named ones.
func (d *dispatch) oneShotFlags(without ...string) []cli.Flag {
	return d.runFlags(func(o *job.Option) bool { return o.For != job.Workers && !slices.Contains(without, o.Flag) })
}

func (d *dispatch) printFlag() []cli.Flag {
	return []cli.Flag{toggle("print", "print the reply", &d.printReply)}
}

func (d *dispatch) outputFlags() []cli.Flag {
	return []cli.Flag{
		jsonOption(d.app),
		toggle("quiet", "say nothing unless it fails", &d.Quiet),
		detailedOption(d.app),
		word("metrics-dir", "DIR", "keep a Prometheus textfile for the role here", &d.metricsDir),
		toggle("dry-run", "show what would happen, and spend nothing", &d.dryRun),
	}
}

// onUsageError logs and reports a bad command line like any other refusal.
func (d *dispatch) onUsageError(_ *cli.Context, err error, _ bool) error {
	return d.refuse(fault.From(err, fault.Usage))
}

// refuse reports a refusal that came before the pipeline.
func (d *dispatch) refuse(refusal *fault.Error) error {
	outcome := announce.For(d.request, registry.Row{}, refusal)
	if !d.dryRun {
		d.dirs().LogRefusal(refusal, d.request.Labels(d.env))
		d.tellOutside(outcome)
	}
	return d.conclude(outcome)
}

// runHere runs a one-shot request in this process, and reports it.
func (d *dispatch) runHere() error {
	ctx := d.Interruptible()
	pipeline := d.pipeline()
	if d.dryRun {
		return d.plan(ctx, pipeline)
	}
	if d.CanShowProgress() {
		pipeline.OnProgress = d.showProgress
	}
	pipeline.OnRound = d.sayRound
	return d.conclude(d.carryOut(ctx, pipeline))
}

func (d *dispatch) showProgress(p execute.Progress) {
	line := fmt.Sprintf("%s: %s", d.Name(), p.Elapsed.Truncate(time.Second))
	if p.Round > 0 {
		line += fmt.Sprintf(" · round %d of %d", p.Round, p.Rounds)
	}
	line += fmt.Sprintf(" · turn %d · %s", p.Turn, cmp.Or(p.Tool, "thinking"))
	if p.CostUSD > 0 {
		line += fmt.Sprintf(" · $%.2f", p.CostUSD)
	}
	d.Progress(line)
}

func (d *dispatch) sayRound(row registry.Row) {
	d.Say(row.Progress() + ": " + describeRound(row.Rounds[len(row.Rounds)-1]))
}

func describeRound(round registry.Round) string {
	switch {
	case round.Changes.HasLanded():
		return fmt.Sprintf("committed %.12s: %s", round.Changes.Commit, round.Summary)
	case round.Status == registry.Completed:
		return "nothing is left to do"
	}
	return cmp.Or(round.Hint, string(round.Status))
}

func (d *dispatch) carryOut(ctx context.Context, pipeline *stage.Pipeline) announce.Outcome {
	row, err := pipeline.Dispatch(ctx, d.request)
	outcome := announce.For(d.request, row, err)
	d.tellOutside(outcome)
	return outcome
}

func (d *dispatch) tellOutside(outcome announce.Outcome) {
	config, _ := d.config() // a broken config has no [notify]
	outside := announce.Outside{Config: config, Ancestry: d.Ancestry, MetricsDir: d.metricsDir, Warn: d.Warn}
	outside.Tell(d.request, outcome)
}

// order prepares the request for a supervisor in another process, and the launcher that starts that process.
func (d *dispatch) order() (delegate.Launcher, delegate.Order, error) {
	order, orderErr := delegate.NewOrder(d.env, d.request, d.Stdout, d.Stderr)
	order.MetricsDir = d.metricsDir
	path, err := self()
	return delegate.Launcher{Self: path, Warn: d.Warn}, order, cmp.Or(orderErr, err)
}

// conclude prints an outcome and gives its exit code.
func (d *dispatch) conclude(o announce.Outcome) error {
	printErr := d.print(o)
	reportStep(d.app, o)
	if o.Problem != nil || printErr != nil {
		d.SpeakUp()
	}

	reason, hint := o.Cause()
	switch {
	case o.Problem != nil:
		d.Annotate(fmt.Sprintf("%s: %s (%s)", d.Name(), o.Status(), reason), hint)
		sayTestOutput(d.app, "--verify", o.Row.VerifyOutput)
		d.Say(hint)
	case reason == fault.Green:
		d.Say(hint)
	case hint != "":
		d.Warn(hint)
	}
	if printErr != nil {
		d.Say(printErr.Error())
	}
	if c := o.Row.Changes; c.HasLanded() {
		d.Say(fmt.Sprintf("committed %.12s to %s: %s", c.Commit, c.Branch, c.Size()))
	}
	if o.Row.ID != "" {
		sayStatus(d.app, &o.Row)
	}

	switch {
	case o.Problem != nil:
		return d.exitFor(o.Problem)
	case printErr != nil:
		return d.exitFor(fault.From(printErr, fault.NoResult))
	}
	return nil
}

func (d *dispatch) print(o announce.Outcome) error {
	var err error
	if d.printReply {
		err = d.PrintReply(o.Row.Answer.Text)
	}
	if d.JSON {
		err = errors.Join(err, d.PrintJSON(o.WithAnswer().Public()))
	}
	return err
}

// dryRunAnswer is what --dry-run --json prints.
type dryRunAnswer struct {
	stage.DryRun
	Options []optionSource `json:"options"`
}

func (d *dispatch) plan(ctx context.Context, pipeline *stage.Pipeline) error {
	plan, refusal := pipeline.DryRun(ctx, d.request)
	var rows [][]string
	for _, g := range plan.Gates {
		if g.Passed {
			rows = append(rows, []string{g.Gate, "pass", g.Detail})
		} else {
			rows = append(rows, []string{g.Gate, "REFUSED"})
		}
	}

	config, _ := d.config() // the pipeline has refused a broken one
	if plan.Confinement == nil {
		d.request = d.request.WithoutDefaults(confine.AllowFlags...)
	}
	sources := d.sourcesOf(d.request, config.Secrets(), nil)

	report := console.Table(rows)
	if len(config.Projects) > 0 {
		report += sourceTable(sources)
	}
	if refusal == nil {
		report += "argv: " + text.Quote(plan.Argv...) + "\n"
		report += "stripped: " + cmp.Or(strings.Join(plan.Stripped, " "), "nothing") + "\n"
	}
	if c := plan.Confinement; refusal == nil && c != nil {
		report += "read: " + text.Quote(c.Read...) + "\n"
		report += "write: " + text.Quote(c.Write...) + "\n"
		report += "hosts: " + strings.Join(c.Hosts, " ") + "\n"
		if d.request.Branch != "" || d.request.OnlyRehearses {
			report += "worktree: the run gets a copy in place of the checkout, whose files it cannot reach\n"
		}
	}
	return cmp.Or(d.Answer(dryRunAnswer{plan, sources}, "%s", report), refusal)
}

// sayTestOutput prints the last lines of a failed check's output. The hint has none of them.
func sayTestOutput(a *app, check string, lines []string) {
	if len(lines) > 0 {
		a.Say(check + " ended with:\n  " + strings.Join(lines, "\n  "))
	}
}

// sayStatus prints the last line of stderr after a launch. Callers parse it: id comes first and registry last.
func sayStatus(a *app, row *registry.Row) {
	a.Say(fmt.Sprintf("id=%s status=%s artifact_check=%s registry=%s",
		row.ID, row.Status, row.Verdict(), rowPath(a, row)))
}

// rowPath returns the path of a run's row, or "" for a refusal.
func rowPath(a *app, row *registry.Row) string {
	if row.ID == "" {
		return ""
	}
	return registry.Registry(a.dirs().Registry).RowPath(row.ID)
}

func reportStep(a *app, o announce.Outcome) {
	if err := a.Step.Report(o, rowPath(a, &o.Row)); err != nil {
		a.Warn("cannot write the step's outputs: " + err.Error())
	}
}
