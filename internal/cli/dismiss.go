package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/command/waiting"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
)

func dismissCommand(a *app) *cli.Command {
	var place runs.Place
	return &cli.Command{
		Name:        "dismiss",
		Usage:       "take a branch, a held change or a question off the report",
		ArgsUsage:   "BRANCH|TASK|ID...",
		Description: "It deletes nothing. A branch is listed again once a run commits to it.",
		UsageText:   "chokepoint dismiss 9b1f04c2 bot/old",
		Flags:       []cli.Flag{repoOption(a, &place), jsonOption(a)},
		Action: action(func(args []string) error {
			dismissed, err := a.finder(a.recoveredConfig(), place).Dismiss(a.Interruptible(), args)
			if err != nil {
				return err
			}

			var lines strings.Builder
			for _, entry := range dismissed {
				fmt.Fprintf(&lines, "dismissed %s: %s\n", entry.Subject(), cmp.Or(entry.Summary, "-"))
			}
			return a.Answer(dismissed, "%s", &lines)
		}),
	}
}

// finder finds what waits, for a user who is in the working directory.
func (a *app) finder(config *policy.Config, place runs.Place) waiting.Finder {
	here, _ := os.Getwd() // without it, each command names its repository
	return waiting.Finder{Config: config, Place: place, Here: here, Warn: a.Warn}
}
