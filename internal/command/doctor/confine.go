package doctor

import (
	"context"

	"github.com/chokepoint-cli/chokepoint/internal/confine"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
)

// confinement fails only if the config has some run need it.
func (e *exam) confinement(ctx context.Context, self string) {
	err := confine.Probe(ctx, self)
	if err == nil {
		e.add(OK, "confine", "a sandbox can be set up", "")
		return
	}

	level := Warn
	if required := e.config.Confine.Required; required != "" && required != policy.ConfineNever {
		level = Fail
	}
	for _, role := range e.config.Roles {
		if role.Confine {
			level = Fail
		}
	}
	e.problem(level, "confine", err)
}
