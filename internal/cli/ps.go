package cli

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/cli/console"
	"github.com/chokepoint-cli/chokepoint/internal/command/bank"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

const watchInterval = 2 * time.Second

func psCommand(a *app) *cli.Command {
	var filter runs.Filter
	var watch bool
	return &cli.Command{
		Name:      "ps",
		Usage:     "list what is running and queued, with what needs attention first",
		UsageText: "chokepoint ps --since 24h --role review",
		Flags: []cli.Flag{
			toggle("all", "ended runs too", &filter.All),
			deadline("since", "also the runs that ended this recently", &filter.Since),
			word("role", "ROLE", "only this role", &filter.Role),
			repoOption(a, &filter.Place),
			word("lane", "LANE", "only this lane", &filter.Lane),
			statusOption(&filter.Status),
			toggle("cluster", "what runs on every host that uses the [shared] server", &filter.Cluster),
			toggle("watch", "redraw every two seconds", &watch),
			jsonOption(a),
		},
		Action: func(*cli.Context) error {
			config := a.recoveredConfig()
			if watch {
				return watchRuns(a, config, filter)
			}
			return listRuns(context.Background(), a, config, filter)
		},
	}
}

func repoOption(a *app, place *runs.Place) *option {
	return valued("repo", "DIR", "only the repository that this folder is in", func(dir string) error {
		return place.SetRepository(a.env.Expand(dir))
	})
}

func statusOption(to *registry.Status) *option {
	return valued("status", "STATUS", "only this status, or with failed every ending but completed",
		func(value string) error {
			valid := append([]registry.Status{runs.AnyFailure}, registry.Statuses...)
			*to = registry.Status(value)
			if !slices.Contains(valid, *to) {
				return fmt.Errorf("%q is unknown; valid: %v", value, valid)
			}
			return nil
		})
}

func watchRuns(a *app, config *policy.Config, filter runs.Filter) error {
	ctx := a.Interruptible()
	for {
		a.ClearScreen()
		if err := listRuns(ctx, a, config, filter); err != nil {
			return err
		}

		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchInterval):
		}
	}
}

func listRuns(ctx context.Context, a *app, config *policy.Config, filter runs.Filter) error {
	rows, claims, err := runs.Track(config).List(ctx, filter)
	if err != nil {
		return err
	}
	if a.JSON {
		return a.PrintRows(rows)
	}

	body := runTable(rows, filter.Cluster)
	if server, _ := config.Server(); server != nil && !filter.Cluster { // the caps are counted there
		claims, err = server.List()
	}
	if err != nil {
		a.Warn(err.Error())
		return a.Printf("%s", body)
	}
	return a.Printf("%s\n%s", capacityLine(config, claims), body)
}

func runTable(rows iter.Seq[*registry.Row], cluster bool) string {
	lastColumn := "NOTE"
	if cluster {
		lastColumn = "HOST"
	}

	lines := [][]string{{"ID", "NAME", "MODE", "ROLE", "LANE", "STATUS", "TIME", lastColumn}}
	for row := range rows {
		lines = append(lines, []string{
			shortID(row.ID),
			orDash(row.Name),
			cmp.Or(string(row.Mode), "shell"),
			orDash(row.Role),
			orDash(row.Lane),
			string(row.Status),
			elapsed(row),
			noteOn(row),
		})
	}

	if len(lines) == 1 {
		return "nothing to list\n"
	}
	return console.Table(lines)
}

func noteOn(row *registry.Row) string {
	note := cmp.Or(row.Host, row.Attention, string(row.Reason))
	if row.Progress() == "" {
		return note
	}
	return strings.TrimSuffix(row.Progress()+"; "+note, "; ")
}

func elapsed(row *registry.Row) string {
	start := row.DispatchedAt.Time()
	end := time.Now()
	if row.TerminalAt != nil {
		end = row.TerminalAt.Time()
	}

	if start.IsZero() || end.Before(start) {
		return "-"
	}
	return text.Span(end.Sub(start).Truncate(time.Second))
}

func capacityLine(config *policy.Config, claims []slot.Entry) string {
	held := map[slot.Key]int{}
	queued := 0
	for _, claim := range claims {
		if claim.Queued {
			queued++
			continue
		}
		for _, key := range claim.Holds {
			held[key]++
		}
	}

	return fmt.Sprintf("slots %d/%d · queued %d · fleet %d/%d · bank %s",
		held[slot.Dispatch], config.Limits("").Cap, queued, held[slot.Fleet], config.FleetCap(),
		describeReading(bank.LastReading(config, lane.Native, "")))
}

func describeReading(r preflight.Report) string {
	if r.Age == nil {
		return "no reading"
	}
	age := text.Span(time.Duration(*r.Age) * time.Second)
	return fmt.Sprintf("5h %s, 7d %s, %s old, %s", percent(r.FiveHour), percent(r.SevenDay), age, r.Verdict)
}

func percent(w *preflight.Window) string {
	if w == nil {
		return "n/a"
	}
	return w.String() + "%"
}
