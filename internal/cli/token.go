package cli

import (
	"cmp"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs/inbox"
)

// outsideSession refuses what an agent must not do with a token.
func (a *app) outsideSession(action string) error {
	inside := a.env.InSession()
	chain, _ := a.Ancestry.Walk() // where it cannot be walked, the marks decide
	for _, p := range chain {
		inside = inside || p.Claude
	}
	if inside {
		return a.refused(fault.New(fault.Policy, "%s is refused inside a Claude session; a person must do it from their own shell", action))
	}
	return nil
}

func (a *app) token() *command {
	var reveal, rotate bool
	return &command{
		name: "token", summary: "show, reveal or rotate a name's token for chokepoint serve", args: "NICK", least: 1, most: 1,
		example: "chokepoint token builder --reveal | head -1",
		options: []*option{toggle("reveal", "print the token as the first line", &reveal), toggle("rotate", "retire the old token at once", &rotate), a.jsonOption()},
		run: func(args []string) error {
			err := registry.CheckName(args[0])
			if err == nil && (reveal || rotate) {
				err = a.outsideSession("revealing or rotating a token")
			}
			if err != nil {
				return err
			}
			tokens := inbox.TokensIn(host.Bare(a.env, a.warn).Dirs)
			token, err := tokens.Issue(args[0], rotate)
			if err != nil {
				return host.StateError(err)
			}
			answer := struct {
				Nick        string `json:"nick"`
				Fingerprint string `json:"fingerprint"`
				File        string `json:"file"`
				Token       string `json:"token,omitempty"`
			}{Nick: args[0], Fingerprint: inbox.Fingerprint(token), File: tokens.Path(args[0])}
			first := ""
			if reveal {
				answer.Token, first = token, token+"\n"
			}
			return a.answer(answer, "%snick: %s\nfingerprint: %s\nfile: %s\n", first, answer.Nick, answer.Fingerprint, answer.File)
		},
	}
}

func (a *app) rename() *command {
	var rotate bool
	return &command{
		name: "rename", summary: "give a live run another name, with its socket and token", args: "OLD NEW", least: 2, most: 2,
		example: "chokepoint rename builder release --new-callback-token",
		options: []*option{toggle("new-callback-token", "rotate the token too", &rotate), a.jsonOption()},
		run: func(args []string) error {
			h, err := a.guardedHost()
			if err = cmp.Or(err, registry.CheckName(args[0]), registry.CheckName(args[1])); err == nil && rotate {
				err = a.outsideSession("rotating a token")
			}
			if err != nil {
				return err
			}
			reply := deliver(h, args[0], inbox.Request{Rename: args[1]})
			if tokens := inbox.TokensIn(h.Dirs); reply.OK {
				if err = tokens.Move(args[0], args[1]); err == nil && rotate {
					_, err = tokens.Issue(args[1], true)
				}
			}
			return cmp.Or(host.StateError(err), a.answerReply(reply, "%s is now %s\n", args[0], args[1]))
		},
	}
}
