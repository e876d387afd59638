package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/command/bank"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

func bankCommand(a *app) *cli.Command {
	var q bank.Question
	var check bool
	return &cli.Command{
		Name:  "bank-preflight",
		Usage: "say in one word whether we may spend",
		Description: "It prints PROCEED, SKIPPED-BANK, SKIPPED-FLEET, BANK-STALE or BANK-UNKNOWN.\n" +
			"Without --check it exits 0. A missing or stale reading is refreshed with one minimal turn.",
		UsageText: "bank-preflight --check && ./nightly.sh",
		Flags: []cli.Flag{
			toggle("check", "exit 75 unless the verdict is PROCEED", &check),
			word("lane", "LANE", "whose bank (default CHOKEPOINT_BANK_LANE, CHOKEPOINT_CLAUDE_LANE, else native)", &q.Lane),
			word("profile", "DIR", "use the login in this CLAUDE_CONFIG_DIR", &q.Profile),
			word("model", "MODEL", "also apply the limits that this model has to itself", &q.Model),
			jsonOption(a),
		},
		Subcommands: []*cli.Command{statusLineCommand(a)},
		Action:      func(*cli.Context) error { return askBank(a, q, check) },
	}
}

func askBank(a *app, q bank.Question, check bool) error {
	if err := a.checkSeams(); err != nil {
		return err
	}
	config, err := a.config()
	ctx := a.Interruptible()

	var answer bank.Answer
	if err != nil { // a broken config gets a verdict too
		answer.Report = preflight.Unusable(err)
	} else {
		answer = bank.Asker{Config: config, Say: a.Say, Warn: a.Warn}.Ask(ctx, q)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}

	line := admit.New(config, a.Warn).Banks.Log(answer.Report, "")
	if answer.FiveHour != nil || answer.SevenDay != nil {
		a.Say(fmt.Sprintf("leg=%s five_hour=%s seven_day=%s age=%ss",
			line.Leg, answer.FiveHour, answer.SevenDay, cmp.Or(line.Age, "?")))
	}
	a.Say(answer.Detail)
	err = a.Answer(answer, "%s\n", answer.Verdict)
	if check && answer.Verdict != preflight.Proceed {
		return cmp.Or[error](err, exit(fault.ExitTryLater))
	}
	return err
}

func statusLineCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "statusline",
		Usage:     "feed the bank from Claude Code's status-line JSON, and print a usage line",
		ArgsUsage: "< JSON",
		UsageText: `in ~/.claude/settings.json:  "statusLine": {"type": "command", "command": "bank-preflight statusline"}`,
		Action: func(*cli.Context) error {
			status, err := feedBank(a)
			if err != nil { // a status line must not fail
				a.Warn("the bank was not fed: " + err.Error())
			}
			return a.Printf("%s\n", describeUsage(status))
		},
	}
}

func feedBank(a *app) (preflight.Status, error) {
	data, err := text.Read(context.Background(), a.Stdin, text.MiB)
	if err != nil {
		return preflight.Status{}, err
	}
	status, err := claudecli.ReadStatusLine(data)
	if status.FiveHour == nil && status.SevenDay == nil {
		return status, err
	}

	config, err := a.config()
	if err != nil {
		return status, err
	}
	return status, bank.Feed(config, status)
}

func describeUsage(status preflight.Status) string {
	var windows []string
	if status.FiveHour != nil {
		windows = append(windows, fmt.Sprintf("5h %.0f%%", status.FiveHour.Percent))
	}
	if status.SevenDay != nil {
		windows = append(windows, fmt.Sprintf("7d %.0f%%", status.SevenDay.Percent))
	}
	return cmp.Or(strings.Join(windows, " · "), "usage n/a")
}
