package cli

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

func renameCommand(a *app) *cli.Command {
	var rotate bool
	return &cli.Command{
		Name:      "rename",
		Usage:     "give a live run another name, with its socket and token",
		ArgsUsage: "OLD NEW",
		UsageText: "chokepoint rename builder release --new-callback-token",
		Flags:     []cli.Flag{toggle("new-callback-token", "rotate the token too", &rotate), jsonOption(a)},
		Action:    action(func(args []string) error { return rename(a, args[0], args[1], rotate) }),
	}
}

func rename(a *app, from, to string, rotate bool) error {
	config, err := a.guardedConfig()
	if err := cmp.Or(err, registry.CheckName(from), registry.CheckName(to)); err != nil {
		return err
	}
	if rotate {
		if err := policy.OnlyAPerson(a.env, a.Ancestry, "rotating a token"); err != nil {
			return a.refused(err)
		}
	}

	reply := runs.Track(config).Send(from, inbox.Request{Rename: to})
	var tokenErr error
	if reply.OK {
		tokenErr = moveToken(inbox.TokensIn(config.Dirs), from, to, rotate)
	}
	return cmp.Or(state.Explain(tokenErr), answerReply(a, reply, "%s is now %s\n", from, to))
}

func moveToken(tokens inbox.Tokens, from, to string, rotate bool) error {
	if err := tokens.Move(from, to); err != nil || !rotate {
		return err
	}
	_, err := tokens.Issue(to, true)
	return err
}
