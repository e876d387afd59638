package cli

import (
	"slices"

	"github.com/urfave/cli/v2"
)

func headlessCommand(a *app) *cli.Command {
	d := &dispatch{app: a}
	return &cli.Command{
		Name:         "claude-headless",
		Usage:        "run one claude -p job through every gate, and exit 0 only if it is proven",
		ArgsUsage:    "< PROMPT",
		Description:  "The prompt comes on stdin. Say what proves the work with --artifact or --expect-reply.",
		UsageText:    `echo "Write notes.md" | claude-headless --permission-mode acceptEdits --artifact notes.md`,
		Flags:        slices.Concat(d.oneShotFlags(), d.printFlag(), d.outputFlags()),
		OnUsageError: d.onUsageError,
		Action: func(*cli.Context) error {
			d.request.PromptFrom = a.piped()
			return d.runHere()
		},
	}
}
