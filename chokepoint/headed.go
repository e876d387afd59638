package chokepoint

import (
	"context"
	"os"
	"time"

	"github.com/google/uuid"
	"golang.org/x/term"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

const startupWait = 10 * time.Second

// headed is an interactive session on our terminal.
type headed struct {
	child
	*worker
	terminal *os.File
	modes    *term.State
}

func (r *run) newHeaded() (session, error) {
	terminal, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil, fault.New(fault.Usage, "a headed worker needs a terminal; use --terminal to open one, --headless for a background worker, or claude-headless for a one-shot run")
	}
	r.onRelease(func() { _ = terminal.Close() })
	options := r.options()
	options.SessionID, options.Prompt = uuid.NewString(), r.prompt
	r.summary.SessionID, r.row.SessionID = options.SessionID, options.SessionID
	r.settings.ForWorker(false, "")
	r.settings.Env[claude.ForcePersistence] = "1"
	h := &headed{worker: r.newWorker(), terminal: terminal}
	if h.child, err = r.newChild(options); err != nil {
		return nil, err
	}
	// The CLI cannot poll /dev/tty on macOS, so it gets our own streams where they are the terminal.
	stream := func(own *os.File) *os.File {
		if term.IsTerminal(int(own.Fd())) {
			return own
		}
		return terminal
	}
	h.spec.Kind, h.spec.Stdin, h.spec.Stdout, h.spec.Stderr = supervise.Foreground, stream(os.Stdin), stream(os.Stdout), stream(os.Stderr)
	h.modes, _ = term.GetState(int(terminal.Fd()))
	return h, nil
}

func (h *headed) start(context.Context) *Error {
	if h.r.prompt != "" {
		h.told = time.Now()
	}
	return h.launch(h.r)
}

func (h *headed) step(context.Context) (bool, *Error) {
	// The CLI registers a session only once its start-up prompts are answered.
	if h.starting = time.Since(h.r.started) > startupWait && h.agent.PID == 0; h.look() {
		h.tend()
	}
	return false, nil
}

func (h *headed) stop(grace time.Duration) supervise.Exit {
	exit := h.end(grace)
	if h.look(); h.modes != nil {
		_ = term.Restore(int(h.terminal.Fd()), h.modes) // a killed CLI leaves it raw; a closed one needs nothing
	}
	return exit
}
