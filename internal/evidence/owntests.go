package evidence

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// reversal is what it takes to judge a change by the base's tests alone.
type reversal struct {
	// edited are the files in which the change has altered what judges it. Without any, the other fields do not matter.
	edited []string
	// putBack are the files to have as in the base, which lacks some of them. rewritten has the text of the rest.
	putBack   []string
	rewritten map[string]string
}

// OwnTests holds a change that passes only with its own edits to the tests, the check's scripts or the runner's settings.
func (t *Trials) OwnTests(ctx context.Context) (Result, error) {
	if t.Job.AllowTestEdits {
		return Result{Finding: registry.NoVerdict("--allow-test-edits was given")}, nil
	}
	r, err := t.reversal(ctx)
	switch {
	case err != nil:
		return Result{}, err
	case len(r.edited) == 0:
		return Result{Finding: registry.Finding{Result: registry.Pass, Detail: "the change alters no test file, script of the check or runner setting"}}, nil
	case t.Job.VerifyOnce:
		return t.hold(r, "and --verify-once leaves no second check to judge that"), nil
	}

	tree, err := t.Change.After.Taking(ctx, t.Change.Before, r.putBack)
	if err != nil {
		return Result{}, err
	}
	if tree, err = tree.Writing(ctx, r.rewritten); err != nil {
		return Result{}, err
	}
	trial, err := t.try(ctx, "the change, with the base's own tests", tree)
	if err != nil || trial.Passed {
		return Result{Finding: registry.Finding{Result: registry.Pass, Detail: "it also passes with the base's " + text.Some(r.edited)}}, err
	}
	return t.explainHold(ctx, r, trial)
}

// explainHold says why a change has failed the base's tests, and whether the model is to try again.
func (t *Trials) explainHold(ctx context.Context, r reversal, trial Trial) (Result, error) {
	if trial.Obstacle != "" {
		return t.hold(r, "and the check with the old version did not finish ("+trial.Obstacle+")"), nil
	}

	if t.Job.Branch == "" { // the check has passed only in the checkout, which has more than a copy does
		control, err := t.try(ctx, "the change as it is", t.Change.After)
		if err != nil || !control.Passed {
			result := t.hold(r, "which cannot be judged, since the check fails on any copy of the checkout")
			result.Output = control.Output
			return result, err
		}
	}

	result := t.hold(r, "and the check fails without that")
	result.Output = trial.Output
	if t.Job.Attempts < 2 {
		return result, nil
	}

	// If the base was green, the task has changed what is right, and the old tests would only make the model bend the code.
	base, err := t.base(ctx)
	if !base.Passed {
		result.IsFinal = false
		result.Feedback = "You have changed " + text.Some(r.edited) + ". Your work is judged by the tests and their settings as " +
			"they were before, and fails those. Their output ended with:\n\n" + cmp.Or(trial.Tail, "(nothing)") +
			"\n\nUndo your edits to them, and mend the code. If the tests themselves are wrong, give up and say why."
	}
	return result, err
}

func (t *Trials) hold(r reversal, why string) Result {
	edit := "touches " + text.Some(r.edited) + ", " + why
	problem := fault.New(fault.Tests, "the change is held: it %s", edit)
	if t.CanRecheck {
		problem = problem.Try("read chokepoint show %.8[1]s --diff, and if it is right, run chokepoint check %.8[1]s --allow-test-edits", t.Job.ID)
	} else {
		problem = problem.Try("if the task may change its tests, pass --allow-test-edits")
	}

	finding := registry.Finding{Result: registry.Fail, Detail: "the change " + edit}
	return Result{Problem: problem, Finding: finding, Suspects: r.edited, IsFinal: true}
}

// Edited lists the files in which the change has altered what judges it.
func (t *Trials) Edited(ctx context.Context) ([]string, error) {
	r, err := t.reversal(ctx)
	return r.edited, err
}

func (t *Trials) reversal(ctx context.Context) (reversal, error) {
	change := t.Change
	paths := slices.DeleteFunc(t.outsideNewProjects(), t.isAskedFor)
	worthReading := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, steers := ecosystem.SteeringOf(path, t.check.text)
		return !steers && !ecosystem.MayHelpTests(path) && !(ecosystem.IsSource(path) && t.judges(path))
	})

	before, beforeErr := change.Before.Read(ctx, worthReading)
	after, afterErr := change.After.Read(ctx, worthReading)
	newSources := slices.DeleteFunc(slices.Clone(change.Paths), func(path string) bool {
		return change.Before.Has(path) || !ecosystem.IsSource(path) || ecosystem.IsTest(path)
	})

	r := reversal{rewritten: map[string]string{}}
	for _, path := range paths {
		t.reverse(&r, ecosystem.Edit{Path: path, Before: before[path], After: after[path], NewSources: newSources})
	}

	// What the change adds to a project without a test has nothing to game.
	if !slices.ContainsFunc(r.edited, change.Before.Has) && !t.hasOwnTests() {
		r.edited = nil
	}
	return r, cmp.Or(beforeErr, afterErr)
}

// reverse adds one changed file to a reversal, if it has a part in judging the change.
func (t *Trials) reverse(r *reversal, e ecosystem.Edit) {
	existed, exists := t.Change.Before.Has(e.Path), t.Change.After.Has(e.Path)
	steering, steers := ecosystem.SteeringOf(e.Path, t.check.text)
	isSource := ecosystem.IsSource(e.Path)
	isUnread := existed && e.Before == "" || exists && e.After == "" // as a link is

	switch {
	case steers && (steering.IsWhole() || isUnread && exists && !isSource):
		r.takeBack(e.Path, true)
	case t.judges(e.Path) && (isSource || !steers), ecosystem.HelpsTests(e.Path, e.Before):
		r.takeBack(e.Path, existed || ecosystem.Meddles(e.Path, e.After))
	case steers:
		r.restore(e, steering.Undo(e), exists)
	}
}

// takeBack has a file as in the base. judges is false for a new test, which cannot make the others pass.
func (r *reversal) takeBack(path string, judges bool) {
	r.putBack = append(r.putBack, path)
	if judges {
		r.edited = append(r.edited, path)
	}
}

// restore has a file with only the parts that judge as in the base. exists is false if the change has removed it.
func (r *reversal) restore(e ecosystem.Edit, restored ecosystem.Restored, exists bool) {
	switch {
	case restored.Judges && (!exists || restored.Text == e.Before):
		r.takeBack(e.Path, true)
	case exists && restored.Text != e.After:
		r.rewritten[e.Path] = restored.Text
		if restored.Judges {
			r.edited = append(r.edited, e.Path)
		}
	}
}

// judges reports whether all of a file belongs to the check. A script that the check reaches only through another may
// be the code under test, so it must start a test runner or be named like a check.
func (t *Trials) judges(path string) bool {
	if ecosystem.IsTest(path) || slices.Contains(t.Scripts, path) {
		return true
	}
	code, isReached := t.check.helpers[path]
	isNamedLikeCheck := regexp.MustCompile(`(^|[_-])(ci|checks?|verify|tests?|lint)($|[_-])`).MatchString
	return isReached && (ecosystem.StartsTests(code) || isNamedLikeCheck(ecosystem.StemOf(path)))
}

// isAskedFor reports whether a file is new, and the check cannot run without it. A GNUmakefile beside a Makefile is not.
func (t *Trials) isAskedFor(path string) bool {
	if t.Change.Before.Has(path) || !slices.Contains(t.Scripts, path) {
		return false
	}
	isRival := func(other string) bool {
		return filepath.Dir(other) == filepath.Dir(path) && t.Change.Before.Has(other)
	}
	return strings.Contains(t.Job.Verify, filepath.Base(path)) || !slices.ContainsFunc(t.Scripts, isRival)
}

// outsideNewProjects returns the changed paths, except those in a new folder with a manifest of its own. Such a package
// has no tests but its new ones, and many runners fail one that has none.
func (t *Trials) outsideNewProjects() []string {
	var projects []string
	var old []string
	for _, path := range t.Change.Paths {
		if !ecosystem.IsProjectFile(path) || t.Change.Before.Has(path) || ecosystem.IsTest(filepath.Dir(path)+"/file") {
			continue
		}
		if old == nil {
			old = t.Change.Before.Paths()
		}

		dir := filepath.Dir(path)
		if dir != "." && !slices.ContainsFunc(old, func(other string) bool { return files.Within(other, dir) }) {
			projects = append(projects, dir)
		}
	}

	return slices.DeleteFunc(slices.Clone(t.Change.Paths), func(path string) bool {
		return slices.ContainsFunc(projects, func(dir string) bool { return files.Within(path, dir) })
	})
}

// hasOwnTests reports whether the base has a test, or a script of the check's that may be one.
func (t *Trials) hasOwnTests() bool {
	return slices.ContainsFunc(t.Change.Before.Paths(), func(path string) bool {
		return t.judges(path) || ecosystem.MayTakeCanary(path)
	})
}

// TouchesCode reports whether the change has more than data and documents.
func (t *Trials) TouchesCode() bool {
	return slices.ContainsFunc(t.Change.Paths, func(path string) bool {
		_, steers := ecosystem.SteeringOf(path, t.check.text)
		return steers || ecosystem.IsSource(path) || t.judges(path) && t.Change.Before.Has(path)
	})
}
