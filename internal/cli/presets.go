package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/cli/console"
	"github.com/chokepoint-cli/chokepoint/internal/command/presets"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

func presetsCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "presets",
		Usage:     "show the built-in backend's models, and whether each can be reached",
		UsageText: "claude-lane presets",
		Flags:     []cli.Flag{jsonOption(a)},
		Action:    func(*cli.Context) error { return listPresets(a) },
	}
}

func listPresets(a *app) error {
	config, err := a.guardedConfig()
	if err != nil {
		return err
	}
	listing, err := presets.List(a.Interruptible(), config, a.Warn)
	if err != nil {
		return err
	}
	if len(listing.Available) == 0 {
		return a.Answer(listing, "no presets in %s\n", strings.Join(config.PresetDirs(), " or "))
	}

	rows := [][]string{{"PRESET", "TIER", "PROVIDER", "MODEL", "CAPABILITIES", "CONNECTIVITY", "SUMMARY"}}
	for _, p := range listing.Available {
		name := p.ShortName
		if listing.Active != nil && *listing.Active == p.Name {
			name += " (active)"
		}
		capabilities := strings.Join(slices.Sorted(maps.Keys(p.Capabilities)), ",")
		rows = append(rows, []string{
			name, orDash(p.Tier), p.LLM.Provider, p.LLM.Model, orDash(capabilities), p.Connectivity.Status,
			text.Line(p.Summary, 60),
		})
	}
	return a.Answer(listing, "%s", console.Table(rows))
}
