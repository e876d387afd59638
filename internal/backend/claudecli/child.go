package claudecli

import (
	"context"
	"maps"
	"os"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/argv"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// child is a CLI that runs as our own child process.
type child struct {
	spec    supervise.Spec
	private []*state.Private
	// process is nil until it has started.
	process *supervise.Process
}

// newChild hands the CLI the run's slot, and its documents in private files.
func newChild(a *agent, run backend.Run, options argv.Options) (*child, error) {
	env := maps.Clone(a.route.Env)
	maps.Copy(env, a.job.Env)
	maps.Copy(env, run.Variables)
	c := &child{spec: supervise.Spec{
		Path:  a.route.build.Program,
		Env:   env.List(),
		Dir:   a.job.Cwd,
		Files: []*os.File{run.Slot},
	}}

	for _, d := range a.documents(&options) {
		private, err := a.route.build.newPrivate(d.content)
		if err != nil {
			c.close()
			return nil, err
		}
		c.private = append(c.private, private)
		*d.path = c.spec.Share(private)
	}

	c.spec.Args = options.Args()
	return c, nil
}

func (c *child) start() error {
	process, err := supervise.Start(c.spec)
	if err != nil {
		return fault.New(fault.NoClaude, "cannot start %s: %v", c.spec.Path, text.Cause(err))
	}
	c.process = process
	return nil
}

// Confirm has nothing to wait for: a child that has started is up.
func (c *child) Confirm(context.Context) (backend.Launch, error) {
	return backend.Launch{Argv: append([]string{c.spec.Path}, c.spec.Args...)}, nil
}

func (c *child) Exited() <-chan struct{} { return c.process.Exited() }

// stop returns the exit code.
func (c *child) stop(grace time.Duration) int {
	if c.process == nil {
		return fault.ExitNoClaude
	}
	return c.process.Stop(grace).Code
}

func (c *child) close() {
	for _, private := range c.private {
		private.Close()
	}
}
