package cli

import (
	"cmp"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/cli/console"
	"github.com/chokepoint-cli/chokepoint/internal/command/doctor"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

func doctorCommand(a *app) *cli.Command {
	path, _ := self() // without a path, the confinement check reports the problem
	options := doctor.Options{Env: a.env, Ancestry: a.Ancestry, Applets: Applets, Self: path}
	return &cli.Command{
		Name:      "doctor",
		Usage:     "check the installation, and say how to fix it",
		UsageText: "chokepoint doctor --cron --smoke",
		Flags: []cli.Flag{
			toggle("smoke", "spend one minimal turn on the login, and one on each inherited credential",
				&options.Smoke),
			toggle("cron", "repeat the checks in cron's bare environment", &options.Cron),
			jsonOption(a),
		},
		Action: func(*cli.Context) error { return runDoctor(a, options) },
	}
}

func runDoctor(a *app, options doctor.Options) error {
	if options.Smoke {
		if err := a.checkSeams(); err != nil {
			return err
		}
	}

	checks := doctor.Run(a.Interruptible(), options)
	var rows [][]string
	var failed error
	for _, c := range checks {
		rows = append(rows, []string{string(c.Level), c.Name, strings.TrimSuffix(c.Detail+"; "+c.Fix, "; ")})
		if c.Level == doctor.Fail {
			failed = exit(fault.ExitFailed)
		}
	}
	return cmp.Or(a.Answer(checks, "%s", console.Table(rows)), failed)
}
