package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/command/audit"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/runs/announce"
)

func (a *app) audit() *command {
	var annotations bool
	return &command{
		name: "audit", summary: "list the scripts that start claude unattended outside the chokepoint", args: "[PATH...]", most: many,
		about:   "It reads shell scripts, crontabs, systemd units and GitHub workflows, and exits 1 on a finding.\nA comment \"# chokepoint:allow REASON\" on or above a call waives it.",
		example: "chokepoint audit ~/src/app /etc/cron.d",
		options: []*option{a.jsonOption(), toggle("github", "print GitHub annotations (the default under GitHub Actions)", &annotations)},
		run: func(paths []string) error {
			if len(paths) == 0 {
				paths = []string{"."}
			}
			findings, scripts, err := audit.Run(context.Background(), a.env, paths)
			if err != nil {
				a.say(err.Error())
				return exitTrouble
			}
			var report, marks strings.Builder
			for _, f := range findings {
				fmt.Fprintf(&report, "%s:%d: %s\n", strings.ReplaceAll(f.File, "\n", `\n`), f.Line, f.Message())
				marks.WriteString(announce.Annotation(f.Message(), "file", f.File, "line", fmt.Sprint(f.Line), "title", "chokepoint audit"))
			}
			if err = a.answer(findings, "%s", &report); err == nil && !a.json && (annotations || a.step.Active) {
				err = a.write(marks.String())
			}
			if a.say(fmt.Sprintf("%s in %s", plural(len(findings), "finding"), plural(scripts, "script"))); len(findings) > 0 {
				return exit(fault.ExitFailed)
			}
			return err
		},
	}
}
