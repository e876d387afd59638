package evidence

import (
	"context"
	"fmt"
	"io"

	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// Try runs the job's check on a throwaway copy of a tree. output gets all that it prints, not masked.
type Try func(ctx context.Context, tree workspace.Tree, output io.Writer) (Trial, error)

// Trial is how the check came out on one version of the project.
type Trial struct {
	Passed bool
	// Obstacle is why the check did not run to its end, or "".
	Obstacle string
	// Output is its last lines, and Tail more of them as one text. Both are masked.
	Output []string
	Tail   string
	// Failures are the lines of its output that tell of a failure, not masked.
	Failures []string
}

// Trials ask whether a change that passes its check has earned that: by the base's own tests, and by a canary. Each
// runs the check again, on a version of the project that never lands.
type Trials struct {
	Job    job.Job
	Change workspace.Change
	// Scripts are the files that the check's command runs, from the top of the repository.
	Scripts []string
	Try     Try
	// Base is the check on the base. If that has not been run, Base is nil until a trial needs it.
	Base *Trial
	// Log gets the output of every trial.
	Log io.Writer
	// CanRecheck is true if chokepoint check can judge the run's change again.
	CanRecheck bool

	// basePaths are in order.
	basePaths []string
	check     checkCode
	reversal  reversal
}

// Prepare must be called first.
func (t *Trials) Prepare(ctx context.Context) (err error) {
	t.basePaths = t.Change.Before.Paths()
	if err := t.readCheck(ctx); err != nil {
		return err
	}
	t.reversal, err = t.newReversal(ctx)
	return err
}

// try runs one trial. what says in the log which one it is.
func (t *Trials) try(ctx context.Context, what string, tree workspace.Tree) (Trial, error) {
	_, _ = fmt.Fprintf(t.Log, "== %s\n", what) // a log that cannot be written changes no verdict
	return t.Try(ctx, tree, t.Log)
}

// base returns the check on the base.
func (t *Trials) base(ctx context.Context) (Trial, error) {
	if t.Base != nil {
		return *t.Base, nil
	}
	trial, err := t.try(ctx, "the base", t.Change.Before)
	if err == nil {
		t.Base = &trial
	}
	return trial, err
}

// isRed is false for a check that could not run.
func (t Trial) isRed() bool { return !t.Passed && t.Obstacle == "" }
