package claudecli

import (
	"bytes"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// slashCommand matches a prompt that begins with a slash command, and takes its name.
const slashCommand = `^\s*/([\w:-]+(?:\.[\w:-]+)*)(\s|$)`

// missingCommand returns the problem of a prompt whose slash command did not run, or nil. The CLI then
// succeeds: it hands the prompt to the model or, in older releases, answers that it knows no such command.
func (l *listener) missingCommand(prompt string) *fault.Error {
	s := &l.summary
	if !settings.IsCommand(prompt) {
		return nil
	}
	match := regexp.MustCompile(slashCommand).FindStringSubmatch(prompt)
	if match == nil || s.Commands == nil || slices.Contains(s.Commands, match[1]) {
		return nil
	}

	command := "/" + text.Line(match[1], job.MaxLabel)
	_, notAPath := os.Lstat(command)
	saidUnknown := s.Turns == 0 && strings.HasPrefix(s.Reply, "Unknown command: ")
	wentToModel := s.Turns > 0 && notAPath != nil && !l.ranUnderAnotherName()
	if !saidUnknown && !wentToModel {
		return nil
	}

	problem := fault.New(fault.NoEvidence, "the prompt begins with %s, and claude has no such skill or command here", command)
	if l.job.Isolated {
		return problem.Try("--isolated turns skills off")
	}
	return problem.Try("correct its name, or add it to .claude/skills; on a branch it must be committed")
}

// ranUnderAnotherName asks the transcript, since the CLI lists a command by only one of its names. In doubt it is true.
func (l *listener) ranUnderAnotherName() bool {
	transcript, err := os.Open(l.transcriptOf(l.summary.SessionID))
	if err != nil {
		return !l.job.Isolated
	}
	defer transcript.Close()

	const firstMessages = 16 * text.MiB
	start, err := io.ReadAll(io.LimitReader(transcript, firstMessages))
	return err != nil || bytes.Contains(start, []byte(`"content":"<command-`))
}
