package evidence

import (
	"context"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// finish holds in every run of the built-in backend: the model must have said that it is done.
type finish struct{ job job.Job }

func (finish) Before(context.Context) error { return nil }

func (f finish) After(_ context.Context, work backend.State) Result {
	switch said := work.Finish; {
	case said == nil:
		return failed(fault.NoEvidence,
			"the model stopped without calling finish, even when reminded; see chokepoint logs %s", f.job.ID)
	case said.Status != registry.Done:
		return failed(fault.NoEvidence, "the model finished as %s: %s", said.Status, text.Line(said.Reason, maxReason))
	}
	return Result{}
}

// maxReason is how many characters of the model's reason a hint holds.
const maxReason = 500
