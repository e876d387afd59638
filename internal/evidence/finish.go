package evidence

import (
	"context"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// finish is --expect-finish, and part of every run on the built-in backend: the model must have said that it is done.
type finish struct{ job job.Job }

func (finish) Before(context.Context) error { return nil }

func (f finish) After(_ context.Context, work backend.State) (result Result) {
	switch said := work.Finish; {
	case said == nil:
		result = failed(fault.NoEvidence, "the model stopped without calling finish; see chokepoint logs %s", f.job.ID)
		result.Feedback = "You have not called the finish tool."
	case said.Status != registry.Done:
		result = failed(fault.NoEvidence, "the model finished as %s: %s", said.Status, text.Line(said.Reason, maxReason))
		result.Feedback = "You called the finish tool with the status " + said.Status + "."
	}
	return result
}

// maxReason is how many characters of the model's reason a hint holds.
const maxReason = 500
