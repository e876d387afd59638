package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/runs"
)

func gcCommand(a *app) *cli.Command {
	var age time.Duration
	var dryRun bool
	olderThan := span("older-than", "required: how long ago", &age)

	return &cli.Command{
		Name:      "gc",
		Usage:     "delete the records of runs that ended long ago",
		UsageText: "chokepoint gc --older-than 30d --dry-run",
		Flags:     []cli.Flag{olderThan, toggle("dry-run", "only list them", &dryRun), jsonOption(a)},
		Action: func(*cli.Context) error {
			if !olderThan.IsSet() {
				return errors.New("--older-than is required, such as --older-than 30d")
			}

			tracker := runs.Track(a.tolerantConfig())
			cutoff := time.Now().Add(-age)
			if dryRun {
				return listExpired(a, tracker, cutoff)
			}
			return collect(a, tracker, cutoff)
		},
	}
}

func listExpired(a *app, tracker *runs.Tracker, cutoff time.Time) error {
	rows, err := tracker.Expired(a.Interruptible(), cutoff)
	if err != nil {
		return err
	}
	if a.JSON {
		return a.PrintRows(rows)
	}

	var lines []string
	for row := range rows {
		line := fmt.Sprintf("%s %s %s", row.ID, row.DispatchedAt, row.Status)
		if row.ShortID != "" {
			line += ", unless its git worktree holds work"
		}
		lines = append(lines, line+"\n")
	}
	return a.Printf("%swould remove %s\n", strings.Join(lines, ""), plural(len(lines), "run"))
}

func collect(a *app, tracker *runs.Tracker, cutoff time.Time) error {
	ctx := a.Interruptible()
	tracker.Recover(ctx, runs.FilterLimit, a.Warn)
	rows, err := tracker.Collect(ctx, cutoff, a.Warn)
	if err != nil {
		return err
	}
	if a.JSON {
		return a.PrintRows(rows)
	}

	removed := 0
	for range rows {
		removed++
	}
	return a.Printf("removed %s\n", plural(removed, "run"))
}
