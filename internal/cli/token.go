package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

type tokenAnswer struct {
	Nick        string `json:"nick"`
	Fingerprint string `json:"fingerprint"`
	File        string `json:"file"`
	Token       string `json:"token,omitempty"`
}

func tokenCommand(a *app) *cli.Command {
	var reveal, rotate bool
	return &cli.Command{
		Name:      "token",
		Usage:     "show, reveal or rotate a name's token for chokepoint serve",
		ArgsUsage: "NICK",
		UsageText: "chokepoint token builder --reveal | head -1",
		Flags: []cli.Flag{
			toggle("reveal", "print the token as the first line", &reveal),
			toggle("rotate", "retire the old token at once", &rotate),
			jsonOption(a),
		},
		Action: action(func(args []string) error { return showToken(a, args[0], reveal, rotate) }),
	}
}

func showToken(a *app, name string, reveal, rotate bool) error {
	if err := registry.CheckName(name); err != nil {
		return err
	}
	if reveal || rotate {
		if err := policy.OnlyAPerson(a.env, a.Ancestry, "revealing or rotating a token"); err != nil {
			return a.refused(err)
		}
	}

	tokens := inbox.TokensIn(a.dirs())
	token, err := tokens.Issue(name, rotate)
	if err != nil {
		return state.Explain(err)
	}

	answer := tokenAnswer{Nick: name, Fingerprint: inbox.Fingerprint(token), File: tokens.Path(name)}
	firstLine := ""
	if reveal {
		answer.Token = token
		firstLine = token + "\n"
	}
	return a.Answer(answer, "%snick: %s\nfingerprint: %s\nfile: %s\n",
		firstLine, answer.Nick, answer.Fingerprint, answer.File)
}
