package claudecli

import (
	"maps"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/cliargs"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

// newChild hands the CLI the run's slot, and its documents in private files.
func newChild(a *agent, run backend.Run, options cliargs.Options) (*backend.Child, error) {
	env := maps.Clone(a.route.Env)
	maps.Copy(env, a.job.ProgramEnv())
	maps.Copy(env, run.Variables)
	maps.Copy(env, a.inside)
	c := &backend.Child{Spec: supervise.Spec{
		Path:  a.route.build.Program,
		Env:   env.List(),
		Dir:   a.job.Cwd,
		Files: append(slices.Clone(a.inherited), run.Slot),
	}}

	for _, d := range a.documents(&options) {
		private, err := a.route.build.newPrivate(d.content)
		if err != nil {
			c.Close()
			return nil, err
		}
		c.Private = append(c.Private, private)
		*d.path = c.Spec.Share(private)
	}

	c.Spec.Args = a.args(options)
	return c, nil
}
