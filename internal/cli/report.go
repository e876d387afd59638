package cli

import (
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/cli/console"
	"github.com/chokepoint-cli/chokepoint/internal/command/report"
	"github.com/chokepoint-cli/chokepoint/internal/command/waiting"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
)

func reportCommand(a *app) *cli.Command {
	period := 24 * time.Hour
	var page string
	var place runs.Place
	return &cli.Command{
		Name:      "report",
		Usage:     "list what waits for you, and sum up what was proven, failed and refused",
		UsageText: "chokepoint report --since 24h --html report.html",
		Flags: []cli.Flag{
			deadline("since", "how far back (default 24h)", &period),
			repoOption(a, &place),
			word("lane", "LANE", "only this lane", &place.Lane),
			word("html", "FILE", "also write one self-contained page", &page),
			jsonOption(a),
		},
		Action: func(*cli.Context) error { return printReport(a, period, place, page) },
	}
}

func printReport(a *app, period time.Duration, place runs.Place, page string) error {
	finder := a.finder(a.recoveredConfig(), place)
	if page != "" { // its reader may be in any folder
		finder.Here = ""
	}
	r, err := report.Build(a.Interruptible(), finder, period)
	if err != nil {
		return err
	}
	if page != "" {
		if err := r.WriteHTML(page); err != nil {
			return err
		}
	}

	out := r.WaitingLine() + "\n"
	if len(r.Waiting) > 0 {
		out += "\n" + console.Table(r.WaitingTable())
	}
	if slices.ContainsFunc(r.Waiting, func(e waiting.Entry) bool { return e.Kind == string(registry.Held) }) {
		out += "a held change may be a cheat, so read it first with chokepoint show RUN --diff\n"
	}
	out += "\n" + r.Headline() + "\n"
	for _, rows := range [][][]string{r.NeverStartedTable(), r.RoleTable(), r.ChangeTable(), r.ReasonTable()} {
		if len(rows) > 1 { // more than its heading
			out += "\n" + console.Table(rows)
		}
	}
	return a.Answer(r, "%s\n%s\n", out, r.BankLine())
}
