package chokepoint

import (
	"maps"
	"os"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/argv"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// child is a session whose CLI is our own child process.
type child struct {
	spec    supervise.Spec
	process *supervise.Process
}

// newChild hands the CLI its slot, so that it stays held while either of us
// lives, and its documents in private files.
func (r *run) newChild(options argv.Options) (child, error) {
	env := maps.Clone(r.route.ChildEnv)
	maps.Copy(env, r.req.Env)
	maps.Copy(env, r.ownVariables())
	spec := supervise.Spec{Path: r.program, Env: env.List(), Dir: r.req.Cwd, Files: []*os.File{r.ticket.File()}}

	for _, d := range r.documents(&options) {
		private, err := r.route.NewPrivate(d.content)
		if err != nil {
			return child{}, err
		}
		r.onRelease(private.Close)
		*d.path = spec.Share(private)
	}

	spec.Args = options.Args()
	return child{spec: spec}, nil
}

// document is something that the CLI reads from a file of our making.
type document struct {
	// name is the file's in the run's folder, where a background session needs it.
	name    string
	content []byte
	// path is the option that must name the file.
	path *string
}

func (r *run) documents(options *argv.Options) []document {
	documents := []document{{registry.SettingsFile, r.settings.JSON(), &options.Settings}}
	if r.servers != nil {
		documents = append(documents, document{registry.MCPFile, r.servers.JSON(), &options.MCPConfig})
	}
	if r.systemPrompt != nil {
		documents = append(documents, document{registry.SystemPromptFile, r.systemPrompt, &options.SystemPromptFile})
	}
	if r.appendedPrompt != nil {
		documents = append(documents, document{registry.AppendedPromptFile, r.appendedPrompt, &options.AppendSystemPromptFile})
	}
	return documents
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
