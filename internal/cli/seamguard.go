package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/cli/console"
	"github.com/chokepoint-cli/chokepoint/internal/command/setup"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// The exit codes of a shell for a command that it cannot start.
const (
	exitNotExecutable exit = 126
	exitNotFound      exit = 127
)

func seamGuardCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "seam-guard",
		Usage:     "refuse guard variables that differ from the Claude session's launch environment",
		ArgsUsage: "COMMAND",
		UsageText: "seam-guard exec merge-on-green -- ./merge.sh",
		Subcommands: []*cli.Command{
			seamCheckCommand(a), seamExecCommand(a), explainCommand(a), seamHookCommand(a), importSeamsCommand(a),
		},
	}
}

func checkEntry(a *app, entry string) error {
	if entry == "" {
		return fault.New(fault.Seam, "the entry's name is empty; give a key of [seams]")
	}
	_, err := policy.CheckEntry(a.env, a.Ancestry, entry)
	return a.refused(err)
}

func seamCheckCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "check",
		Usage:     "exit 96 if a seam of this [seams] entry was overridden",
		ArgsUsage: "NAME",
		UsageText: "seam-guard check merge-on-green || exit",
		Action:    action(func(args []string) error { return checkEntry(a, args[0]) }),
	}
}

func seamExecCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "exec",
		Usage:     "check, then replace this process with a command",
		ArgsUsage: "NAME -- COMMAND...",
		UsageText: "seam-guard exec merge-on-green -- ./merge.sh",
		Action: action(func(args []string) error {
			if err := checkEntry(a, args[0]); err != nil {
				return err
			}

			command := args[1:]
			program, found := supervise.LookPath(command[0], a.env.Get(envvar.Path))
			if !found {
				a.Say(command[0] + " is not an executable file, or not on PATH")
				return exitNotFound
			}

			err := syscall.Exec(program, command, a.Environ)
			a.Say(fmt.Sprintf("cannot start %s: %v", program, err))
			return exitNotExecutable
		}),
	}
}

func explainCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "explain",
		Usage:     "show the ancestry, the baseline and each seam as same or different",
		ArgsUsage: "[NAME]",
		UsageText: "seam-guard explain",
		Flags:     []cli.Flag{jsonOption(a)},
		Action: func(c *cli.Context) error {
			report, refusal := examineSeams(a, c.Args().First())
			verdict := policy.DescribeSeams(report)
			if refusal != nil {
				verdict = "would refuse; " + refusal.Error()
			}
			return a.Answer(report, "ancestors, nearest first:\n%s\n%sconfig: %s\nguard: %s\n",
				ancestorTable(report), seamTable(report), cmp.Or(report.Config, "none"), verdict)
		},
	}
}

func examineSeams(a *app, entry string) (seamguard.Comparison, error) {
	if entry == "" {
		return policy.CheckSeams(a.env, a.Ancestry)
	}
	return policy.CheckEntry(a.env, a.Ancestry, entry)
}

func ancestorTable(report seamguard.Comparison) string {
	var rows [][]string
	for _, p := range report.Ancestors {
		role := ""
		switch {
		case p.PID == report.Baseline:
			role = "claude, the baseline"
		case p.Claude:
			role = "claude"
		}
		rows = append(rows, []string{strconv.Itoa(p.PID), p.Name, role})
	}
	return console.Table(rows)
}

func seamTable(report seamguard.Comparison) string {
	var rows [][]string
	for _, name := range report.Different {
		rows = append(rows, []string{name, "different"})
	}
	for _, name := range report.Same {
		rows = append(rows, []string{name, "same"})
	}
	return console.Table(rows)
}

func importSeamsCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "import",
		Usage:     "print Himmel's chokepoints.json as a [seams] table",
		ArgsUsage: "FILE.json",
		UsageText: "seam-guard import chokepoints.json >> ~/.config/chokepoint/config.toml",
		Action: action(func(args []string) error {
			table, err := setup.ImportSeams(args[0])
			if err != nil {
				return err
			}
			return a.Write(table)
		}),
	}
}
