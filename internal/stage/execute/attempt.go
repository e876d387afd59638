package execute

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/judge"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// Work begins an attempt. It supervises the session to its end, and then checks the bounds and the evidence.
func (r *Run) Work(ctx context.Context, session *Session, terms Terms) Outcome {
	outcome := r.supervise(ctx, session, terms)
	outcome.End = terms.withEarlier(outcome.End)
	r.storeSession(terms.Earlier.Plus(outcome))

	outcome.filesMoved = terms.Baseline.filesMoved(ctx)
	facts := &outcome.Facts

	gitFailure := r.look(ctx, time.Until(terms.Deadline), (*workspace.Workspace).Look)
	facts.OutOfBounds = cmp.Or(r.checkBounds(ctx, &outcome), unlessStop(gitFailure))
	if gitFailure != nil {
		facts.Stopped = cmp.Or(facts.Stopped, gitFailure)
		facts.Missing = gitFailure
	} else {
		facts.DeclaresEvidence = len(r.Checks.Evidence) > 0
		facts.ExpectReply = r.Spec.RestsOnItsWord() || r.saysNothingIsLeft(outcome)
		facts.FailOn = r.Spec.FailOn
		facts.CutShort = outcome.End.CutShort
		facts.Denied = outcome.End.Denied
		facts.Unchecked = cmp.Or(r.uncheckedDenial(outcome.End), r.lostEdits(outcome.End))
		facts.Missing = outcome.checkWithFeedback(ctx, r.Checks.Evidence).Problem
	}

	outcome.Unchanged = r.isUnchanged(outcome, terms.Baseline)
	if terms.Baseline != nil && !outcome.Unchanged {
		r.forgetProof()
	}
	r.noteChecked()
	r.noteBlocked()
	return outcome
}

func (r *Run) saysNothingIsLeft(outcome Outcome) bool {
	return evidence.SaysNothingIsLeft(*r.Spec.Job, r.Workspace, outcome.End.State)
}

func (r *Run) checkBounds(ctx context.Context, outcome *Outcome) *fault.Error {
	result := outcome.check(ctx, r.Checks.Bounds)
	r.suspect(result)
	return result.Problem
}

// Test is for an attempt that would otherwise be complete. It
// commits the change of a run on a branch, and runs the tests.
func (r *Run) Test(ctx context.Context, outcome Outcome, terms Terms) Outcome {
	defer r.noteBlocked()
	facts := &outcome.Facts

	// Nothing has changed since the tests failed, so a pass now would be by chance, or due to files that they left.
	if before := terms.Baseline; outcome.Unchanged && before.testFailure != nil {
		outcome.Tested = true
		outcome.Feedback = before.testFailure.Message
		facts.TestFailed = before.testFailure
		r.setTestOutput(before.testOutput)
		return outcome
	}

	hasTests := len(r.Checks.Tests) > 0
	facts.CannotLand = r.commit(ctx, &outcome)
	if facts.CannotLand == nil && hasTests && !outcome.Tested {
		var gitFailure *fault.Error
		facts.TestFailed, gitFailure = r.runTests(ctx, &outcome, terms)
		facts.OutOfBounds = cmp.Or(r.checkBounds(ctx, &outcome), unlessStop(gitFailure))
		facts.StoppedLate = gitFailure
		outcome.Tested = true
		outcome.Unchanged = r.isUnchanged(outcome, terms.Baseline) // the tests may have undone the change
	}
	if ctx.Err() != nil {
		facts.StoppedLate = fault.Of(ctx)
		return outcome
	}

	if hasTests && outcome.Tested && facts.StoppedLate == nil {
		r.Row.Update(func(row *registry.Row) { row.Proof.After = colourOf(facts.TestFailed == nil) })
	}
	if facts.TestFailed == nil && hasTests {
		facts.Undone = outcome.checkWithFeedback(ctx, r.Checks.Evidence).Problem
	}
	return outcome
}

// uncheckedDenial returns the denial after which nothing vouches for the work, or nil. A model that
// lacks the tool it needs may write a placeholder.
func (r *Run) uncheckedDenial(end backend.End) *fault.Error {
	spec := r.Spec
	isDone := end.Finish.IsDone()
	switch {
	case spec.Can.Relay && spec.LacksEvidence():
		return end.NoEdit
	case end.Unallowed == nil || !spec.ShowsWork() || spec.Verify != "" || isDone:
		return nil
	}

	doubt := "after that, a fresh file is no proof"
	if end.Finish != nil {
		doubt = fmt.Sprintf("the model then finished as %s: %s", end.Finish.Status, text.Line(end.Finish.Reason, job.MaxLabel))
	}
	return fault.New(fault.Denied, "%s; %s", end.Unallowed.Message, doubt).
		Try("if the denial was harmless, add --verify, or accept the file with --fail-on error")
}

// lostEdits notes that all the model's edits were to files that a sandbox holds only in memory. That fails a call of the
// door which has no evidence to show it, unless they were scratch files.
func (r *Run) lostEdits(end backend.End) *fault.Error {
	isKept := func(path string) bool { return r.cell.Keeps(files.From(r.Spec.Seen(r.Spec.Cwd), path)) }
	if r.cell == nil || len(end.Edited) == 0 || slices.ContainsFunc(end.Edited, isKept) {
		return nil
	}

	lost := fault.New(fault.Denied, "the run is confined, so what it wrote to %s is lost", text.Some(end.Edited)).
		Try("add its folder with --allow-write")
	home := r.executor.Config.Env.Home()
	isMeantToStay := func(path string) bool { return files.Within(path, home) && !strings.HasPrefix(path, home+"/.") }
	if r.Spec.LacksEvidence() && slices.ContainsFunc(end.Edited, isMeantToStay) {
		return lost
	}
	if !r.Spec.ShowsWork() {
		r.Row.Note(lost.Message)
	}
	return nil
}

// unlessStop returns cause, or nil for a deadline or a signal: those have their own status.
func unlessStop(cause *fault.Error) *fault.Error {
	if cause == nil || judge.StatusOf(cause) != registry.Incomplete {
		return nil
	}
	return cause
}

// commit commits the change of a run on a branch, in the run's own repository. It returns
// why the change cannot land, or nil.
func (r *Run) commit(ctx context.Context, outcome *Outcome) *fault.Error {
	if r.Spec.Branch == "" {
		return nil
	}
	ctx, cancel := workspace.Lenient(ctx, r.Spec.Timeout)
	defer cancel()

	if result := outcome.check(ctx, r.Checks.Landing); result.Problem != nil {
		outcome.Feedback = result.Feedback
		return result.Problem
	}

	return gitFault("cannot commit the change", r.Workspace.Commit(ctx, r.commitMessage(outcome.End)))
}

// runTests runs the tests, and returns the first failure. gitFailure is set if git could not
// check out or inspect the files.
func (r *Run) runTests(ctx context.Context, outcome *Outcome, terms Terms) (failure, gitFailure *fault.Error) {
	if r.Spec.Branch != "" {
		return r.testInFreshTree(ctx, outcome, terms)
	}

	result := outcome.checkWithFeedback(ctx, r.Checks.Tests)
	r.setTestOutput(result.Output)
	return result.Problem, r.look(ctx, r.Spec.Timeout, (*workspace.Workspace).LookAfterTests)
}

func (r *Run) testInFreshTree(ctx context.Context, outcome *Outcome, terms Terms) (failure, gitFailure *fault.Error) {
	var result evidence.Result
	setUp := func() bool {
		result = r.setUpAgain(ctx)
		return result.Problem == nil
	}
	test := func() { result = outcome.check(ctx, r.Checks.Tests) }
	if err := r.Workspace.InFreshTree(ctx, r.Spec.Timeout, setUp, test); err != nil {
		return nil, gitFault("cannot check the change out", err)
	}

	r.setTestOutput(result.Output)
	if result.Problem == nil || ctx.Err() != nil {
		return result.Problem, nil
	}

	limited, cancel := workspace.Lenient(ctx, time.Until(terms.Deadline))
	defer cancel()
	result = evidence.WithOmitted(limited, r.Workspace, result)
	outcome.Feedback = result.Feedback
	return result.Problem, nil
}
