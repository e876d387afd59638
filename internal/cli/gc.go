package cli

import (
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

func (a *app) gc() *command {
	age := time.Duration(-1)
	var dryRun bool
	return &command{
		name: "gc", summary: "delete the records of runs that ended long ago", example: "chokepoint gc --older-than 30d --dry-run",
		options: []*option{span("older-than", "required: how long ago", &age), toggle("dry-run", "only list them", &dryRun), a.jsonOption()},
		run: func([]string) error {
			if age < 0 {
				return errors.New("--older-than is required, such as --older-than 30d")
			}
			rows, err := a.tolerantHost().Collect(a.interruptible(), time.Now().Add(-age), dryRun)
			if err != nil {
				return err
			}
			if a.json {
				return a.printRows(rows)
			}
			return a.printCollected(rows, dryRun)
		},
	}
}

func (a *app) printCollected(rows iter.Seq[*registry.Row], dryRun bool) error {
	var lines strings.Builder
	count := 0
	for row := range rows {
		count++
		if !dryRun {
			continue
		}

		fmt.Fprint(&lines, row.ID, " ", row.DispatchedAt, " ", row.Status)
		if row.ShortID != "" {
			lines.WriteString(", unless its git worktree holds work")
		}
		lines.WriteString("\n")
	}

	if dryRun {
		return a.printf("%swould remove %s\n", &lines, plural(count, "run"))
	}
	return a.printf("removed %s\n", plural(count, "run"))
}
