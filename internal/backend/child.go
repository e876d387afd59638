package backend

import (
	"context"
	"syscall"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Child is the part of a [Session] whose program is our own child process.
type Child struct {
	Spec supervise.Spec
	// Private are files that it reads. They end with Close.
	Private []*state.Private

	prepared supervise.Prepared
	// process is nil until it has started.
	process *supervise.Process
}

// Prepare follows the last change to Spec. An error refuses the run.
func (c *Child) Prepare(ctx context.Context, launcher supervise.Launcher) (err error) {
	c.prepared, err = launcher.Prepare(ctx, c.Spec)
	return err
}

// Spawn starts it, once it is prepared.
func (c *Child) Spawn() error {
	process, err := c.prepared.Start()
	if err != nil {
		return fault.New(fault.NoClaude, "cannot start %s: %v", c.Spec.Path, text.Cause(err))
	}
	c.process = process
	return nil
}

// PID is 0 until it has started.
func (c *Child) PID() int {
	if c.process == nil {
		return 0
	}
	return c.process.PID
}

// Confirm has nothing to wait for: a child that has started is up.
func (c *Child) Confirm(context.Context) (Launch, error) {
	return Launch{Argv: append([]string{c.Spec.Path}, c.Spec.Args...)}, nil
}

// Exited is closed when it has ended.
func (c *Child) Exited() <-chan struct{} { return c.process.Exited() }

// Ask sends it a signal, and gives it grace to end.
func (c *Child) Ask(signal syscall.Signal, grace time.Duration) {
	if c.process == nil {
		return
	}

	c.process.Signal(signal)
	select {
	case <-c.process.Exited():
	case <-time.After(grace):
	}
}

// Terminate ends it and its descendants, by force after grace, and returns its exit code.
func (c *Child) Terminate(grace time.Duration) int {
	if c.process == nil {
		return fault.ExitNoClaude
	}
	return c.process.Stop(grace).Code
}

// Close frees what it was prepared with, and its private files.
func (c *Child) Close() {
	if c.prepared != nil {
		c.prepared.Close()
	}
	for _, private := range c.Private {
		private.Close()
	}
}
