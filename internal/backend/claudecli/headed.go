package claudecli

import (
	"context"
	"os"
	"time"

	"github.com/google/uuid"
	"golang.org/x/term"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

// startupWait is how long a headed session may take to come up before it needs a person.
const startupWait = 10 * time.Second

// headed is an interactive session on our terminal.
type headed struct {
	*backend.Child
	*worker
	terminal *os.File
	// modes are the terminal's settings from before the start.
	modes   *term.State
	started time.Time
}

func openHeaded(ctx context.Context, a *agent, run backend.Run) (backend.Session, error) {
	terminal, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil, fault.New(fault.Usage, "a headed worker needs a terminal").
			Try("use --terminal to open one, --headless for a background worker, or claude-headless for a one-shot run")
	}

	a.overlay.ForWorker(false, "")
	a.overlay.Env[claude.ForcePersistence] = "1"
	options := a.options(run.Budget.USD)
	options.NewSession = uuid.NewString()
	options.HeadedPrompt = a.job.Inputs.Message
	c, err := newChild(a, run, options)
	if err != nil {
		_ = terminal.Close()
		return nil, err
	}

	h := &headed{Child: c, worker: newWorker(a, run), terminal: terminal}
	h.summary.SessionID = options.NewSession
	h.modes, _ = term.GetState(int(terminal.Fd()))
	h.Spec.Kind = supervise.Foreground
	h.Spec.Stdin = h.onTerminal(os.Stdin)
	h.Spec.Stdout = h.onTerminal(os.Stdout)
	h.Spec.Stderr = h.onTerminal(os.Stderr)
	if err := h.Prepare(ctx, run.Launcher); err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

// onTerminal returns own if that is a terminal, and otherwise /dev/tty. It prefers own, since the CLI
// cannot poll /dev/tty on macOS.
func (h *headed) onTerminal(own *os.File) *os.File {
	if term.IsTerminal(int(own.Fd())) {
		return own
	}
	return h.terminal
}

func (h *headed) Start(_ context.Context, box *inbox.Box) error {
	h.box = box
	h.started = time.Now()
	if h.job.Inputs.Message != "" {
		h.told = h.started
	}
	if err := h.Spawn(); err != nil {
		return err
	}

	h.pid = h.PID()
	return nil
}

func (h *headed) Step(context.Context) (bool, *fault.Error) {
	if h.refresh() {
		h.deliverMessages()
	}
	return false, nil
}

func (h *headed) State() backend.State {
	state := h.worker.State()

	// The CLI registers a session only once its start-up prompts are answered.
	if h.PID() != 0 && h.info.PID == 0 && time.Since(h.started) > startupWait {
		state.Attention = "blocked: a start-up prompt on its terminal, such as whether to trust the folder"
	}
	return state
}

func (h *headed) Stop(grace time.Duration) backend.End {
	exitCode := h.Terminate(grace)
	h.refresh()
	if h.modes != nil {
		_ = term.Restore(int(h.terminal.Fd()), h.modes) // a killed CLI leaves raw mode on; fails if the terminal is gone
	}

	// A person may leave at any moment, so only a failure or a running tool counts as unfinished.
	return h.end(exitCode, exitCode != 0 || h.summary.Tool != "")
}

func (h *headed) Close() {
	h.closeFiles()
	h.Child.Close()
	_ = h.terminal.Close()
}
