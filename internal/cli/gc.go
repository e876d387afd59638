package cli

import (
	"errors"
	"fmt"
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
			var lines strings.Builder
			verb := "removed"
			if dryRun {
				verb = "would remove"
				for _, row := range rows {
					if fmt.Fprint(&lines, row.ID, " ", row.DispatchedAt, " ", row.Status); row.ShortID != "" {
						lines.WriteString(", unless its git worktree holds work")
					}
					lines.WriteString("\n")
				}
			}
			return a.answer(append([]*registry.Row{}, rows...), "%s%s %s\n", &lines, verb, plural(len(rows), "run"))
		},
	}
}
