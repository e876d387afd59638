package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

type send struct {
	dispatch
	message inbox.Request
	resume  bool
}

func sendCommand(a *app) *cli.Command {
	s := &send{dispatch: dispatch{app: a}}
	own := []cli.Flag{
		word("label", "LABEL", "tag the message: it arrives as [callback:LABEL]", &s.message.Label),
		toggle("interrupt", "also stop the current turn of a one-shot run", &s.message.Interrupt),
		toggle("resume", "continue an ended run as a new dispatch; the flags below are for this", &s.resume),
	}
	forResume := s.runFlags(func(o *job.Option) bool {
		return o.For != job.Workers && o.FollowUp != job.Fixed && o.Flag != "prompt-file" && o.Flag != "isolated"
	})

	return &cli.Command{
		Name:        "send",
		Usage:       "send a message to a named run, or continue an ended one",
		ArgsUsage:   "NICK [TEXT...]",
		Description: "Without TEXT it reads stdin.",
		UsageText:   `chokepoint send builder --label ci "the build failed"`,
		Flags:       slices.Concat(own, forResume, s.printFlag(), s.outputFlags()),
		Action: action(func(args []string) error {
			s.message.Text = strings.Join(args[1:], " ")
			if s.resume {
				return s.followUp(args[0], len(args) > 1)
			}
			return s.deliver(args[0], len(args) > 1, forResume)
		}),
	}
}

// followUp makes the message the prompt of a new run, as a callback if it has a label.
func (s *send) followUp(ref string, inArguments bool) error {
	if s.message.Interrupt {
		return errors.New("--resume is for an ended run and --interrupt for a live one; drop one")
	}

	s.request.Resume = ref
	if s.message.Label == "" {
		s.request.Prompt = s.message.Text
		s.request.PromptFrom = s.piped()
		return s.runHere()
	}

	if _, err := s.guardedConfig(); err != nil {
		return err
	}
	message, err := s.readMessage(inArguments)
	if err != nil {
		return err
	}
	s.request.Prompt = inbox.Render(message)
	return s.runHere()
}

// readMessage returns the checked message. The text comes from stdin, unless the arguments gave it.
func (s *send) readMessage(inArguments bool) (registry.Message, error) {
	stdin := s.piped()
	switch {
	case inArguments && text.HasUnread(stdin):
		s.Warn("the data on stdin was not sent, since the message was given as arguments")
	case !inArguments && stdin != nil:
		data, err := text.Read(context.Background(), stdin, inbox.MaxBody)
		if err != nil {
			return registry.Message{}, fmt.Errorf("the message %w; send the path of a file instead", err)
		}
		s.message.Text = string(data)
	}

	if err := text.CheckUTF8([]byte(s.message.Text)); err != nil {
		s.Warn(fmt.Sprintf("the message %v, or some of its characters will be garbled", err))
	}
	return inbox.Clean(s.message.Text, s.message.Label)
}

// deliver sends the message to a live run.
func (s *send) deliver(ref string, inArguments bool, forResume []cli.Flag) error {
	config, err := s.guardedConfig()
	if err != nil {
		return err
	}
	if _, err := s.readMessage(inArguments); err != nil {
		return err
	}
	if err := s.checkUnused(forResume); err != nil {
		return err
	}

	tracker := runs.Track(config)
	name := ref
	if row, err := tracker.Registry.Find(ref); err == nil {
		name = row.Name
	}
	if name == "" && ref != "" {
		return errors.New("that run has no name, and so no socket; start it with --name")
	}

	reply := tracker.Send(name, s.message)
	return answerReply(s.app, reply, "%s %s\n", reply.Delivery, reply.MessageID)
}

// checkUnused refuses, or warns of, each flag that applies only with --resume.
func (s *send) checkUnused(forResume []cli.Flag) error {
	const ignored = "--%s is for --resume, and is ignored; a live run keeps its own"
	if s.dryRun || s.printReply || s.request.ExpectReply || len(s.request.Artifacts) > 0 {
		return errors.New("--dry-run, --print and evidence are for --resume; a live run keeps its own")
	}

	for _, f := range forResume {
		if f.IsSet() {
			s.Warn(fmt.Sprintf(ignored, f.Names()[0]))
		}
	}
	if s.metricsDir != "" {
		s.Warn(fmt.Sprintf(ignored, "metrics-dir"))
	}
	return nil
}

func answerReply(a *app, reply inbox.Reply, format string, args ...any) error {
	switch {
	case !reply.OK:
		return cmp.Or(a.Answer(reply, ""), errors.New(reply.Error))
	case a.Quiet && !a.JSON:
		return nil
	}
	return a.Answer(reply, format, args...)
}
