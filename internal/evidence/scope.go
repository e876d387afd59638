package evidence

import (
	"context"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
)

// Cell is what the checks need of a confined run.
type Cell interface {
	// Holds reports whether a path, wherever its links lead, is one that the run could write.
	Holds(path string) bool
	// Trespass undoes the run's changes to files that it must not touch, and returns them as a fault, or nil.
	Trespass() *fault.Error
	// Blocked returns the hosts that the run has been refused.
	Blocked() []string
}

// scope checks the limits on a confined run that its sandbox cannot enforce.
type scope struct {
	job  job.Job
	cell Cell
}

func (scope) Before(context.Context) error { return nil }

func (s scope) After(context.Context, backend.State) Result {
	if problem := s.cell.Trespass(); problem != nil {
		return Result{Problem: problem}
	}

	// This process is outside the sandbox, where a link out of the run's folders leads to a real file.
	for _, path := range s.job.Artifacts {
		if !s.cell.Holds(path) {
			return failed(fault.Scope, "the artifact %s has become a link out of the run's folders; do not follow it", path)
		}
	}
	return Result{}
}
