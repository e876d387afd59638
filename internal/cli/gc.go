package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/command/waiting"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

func gcCommand(a *app) *cli.Command {
	var age time.Duration
	var dryRun bool
	olderThan := span("older-than", "required: how long ago", &age)

	return &cli.Command{
		Name:      "gc",
		Usage:     "delete the records of runs that ended long ago, unless they wait for you",
		UsageText: "chokepoint gc --older-than 30d --dry-run",
		Flags:     []cli.Flag{olderThan, toggle("dry-run", "only list them", &dryRun), jsonOption(a)},
		Action: func(*cli.Context) error {
			if !olderThan.IsSet() {
				return errors.New("--older-than is required, such as --older-than 30d")
			}

			config := a.tolerantConfig()
			ctx := a.Interruptible()
			tracker := runs.Track(config)
			if !dryRun {
				tracker.Recover(ctx, runs.FilterLimit, a.Warn)
			}
			entries, err := waiting.Finder{Config: config, IgnoresCurrent: true, Warn: a.Warn}.List(ctx)
			if err != nil {
				return err
			}

			cutoff := time.Now().Add(-age)
			if dryRun {
				return listExpired(ctx, a, tracker, cutoff, waiting.Runs(entries))
			}
			return collect(ctx, a, tracker, cutoff, waiting.Runs(entries))
		},
	}
}

func listExpired(ctx context.Context, a *app, tracker *runs.Tracker, cutoff time.Time, spared map[string]bool) error {
	rows, err := tracker.Expired(ctx, cutoff, spared)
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
	return a.Printf("%swould remove %s\n", strings.Join(lines, ""), text.Plural(len(lines), "run"))
}

func collect(ctx context.Context, a *app, tracker *runs.Tracker, cutoff time.Time, spared map[string]bool) error {
	rows, err := tracker.Collect(ctx, cutoff, spared, a.Warn)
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
	return a.Printf("removed %s\n", text.Plural(removed, "run"))
}
