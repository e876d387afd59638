package evidence

import (
	"context"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
)

// action keeps what something else has written, such as a hook's log or the user's own edit, from proving a run.
type action struct{ job job.Job }

func (action) Before(context.Context) error { return nil }

func (a action) After(_ context.Context, work backend.State) Result {
	if !work.OnlyRead {
		return Result{}
	}

	result := failed(fault.NoEvidence,
		"the model changed nothing: no call of a tool that can write succeeded; see chokepoint logs %s", a.job.ID)
	if a.job.ImpliesReply {
		result.Problem = result.Problem.Try("if an answer is all that you want, add --expect-reply")
	}
	result.Feedback = "You have changed no file."
	return result
}
