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
	// Private are temporary files for the child to read. Close releases them.
	Private []*state.Private

	prepared supervise.Prepared
	// process is nil until the child has started.
	process *supervise.Process
}

// Prepare readies the child for Spawn. Call it after the last change to Spec. An error refuses the run.
func (c *Child) Prepare(ctx context.Context, launcher supervise.Launcher) (err error) {
	c.prepared, err = launcher.Prepare(ctx, c.Spec)
	return err
}

// Spawn starts the child. Prepare must come first.
func (c *Child) Spawn() error {
	process, err := c.prepared.Start()
	if err != nil {
		return fault.New(fault.NoClaude, "cannot start %s: %v", c.Spec.Path, text.Cause(err))
	}
	c.process = process
	return nil
}

// PID returns the child's process id, or 0 before Spawn.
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

// Exited returns a channel that is closed when the child has ended.
func (c *Child) Exited() <-chan struct{} { return c.process.Exited() }

// SignalAndWait sends the child a signal, and waits up to grace for the child to end.
func (c *Child) SignalAndWait(signal syscall.Signal, grace time.Duration) {
	if c.process == nil {
		return
	}

	c.process.Signal(signal)
	select {
	case <-c.process.Exited():
	case <-time.After(grace):
	}
}

// Terminate ends the child and its descendants, by force after grace, and returns the child's exit code.
func (c *Child) Terminate(grace time.Duration) int {
	if c.process == nil {
		return fault.ExitNoClaude
	}
	return c.process.Stop(grace).Code
}

// Close frees what Prepare acquired, and the private files.
func (c *Child) Close() {
	if c.prepared != nil {
		c.prepared.Close()
	}
	for _, private := range c.Private {
		private.Close()
	}
}
