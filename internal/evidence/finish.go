package evidence

import (
	"context"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// finish fails a run whose model has given up. With --expect-finish, and on the built-in backend, it must have said that it is done.
type finish struct{ job job.Job }

func (finish) Before(context.Context) error { return nil }

func (f finish) After(_ context.Context, work backend.State) (result Result) {
	switch said := work.Finish; {
	case said == nil && !f.job.ExpectsFinish():
	case said == nil:
		result = failed(fault.NoEvidence, "the model stopped without calling finish, or its done was void; see chokepoint logs %s",
			f.job.ID)
		result.Feedback = "You have not called the finish tool, last and with no failed call beside it."
	case said.Status != registry.Done:
		result = failed(fault.NoEvidence, "the model finished as %s: %s", said.Status, text.Line(said.Reason, maxReason))
		result.Feedback = "You called the finish tool with the status " + said.Status + "."
		result.IsFinal = f.job.MayGiveUp() // or to give up would be no way out
	}
	return result
}

// maxReason is how many characters of the model's reason a hint holds.
const maxReason = 500
