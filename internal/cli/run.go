package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// stdinWait is how long we wait for more on stdin when the prompt is an argument. The CLI waits as long.
const stdinWait = 3 * time.Second

func runJobCommand(a *app) *cli.Command {
	d := &dispatch{app: a}
	command := d.oneShotCommand()
	command.Name = "run"
	command.Usage = "run one job through every gate, and exit 0 only if it is proven"
	command.ArgsUsage = "[PROMPT]"
	command.Description = "The prompt is the argument, stdin or both. " + sayWhatProves
	command.UsageText = `chokepoint run "Write notes.md" --permission-mode acceptEdits --artifact notes.md`
	command.Action = action(func(args []string) error {
		if err := d.takePrompt(args); err != nil {
			return d.refuse(err)
		}
		d.takeProject()
		return d.runHere()
	})
	return command
}

func (d *dispatch) takePrompt(args []string) *fault.Error {
	stdin := d.piped()
	d.request.PromptFrom = stdin
	switch {
	case len(args) == 0:
		return nil
	case strings.TrimSpace(args[0]) == "":
		return fault.New(fault.Usage, "the prompt is empty")
	case !strings.ContainsAny(args[0], " \n") && files.IsRegular(args[0]):
		return fault.New(fault.Usage, "the prompt is only the name of a file").
			Try("to send what it holds, use --prompt-file; for a file of tasks, use chokepoint batch")
	case d.request.PromptFile != "":
		return fault.New(fault.Usage, "there is a prompt, and a --prompt-file too").Try("give one").On("prompt-file")
	}

	if !hasInput(stdin) { // if input comes later, the run warns of it
		d.request.Prompt = args[0]
		return nil
	}

	// Stdin is read before it is joined to the argument, since its encoding is detected from its first bytes.
	ctx, cancel := text.Within(d.Interruptible(), cmp.Or(d.request.Timeout, time.Hour))
	defer cancel()
	more, err := text.Read(ctx, stdin, job.MaxPrompt)
	if err != nil {
		return fault.From(fmt.Errorf("the prompt on stdin: %w", err), fault.Usage)
	}

	d.request.Prompt = strings.TrimSuffix(args[0]+"\n"+string(more), "\n")
	d.request.PromptSources = files.Behind(stdin)
	d.request.PromptFrom = nil
	return nil
}

// hasInput reports whether stdin has data, or reaches its end, within stdinWait.
func hasInput(stdin io.Reader) bool {
	f, isFile := stdin.(*os.File)
	if !isFile {
		return stdin != nil
	}

	fds := []unix.PollFd{{Fd: int32(f.Fd()), Events: unix.POLLIN}}
	for {
		ready, err := unix.Poll(fds, int(stdinWait.Milliseconds()))
		if !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}
