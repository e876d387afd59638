package evidence

import (
	"context"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
)

// reply is --expect-reply: the model must have answered.
type reply struct{ job job.Job }

func (reply) Before(context.Context) error { return nil }

func (r reply) After(_ context.Context, work backend.State) Result {
	wantsStructure := r.job.Inputs.Schema != ""
	switch {
	case work.Turns == 0:
		return failed(fault.NoEvidence,
			"the model never took a turn; a prompt that begins with / may have run as a local command")
	case !wantsStructure && strings.TrimSpace(work.Reply) == "":
		return failed(fault.NoEvidence, "the model's reply was empty; see chokepoint logs %s", r.job.ID)
	}
	return Result{}
}

// structure is --json-schema-file: the model must have given what the schema asks for.
type structure struct{}

func (structure) Before(context.Context) error { return nil }

func (structure) After(_ context.Context, work backend.State) Result {
	if work.Structured != nil || work.Failed { // --fail-on judges a run that was cut short
		return Result{}
	}
	return failed(fault.Schema, "the model gave no structured output; ask for it in the prompt, or simplify --json-schema-file")
}
