package evidence

import (
	"context"
	"fmt"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// landable fails a change that the run's branch cannot take in full, or that holds a credential.
type landable struct{ space *workspace.Workspace }

func (landable) Before(context.Context) error { return nil }

func (l landable) After(ctx context.Context, _ backend.State) Result {
	work := l.space.Seen
	switch {
	case len(work.InSubmodules) > 0:
		return l.failed("a branch cannot take a change inside another repository, such as a submodule: %s", work.InSubmodules,
			"Undo that, and make the change in this repository's own files.")
	case len(work.OverSetup) > 0:
		return l.failed("a branch cannot take a change to a file that --setup changed: %s", work.OverSetup,
			"Restore those with git checkout, and make the change elsewhere.")
	case len(work.Unreadable) > 0:
		return l.failed("a branch cannot take what cannot be read: %s", work.Unreadable,
			"Make those readable, remove them, or have git ignore them.")
	}

	leaks, err := l.space.Leaks(ctx)
	if err != nil {
		return Result{Problem: fault.From(fmt.Errorf("cannot search the change for credentials: %w", err), fault.Git)}
	}
	if len(leaks) > 0 {
		return l.failed("the change has the value of a credential in %s", leaks,
			"Take the value out, or remove the file.")
	}
	return Result{}
}

// failed tells the model the problem, and then the remedy.
func (l landable) failed(format string, names []string, remedy string) Result {
	problem := fault.New(fault.Scope, format, text.Some(names))
	feedback := "Your work cannot be committed, because " + problem.Message + ". " + remedy
	return Result{Problem: problem.Try("see chokepoint show %.8s --diff", l.space.ID), Feedback: feedback}
}

// WithOmitted adds to a failure the files that the run wrote but that do not land, since
// the run's fix may be among them.
func WithOmitted(ctx context.Context, space *workspace.Workspace, failure Result) Result {
	omitted, err := space.Omitted(ctx)
	if err != nil || len(omitted) == 0 { // the failure stands without the hint
		return failure
	}

	failure.Problem = failure.Problem.Try("what the run wrote in %s does not land, and is not checked", text.Some(omitted))
	failure.Feedback += "\n\nOnly what git commits is checked, in a fresh checkout. That lacks what you wrote in " +
		text.Some(omitted) + ". If an ignored file belongs in the change, add it with git add -f."
	return failure
}
