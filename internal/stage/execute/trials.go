package execute

import (
	"context"
	"io"
	"path/filepath"

	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// Visit calls use in a throwaway place that has a tree of the run's, and removes that place. The place is not set up yet.
type Visit func(ctx context.Context, tree workspace.Tree, use func(Place)) error

// Challenge is for an attempt that would otherwise be complete. It asks whether the change has earned its green check.
func (r *Run) Challenge(ctx context.Context, outcome Outcome, visit Visit) Outcome {
	space := r.watched()
	switch {
	case r.Spec.Verify == "":
		return outcome
	case space == nil:
		return r.withoutTrials(outcome, "git has seen no change of the run's")
	}

	change, err := space.Change(ctx)
	if err != nil {
		return outcome.stoppedLate(ctx, "cannot read the change", err)
	}
	trials, err := r.newTrials(ctx, space, change)
	switch {
	case err != nil:
		return outcome.stoppedLate(ctx, "cannot read the change", err)
	case len(trials.Change.Paths) == 0, r.Workspace == nil && !trials.TouchesCode():
		return r.withoutTrials(outcome, "the run has changed no code")
	}

	log := r.executor.registry().Log(r.Spec.ID, registry.TrialsFile, r.Spec.Secrets).Appending()
	defer log.Close()
	trials.Log = log
	trials.Try = r.tryBy(visit)

	var canary evidence.Result
	own, err := trials.OwnTests(ctx)
	if err == nil && own.Problem == nil {
		own, err = r.withFirstTests(ctx, trials, own)
	}
	if err == nil && own.Problem == nil {
		canary, err = trials.Canary(ctx)
	}
	if err != nil || ctx.Err() != nil {
		return outcome.stoppedLate(ctx, "cannot check the change out", err)
	}

	r.base = trials.Base
	r.noteBlocked()
	r.Row.Update(func(row *registry.Row) {
		row.Proof.Before = findingBefore(r.Spec, r.base)
		row.Proof.OwnTests = own.Finding
		row.Proof.Canary = canary.Finding
	})
	if own.Problem != nil {
		return r.failTest(outcome, own)
	}
	if canary.Problem != nil {
		return r.failTest(outcome, canary)
	}
	return outcome
}

// withFirstTests holds a later round to the tests from before the first, or one round could remove a test and the next break
// what that tested. own is the result with the round's own base, which stands unless those tests fail.
func (r *Run) withFirstTests(ctx context.Context, round *evidence.Trials, own evidence.Result) (evidence.Result, error) {
	start := r.Rehearsal.Start
	if r.Spec.Round < 2 || start == "" || start == r.Workspace.Base || r.Spec.AllowTestEdits {
		return own, nil
	}

	change, err := r.Workspace.ChangeSince(ctx, start)
	if err != nil {
		return own, err
	}
	whole, err := r.newTrials(ctx, r.Workspace, change)
	if err != nil || !whole.EditsTests() {
		return own, err
	}
	whole.Log = round.Log
	whole.Try = round.Try

	first, err := whole.OwnTests(ctx)
	if first.Problem != nil {
		return first, err
	}
	return own, err
}

func (r *Run) withoutTrials(outcome Outcome, why string) Outcome {
	r.Row.Update(func(row *registry.Row) {
		row.Proof.OwnTests = registry.NoVerdict(why)
		row.Proof.Canary = registry.NoVerdict(why)
	})
	return outcome
}

// watched returns the workspace that knows what the run has changed, or nil.
func (r *Run) watched() *workspace.Workspace {
	if r.Workspace != nil {
		return r.Workspace
	}
	return r.edits.Watched()
}

func (r *Run) newTrials(ctx context.Context, space *workspace.Workspace, change workspace.Change) (*evidence.Trials, error) {
	trials := &evidence.Trials{Job: *r.Spec.Job, Change: change, Base: r.base, CanRecheck: !r.Spec.IsWorker() && !r.Spec.Can.Relay}
	for _, script := range r.Spec.Check.Named {
		if inside, err := filepath.Rel(space.Top, script); err == nil && filepath.IsLocal(inside) {
			trials.Scripts = append(trials.Scripts, inside)
		}
	}
	return trials, trials.Prepare(ctx)
}

// tryBy returns the way to run the check on a tree. A run in place has asked for no copy, so the lack of one is no error.
func (r *Run) tryBy(visit Visit) evidence.Try {
	return func(ctx context.Context, tree workspace.Tree, output io.Writer) (trial evidence.Trial, err error) {
		err = visit(ctx, tree, func(place Place) { trial = r.tryIn(ctx, place, output) })
		if err != nil && r.Spec.Branch == "" {
			return evidence.Trial{Obstacle: err.Error()}, nil
		}
		return trial, err
	}
}

func (r *Run) tryIn(ctx context.Context, place Place, output io.Writer) evidence.Trial {
	if failure := r.executor.setUpTree(ctx, place.BeforeSetup, place.Workspace); failure != nil {
		return evidence.Trial{Obstacle: failure.Message}
	}

	there := &Run{Place: place, cell: r.cell}
	if place.Spec.Confinement != r.Spec.Confinement {
		there.cell = place.Spec.Confinement.NewCell()
	}
	return evidence.RunTrial(ctx, *place.Spec.Job, r.executor.settingFor(there), output)
}

// VisitBranch is the Visit of a run on a branch.
func (r *Run) VisitBranch(ctx context.Context, tree workspace.Tree, use func(Place)) error {
	return r.Workspace.InThrowaway(ctx, r.Spec.Timeout, tree, func() { use(r.Place) })
}

// failTest makes a failure of the tests, a trial or the review the attempt's result.
func (r *Run) failTest(outcome Outcome, result evidence.Result) Outcome {
	r.setTestOutput(result.Output)
	r.suspect(result)
	outcome.Facts.TestFailed = result.Problem
	outcome.takeFeedback(result)
	return outcome
}

// stoppedLate returns the outcome of an attempt whose proof a signal or an error of git's has ended.
func (o Outcome) stoppedLate(ctx context.Context, what string, err error) Outcome {
	o.Facts.StoppedLate = gitFault(what, err)
	if ctx.Err() != nil {
		o.Facts.StoppedLate = fault.Of(ctx)
	}
	return o
}

// findingBefore says how the check came out on the base. base is nil if it has not run there.
func findingBefore(spec vet.Spec, base *evidence.Trial) registry.Finding {
	switch {
	case spec.Verify == "":
		return registry.Finding{}
	case base == nil && spec.VerifyOnce:
		return registry.NoVerdict("--verify-once was given")
	case base == nil:
		return registry.NoVerdict("a run in place has no rehearsal")
	case base.Obstacle != "":
		return registry.NoVerdict(base.Obstacle)
	}
	return colourOf(base.Passed)
}

func colourOf(passed bool) registry.Finding {
	if passed {
		return registry.Finding{Result: registry.Green}
	}
	return registry.Finding{Result: registry.Red}
}
