package cli

import (
	"cmp"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/command/doctor"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
)

func (a *app) doctor() *command {
	var smoke, cron bool
	return &command{
		name: "doctor", summary: "check the installation, and say how to mend it", example: "chokepoint doctor --cron --smoke",
		options: []*option{
			toggle("smoke", "spend one minimal turn on the login, and one on each inherited credential", &smoke),
			toggle("cron", "repeat the checks in cron's bare environment", &cron), a.jsonOption(),
		},
		run: func([]string) error {
			if _, err := host.Guard(a.env, a.Ancestry, "").Check(); err != nil && smoke {
				return a.refused(err)
			}
			checks := doctor.Run(a.interruptible(), doctor.Options{Env: a.env, Ancestry: a.Ancestry, Applets: Applets, Smoke: smoke, Cron: cron})
			var rows [][]string
			var failed error
			for _, c := range checks {
				rows = append(rows, []string{string(c.Level), c.Name, strings.TrimSuffix(c.Detail+"; "+c.Fix, "; ")})
				if c.Level == doctor.Fail {
					failed = exit(fault.ExitFailed)
				}
			}
			return cmp.Or(a.answer(checks, "%s", table(rows)), failed)
		},
	}
}
