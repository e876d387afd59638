package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/command/announce"
	"github.com/chokepoint-cli/chokepoint/internal/command/audit"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

func auditCommand(a *app) *cli.Command {
	var annotate bool
	return &cli.Command{
		Name:      "audit",
		Usage:     "list the scripts that start claude unattended outside the chokepoint",
		ArgsUsage: "[PATH...]",
		Description: "It reads shell scripts, crontabs, systemd units and GitHub workflows, " +
			"and exits 1 on a finding.\n" +
			`A comment "# chokepoint:allow REASON" on or above a call waives it.`,
		UsageText: "chokepoint audit ~/src/app /etc/cron.d",
		Flags: []cli.Flag{
			jsonOption(a),
			toggle("github", "print GitHub annotations (the default under GitHub Actions)", &annotate),
		},
		Action: action(func(paths []string) error { return runAudit(a, paths, annotate || a.Step.Active) }),
	}
}

func runAudit(a *app, paths []string, annotate bool) error {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	findings, scripts, err := audit.Run(context.Background(), a.env, paths)
	if err != nil {
		a.Say(err.Error())
		return exitTrouble
	}

	var lines, annotations strings.Builder
	for _, f := range findings {
		fmt.Fprintf(&lines, "%s:%d: %s\n", strings.ReplaceAll(f.File, "\n", `\n`), f.Line, f.Message())

		properties := []string{"file", f.File, "line", strconv.Itoa(f.Line), "title", "chokepoint audit"}
		annotations.WriteString(announce.Annotation(f.Message(), properties...))
	}
	err = a.Answer(findings, "%s", &lines)
	if err == nil && annotate && !a.JSON {
		err = a.Write(annotations.String())
	}

	a.Say(fmt.Sprintf("%s in %s", text.Plural(len(findings), "finding"), text.Plural(scripts, "script")))
	if len(findings) > 0 {
		return exit(fault.ExitFailed)
	}
	return err
}
