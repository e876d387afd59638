package chokepoint

import (
	"maps"
	"os"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/state"
	"github.com/chokepoint-cli/chokepoint/internal/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// child is a session whose CLI is our own child process.
type child struct {
	spec    supervise.Spec
	process *supervise.Process
}

// newChild hands the CLI its slot, so that it stays held while either of us
// lives, and its settings and servers in private files.
func (r *run) newChild(options claude.Options) (child, error) {
	env := maps.Clone(r.route.ChildEnv)
	maps.Copy(env, r.req.Env)
	maps.Copy(env, r.ownVariables())
	spec := supervise.Spec{Path: r.program, Env: env.List(), Dir: r.req.Cwd, Files: []*os.File{r.ticket.File()}}
	share := func(data []byte) (string, error) {
		private, err := state.NewPrivate(data)
		if err != nil {
			return "", err
		}
		r.onRelease(private.Close)
		return spec.Share(private), nil
	}
	var err error
	if options.Settings, err = share(r.settings.JSON()); err == nil && r.servers != nil {
		options.MCPConfig, err = share(r.servers.JSON())
	}
	spec.Args = options.Args()
	return child{spec: spec}, err
}

func (c *child) launch(r *run) *Error {
	var err error
	if c.process, err = supervise.Start(c.spec); err != nil {
		return fault.New(fault.NoClaude, "cannot start %s: %v", r.program, text.Cause(err))
	}
	r.mu.Lock()
	r.running(c.process.PID)
	r.mu.Unlock()
	r.announce(r.launched(c.spec.Args, ""))
	return nil
}

func (c *child) exited() <-chan struct{} { return c.process.Exited() }

func (c *child) end(grace time.Duration) supervise.Exit {
	if c.process == nil {
		return supervise.Exit{Code: fault.ExitNoClaude}
	}
	return c.process.Stop(grace)
}
