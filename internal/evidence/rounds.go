package evidence

import (
	"context"
	"io"
	"maps"
	"regexp"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

const doneWhen = "done-when"

// AskDoneWhen runs --done-when in a tree that is ready for it. An error says why it cannot run.
func AskDoneWhen(ctx context.Context, j job.Job, setting Setting) (Trial, error) {
	j.Verify = j.DoneWhen
	j.IfFailing = true // it decides the run's result, so it may use no cached test result
	setting.Env = maps.Clone(setting.Env)
	setting.Env["LANGUAGE"] = "C" // only their English messages show that "! grep" or "! tool" has passed on an error
	trial, _, err := verify{job: j, setting: setting, flag: doneWhen}.rehearse(ctx, j.DoneWhen, io.Discard)

	// A list that is gone is not done, although "! grep" passes on it.
	lacksList := regexp.MustCompile(`^(\S*/)?([ef]?grep|rg): .*No such file`)
	trial.Passed = trial.Passed && !slices.ContainsFunc(trial.Output, lacksList.MatchString)
	return trial, err
}

// SaysNothingIsLeft reports whether a round has changed nothing and said done, in a run which that ends.
func SaysNothingIsLeft(j job.Job, space *workspace.Workspace, work backend.State) bool {
	return j.EndsOnItsWord() && space.Seen.IsEmpty() && work.Finish.IsDone()
}

// unlessNothingIsLeft is evidence of work, which the last round of a run need not have.
type unlessNothingIsLeft struct {
	Check
	job   job.Job
	space *workspace.Workspace
}

func (u unlessNothingIsLeft) After(ctx context.Context, work backend.State) Result {
	if SaysNothingIsLeft(u.job, u.space, work) {
		return Result{}
	}
	return u.Check.After(ctx, work)
}
