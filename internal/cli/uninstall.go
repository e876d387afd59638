package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/hook"
	"github.com/chokepoint-cli/chokepoint/internal/command/setup"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
)

func uninstallCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "uninstall",
		Usage:     "remove the links, shims, skill and hook that install made",
		ArgsUsage: "[DIR...]",
		Description: "With folders, it keeps to those and leaves the skill and the hook. " +
			"The binary, the config and the records stay.",
		UsageText: "chokepoint uninstall",
		Action:    action(func(dirs []string) error { return uninstall(a, dirs) }),
	}
}

func uninstall(a *app, dirs []string) error {
	if err := policy.OnlyAPerson(a.env, a.Ancestry, "uninstall"); err != nil {
		return err
	}
	for i, dir := range dirs {
		dirs[i] = a.env.Expand(dir)
	}

	removed, err := setup.ReceiptIn(a.dirs()).Uninstall(dirs, Applets)
	for _, path := range removed {
		a.Say("removed " + path)
	}
	if err != nil {
		return err
	}

	var hadHook bool
	if len(dirs) == 0 {
		hadHook, err = hook.Uninstall(claude.UserSettings(a.env))
	}
	switch {
	case hadHook && err == nil:
		a.Say("removed the hook from " + claude.UserSettings(a.env))
	case len(removed) == 0 && err == nil:
		a.Say("found nothing to remove; for the links of an earlier release, name their folder")
	}
	return err
}
