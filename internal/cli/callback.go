package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

func (a *app) send() *command {
	j := &job{}
	var req inbox.Request
	var resume bool
	own := []*option{
		word("label", "LABEL", "tag the message: it arrives as [callback:LABEL]", &req.Label),
		toggle("interrupt", "also stop the current turn of a one-shot run", &req.Interrupt),
		toggle("resume", "continue an ended run as a new dispatch; the flags below are for this", &resume),
	}
	inherited := []string{
		"permission-mode", "prompt-file", "name", "role", "ticket", "worktree", "cwd", "add-dir", "lane", "reviewed", "profile", "model",
		"fallback-model", "effort", "tools", "allowed-tools", "disallowed-tools", "settings", "isolated",
	}
	return &command{
		name: "send", summary: "send a message to a named run, or continue an ended one", args: "NICK [TEXT...]", least: 1, most: many,
		about: "Without TEXT it reads stdin.", example: `chokepoint send builder --label ci "the build failed"`,
		options: append(own, j.options(a, inherited...)...),
		run: func(args []string) error {
			req.Text = strings.Join(args[1:], " ")
			if resume && req.Interrupt {
				return errors.New("--resume is for an ended run and --interrupt for a live one; drop one")
			} else if resume && req.Label == "" {
				j.Resume, j.Prompt, j.PromptFrom = args[0], req.Text, a.piped()
				return a.dispatch(a.interruptible(), j)
			}
			h, err := a.guardedHost()
			if err != nil {
				return err
			}
			if stdin := a.piped(); len(args) == 1 && stdin != nil {
				data, err := text.Read(stdin, inbox.MaxBody)
				if req.Text = string(data); err != nil {
					return fmt.Errorf("the message %w; send the path of a file instead", err)
				}
			}
			m, err := inbox.Clean(req.Text, req.Label)
			switch {
			case err != nil:
				return err
			case resume:
				j.Resume, j.Prompt = args[0], inbox.Render(m)
				return a.dispatch(a.interruptible(), j)
			case j.dryRun || j.print || j.ExpectReply || len(j.Artifacts) > 0:
				return errors.New("--dry-run, --print and evidence are for --resume; a live run keeps its own")
			}
			name := args[0]
			if row, err := h.Registry.Find(name); err == nil && row.Name == "" {
				return errors.New("that run has no name, and so no socket; start it with --name")
			} else if err == nil {
				name = row.Name
			}
			reply := deliver(h, name, req)
			return a.answerReply(reply, "%s %s\n", reply.Delivery, reply.MessageID)
		},
	}
}

func deliver(h *host.Host, name string, req inbox.Request) inbox.Reply {
	socket, err := h.SocketOf(name)
	if err != nil {
		return inbox.Refusal(err)
	}
	return inbox.Send(socket, req)
}

func (a *app) answerReply(reply inbox.Reply, format string, args ...any) error {
	if !reply.OK {
		return cmp.Or(a.answer(reply, ""), errors.New(reply.Error))
	} else if a.quiet && !a.json {
		return nil
	}
	return a.answer(reply, format, args...)
}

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
