package doctor

import (
	"context"

	"github.com/chokepoint-cli/chokepoint/internal/backend/all"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
)

// unlessBuiltin picks a level by whether Claude Code is the default backend.
func (e *exam) unlessBuiltin(withClaude, withBuiltin Level) Level {
	if kind, _ := all.Backends.Named(e.config.BackendName(job.Request{})); kind.Name == job.Builtin {
		return withBuiltin
	}
	return withClaude
}

// preset checks dispatch.preset, if there is one.
func (e *exam) preset(ctx context.Context) {
	name := e.config.Dispatch.Preset
	if name == "" {
		return
	}

	p, err := e.config.Preset(name)
	if err == nil {
		err = policy.Obstacle(p.Lane)
	}
	if err == nil {
		err = builtin.Reach(ctx, p.Lane)
	}
	if err != nil {
		e.problem(e.unlessBuiltin(Warn, Fail), "preset", err)
		return
	}
	e.add(OK, "preset", p.Path+" can be reached", "")
}
