package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/runs/inbox"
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
	forResume := j.options(a, inherited...)
	return &command{
		name: "send", summary: "send a message to a named run, or continue an ended one", args: "NICK [TEXT...]", least: 1, most: many,
		about: "Without TEXT it reads stdin.", example: `chokepoint send builder --label ci "the build failed"`,
		options: append(own, forResume...),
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
				data, err := text.Read(context.Background(), stdin, inbox.MaxBody)
				if req.Text = string(data); err != nil {
					return fmt.Errorf("the message %w; send the path of a file instead", err)
				}
			}
			if len(args) > 1 && text.HasUnread(a.piped()) {
				a.warn("the data on stdin was not sent, since the message was given as arguments")
			}
			if err := text.CheckUTF8([]byte(req.Text)); err != nil {
				a.warn(fmt.Sprintf("the message %v, or some of its characters will be garbled", err))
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
			for _, o := range forResume {
				if len(o.given) > 0 {
					a.warn(fmt.Sprintf("--%s is for --resume, and is ignored; a live run keeps its own", o.name))
				}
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
