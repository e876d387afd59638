package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/command/delegate"
)

// superviseCommand is the process that a launcher delegates to.
func superviseCommand(a *app) *cli.Command {
	var detached bool
	return &cli.Command{
		Name:      "supervise",
		Usage:     "supervise a run for another chokepoint",
		ArgsUsage: "[SOCKET]",
		UsageText: "chokepoint batch night.toml",
		Hidden:    true,
		Flags:     []cli.Flag{toggle("detached", "outlive the launcher", &detached)},
		Action: func(c *cli.Context) error {
			link, err := delegate.Accept(c.Args().First())
			if err != nil {
				return err
			}

			// From here on we use the launcher's environment. The config has not been loaded yet.
			a.env = link.Environment(a.env)
			a.Relay = func(warning string) { link.Tell(delegate.Notice{Warning: warning}) }
			ctx := a.Interruptible()
			pipeline := a.pipeline()
			ctx = link.Serve(ctx, pipeline, detached)

			d := &dispatch{app: a, request: link.Order.Request, metricsDir: link.Order.MetricsDir}
			outcome := d.carryOut(ctx, pipeline)
			link.Tell(delegate.Notice{Outcome: &outcome})
			return nil
		},
	}
}
