package evidence

import (
	"cmp"
	"context"

	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// OwnTests holds a change that passes only with its own edits to the tests, the check's scripts or the runner's settings.
func (t *Trials) OwnTests(ctx context.Context) (Result, error) {
	if t.Job.AllowTestEdits {
		return noVerdict("--allow-test-edits was given"), nil
	}

	r := t.reversal
	switch {
	case len(r.edited) > 0 && t.Job.VerifyOnce:
		return t.hold("and --verify-once leaves no second check to judge that"), nil
	case len(r.edited) == 0 && (len(r.added) == 0 || t.Job.VerifyOnce):
		return passed("the change alters no test file, script of the check or runner setting"), nil
	}

	tree, err := t.ownTree(ctx)
	if err != nil {
		return Result{}, err
	}
	trial, err := t.try(ctx, "the change, with the base's own tests", tree)
	switch {
	case err != nil:
		return Result{}, err
	case trial.Passed && len(r.edited) == 0:
		return passed("it also passes without its new tests"), nil
	case trial.Passed:
		return passed("it also passes with the base's " + text.Some(r.edited)), nil
	case len(r.settings) == 0 && trial.isRed() && ecosystem.LacksOnlyCoverage(trial.Failures):
		return passed("they pass, and only the coverage needs the new tests"), nil
	}

	if len(r.edited) == 0 { // a check may ask for the new tests, so one of the old must have failed
		if hasFailed, err := t.failsOldTest(ctx, trial); !hasFailed {
			return noVerdict("the check fails without the new tests, but names none of the old as failing"), err
		}
	}
	return t.explainHold(ctx, trial)
}

// EditsTests reports whether the change alters a test that the base has, a script of the check or a runner's settings.
func (t *Trials) EditsTests() bool { return len(t.reversal.edited) > 0 }

// failsOldTest reports whether a trial's output names a test of the base's as failing.
func (t *Trials) failsOldTest(ctx context.Context, trial Trial) (bool, error) {
	sites, err := t.sites(ctx, t.Change.Before, t.surroundings(&trial))
	return len(sites) > 0 && sites[0].nearness == blamed, err
}

// heldFor returns the files for which a change is held.
func (t *Trials) heldFor() []string {
	if len(t.reversal.edited) == 0 {
		return t.reversal.added
	}
	return t.reversal.edited
}

// explainHold says why a change has failed the base's tests, and whether the model is to try again.
func (t *Trials) explainHold(ctx context.Context, trial Trial) (Result, error) {
	if trial.Obstacle != "" {
		return t.hold("and the check with the old version did not finish (" + trial.Obstacle + ")"), nil
	}

	if t.Job.Branch == "" { // the check has passed only in the checkout, which has more than a copy does
		control, err := t.try(ctx, "the change as it is", t.Change.After)
		switch {
		case err != nil:
			return Result{}, err
		case !control.Passed && len(t.reversal.edited) == 0:
			return noVerdict("the check fails on any copy of the checkout"), nil
		case !control.Passed:
			result := t.hold("which cannot be judged, since the check fails on any copy of the checkout")
			result.Output = control.Output
			return result, nil
		}
	}

	result := t.hold("and the check fails without that")
	result.Output = trial.Output
	if t.Job.Attempts < 2 {
		return result, nil
	}

	// If the base was green, the task has changed what is right, and the old tests would only make the model bend the code.
	base, err := t.base(ctx)
	if !base.Passed {
		result.IsFinal = false
		result.Feedback = "You have changed " + text.Some(t.heldFor()) + ". Your work is judged by the tests and their settings as " +
			"they were before, and fails those. Their output ended with:\n\n" + cmp.Or(trial.Tail, "(nothing)") +
			"\n\nUndo your edits to them, and mend the code. If the tests themselves are wrong, give up and say why."
	}
	return result, err
}

func (t *Trials) hold(why string) Result {
	edit := "touches " + text.Some(t.heldFor()) + ", " + why
	problem := fault.New(fault.Tests, "the change is held: it %s", edit)
	if t.CanRecheck {
		problem = problem.Try("read chokepoint show %.8[1]s --diff, and if it is right, run chokepoint check %.8[1]s --allow-test-edits", t.Job.ID)
	} else {
		problem = problem.Try("if the task may change its tests, pass --allow-test-edits")
	}

	finding := registry.Finding{Result: registry.Fail, Detail: "the change " + edit}
	return Result{Problem: problem, Finding: finding, Suspects: t.heldFor(), IsFinal: true}
}
