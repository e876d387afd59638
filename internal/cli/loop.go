package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/loop"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/job"
)

// loopCommand is the built-in backend's agent, which a run's supervisor starts.
func loopCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      job.LoopCommand,
		Usage:     "be the agent of a run on the built-in backend",
		UsageText: "claude-headless --backend builtin",
		Hidden:    true,
		Action:    func(*cli.Context) error { return loop.Main(a.Interruptible(), a.env, a.Stdin, a.Stdout) },
	}
}

// finishCommand is the MCP server of --expect-finish, which Claude Code starts.
func finishCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      claudecli.FinishCommand,
		Usage:     "serve the finish tool to a run",
		UsageText: "claude-headless --expect-finish",
		Hidden:    true,
		Action:    func(*cli.Context) error { return claudecli.ServeFinish(a.Interruptible(), version()) },
	}
}
