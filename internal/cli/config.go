package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/cli/console"
	"github.com/chokepoint-cli/chokepoint/internal/command/effective"
)

func configCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "config",
		Usage:     "print each effective value and where it came from",
		UsageText: "chokepoint config",
		Flags:     []cli.Flag{jsonOption(a)},
		Action: func(*cli.Context) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			values, err := effective.Values(config, a.Ancestry)
			if err != nil {
				return err
			}

			rows := [][]string{{"KEY", "FROM", "VALUE"}}
			for _, v := range values {
				rows = append(rows, []string{v.Key, v.Source, v.Value})
			}
			return a.Answer(values, "%s", console.Table(rows))
		},
	}
}
