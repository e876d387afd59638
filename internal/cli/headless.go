package cli

import (
	"slices"

	"github.com/urfave/cli/v2"
)

const sayWhatProves = "Say what proves the work with --artifact, --expect-reply or --verify."

func headlessCommand(a *app) *cli.Command {
	d := &dispatch{app: a}
	command := d.oneShotCommand()
	command.Name = "claude-headless"
	command.Usage = "the same as chokepoint run, with the prompt on stdin"
	command.ArgsUsage = "< PROMPT"
	command.Description = sayWhatProves
	command.UsageText = `echo "Write notes.md" | claude-headless --permission-mode acceptEdits --artifact notes.md`
	command.Action = func(*cli.Context) error {
		d.request.PromptFrom = a.piped()
		return d.runHere()
	}
	return command
}

func (d *dispatch) oneShotCommand() *cli.Command {
	return &cli.Command{
		Flags:        slices.Concat(d.oneShotFlags(), d.printFlag(), d.outputFlags()),
		OnUsageError: d.onUsageError,
	}
}
