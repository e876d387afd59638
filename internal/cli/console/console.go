// Package console is a command's stdout and stderr.
//
// Messages go to stderr, after the applet's name, in lower case and without a final period. Stdout is for
// what was asked for. Text that is not ours is made harmless on its way to either stream. A full pipe never
// delays a deadline or a signal.
package console

import (
	"context"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/term"

	"github.com/chokepoint-cli/chokepoint/internal/command/announce"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/outlet"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Console is safe for concurrent use, once its fields are set.
type Console struct {
	// JSON and Quiet are the flags of those names.
	JSON  bool
	Quiet bool
	// Relay, if set, receives the warnings in place of stderr. A supervisor sets it, so that its launcher shows them.
	Relay func(string)
	Step  announce.GitHub

	name   string
	dumb   bool
	stdout stream
	stderr stream
	// signalled is cancelled by a signal, once Interruptible has been called.
	signalled context.Context
	warned    sync.Map

	mu sync.Mutex
	// showsProgress is true while a progress line is on the terminal.
	showsProgress bool
	// held is what --quiet keeps back until the outcome is known.
	held []string
}

// stream is stdout or stderr. No write to it blocks.
type stream struct {
	*outlet.Outlet
	to io.Writer
}

func newStream(to io.Writer) stream {
	queue := outlet.New(to)
	queue.Release()
	return stream{Outlet: queue, to: to}
}

// post queues a message, and waits a moment for it to be written unless the reader has already stalled.
func (s stream) post(message string) {
	stalled := s.IsBusy()
	_, _ = io.WriteString(s, message) // an Outlet takes everything
	if !stalled {
		s.DrainBriefly()
	}
}

// New returns the console of the applet with that name. Close must be called.
func New(name string, env envvar.Env, stdout, stderr io.Writer) *Console {
	return &Console{
		Step:      announce.Step(env),
		name:      name,
		dumb:      env.Get(envvar.Term) == "dumb",
		stdout:    newStream(stdout),
		stderr:    newStream(stderr),
		signalled: context.Background(),
	}
}

// Name returns the name by which the applet was called.
func (c *Console) Name() string { return c.name }

// Close gives the last messages a moment to be written.
func (c *Console) Close() { c.stderr.DrainBriefly() }

// Interruptible returns a context that TERM, INT and HUP cancel. It also turns a write to a closed stdout into an
// error, where SIGPIPE would otherwise kill us with a run alive.
func (c *Console) Interruptible() context.Context {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}

	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		for sig := range signals {
			if sig != syscall.SIGPIPE {
				cancel(fault.Interrupted(sig.(syscall.Signal)))
			}
		}
	}()
	c.signalled = ctx
	return ctx
}

// Say writes a message to stderr. A closed or full stderr is not an error.
func (c *Console) Say(message string) {
	line := c.Step.Defuse(text.Harmless(c.name + ": " + message + "\n"))

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Quiet {
		c.held = append(c.held, line)
		return
	}
	c.eraseProgress()
	c.stderr.post(line)
}

// Warn prints each distinct warning once, however many tasks of a batch cause it.
func (c *Console) Warn(message string) {
	_, said := c.warned.LoadOrStore(message, true)
	switch {
	case said:
	case c.Relay != nil:
		c.Relay(message)
	default:
		c.Say("warning: " + message)
	}
}

// SpeakUp turns --quiet off, and prints the messages that were held back.
func (c *Console) SpeakUp() {
	c.mu.Lock()
	defer c.mu.Unlock()

	c.eraseProgress()
	c.stderr.post(strings.Join(c.held, ""))
	c.Quiet = false
	c.held = nil
}

// Annotate marks a failure under GitHub Actions. It goes to stderr, which the runner
// reads too and no caller captures as the reply.
func (c *Console) Annotate(title, message string) {
	if c.Step.Active {
		c.stderr.post(announce.Annotation(message, "title", title))
	}
}

// CanShowProgress reports whether stderr is a terminal.
func (c *Console) CanShowProgress() bool { return c.columns(c.stderr.to) > 0 }

// Progress replaces the live line on a terminal, and elsewhere does nothing.
func (c *Console) Progress(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()

	columns := c.columns(c.stderr.to)
	if columns > 2 && !c.Quiet && !c.stderr.IsBusy() {
		c.showsProgress = true
		c.stderr.post("\r" + text.Line(line, columns-1) + eraseLine)
	}
}

// Escape sequences that erase the rest of the line, and the whole screen.
const (
	eraseLine   = "\x1b[K"
	eraseScreen = "\x1b[H\x1b[2J"
)

func (c *Console) eraseProgress() {
	if c.showsProgress {
		c.showsProgress = false
		c.stderr.post("\r" + eraseLine)
	}
}

// columns is the width of the terminal that a stream is on, or 0.
func (c *Console) columns(to io.Writer) int {
	f, isFile := to.(*os.File)
	if !isFile || c.dumb {
		return 0
	}
	columns, _, _ := term.GetSize(int(f.Fd()))
	return columns
}
