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
	// Trespass returns what the run has made that it must not, or nil.
	Trespass() *fault.Error
}

// scope holds a confined run to what its sandbox could not.
type scope struct {
	job  job.Job
	cell Cell
}

func (scope) Before(context.Context) error { return nil }

func (s scope) After(context.Context, backend.State) Result {
	if problem := s.cell.Trespass(); problem != nil {
		return Result{Problem: problem}
	}

	// We are outside, where such a link leads to a real file.
	for _, path := range s.job.Artifacts {
		if !s.cell.Holds(path) {
			return failed(fault.Scope, "the artifact %s has become a link out of the run's folders; do not follow it", path)
		}
	}
	return Result{}
}
