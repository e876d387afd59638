package execute

import (
	"context"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/confine"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/judge"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
)

// Regate takes a job through the gates again, in the place of a spec.
type Regate func(context.Context, vet.Spec, job.Job) (vet.Spec, error)

// Review is for an attempt that would otherwise be complete. A second session reads the change, with what is left of
// the run's time and budget.
func (r *Run) Review(ctx context.Context, outcome Outcome, terms Terms, regate Regate) Outcome {
	if r.Spec.Review == "" {
		return outcome
	}
	if r.saysNothingIsLeft(outcome) {
		r.noteReview(registry.NoVerdict("the round has changed nothing"), Outcome{})
		return outcome
	}

	change, err := r.Workspace.Change(ctx)
	if err != nil {
		return outcome.stoppedLate(ctx, "cannot read the change", err)
	}
	if isQuestion := r.Spec.FollowUpOf != nil && len(r.Spec.Artifacts) == 0 && change.IsEmpty(); isQuestion {
		r.noteReview(registry.NoVerdict("the follow-up has changed nothing"), Outcome{})
		return outcome
	}
	prompt, err := evidence.ReviewPrompt(ctx, *r.Spec.Job, r.wholeTask(), change)
	if err != nil {
		return outcome.stoppedLate(ctx, "cannot read the change", err)
	}

	terms.Earlier = terms.Earlier.Plus(outcome)
	var review Outcome
	var refusal error
	read := func() { review, refusal = r.runReviewer(ctx, prompt, terms, regate) }
	if r.Spec.Branch == "" { // where the user's rules, which may name the checkout's path, hold as for the first session
		read()
	} else {
		err = r.Workspace.InThrowaway(ctx, r.Spec.Timeout, change.After, read)
	}
	outcome.checksCost = outcome.checksCost.Plus(review.Spending())

	result := evidence.JudgeReview(*r.Spec.Job, review.End, review.Facts.Stopped)
	if failure := gitFault("cannot check the change out", err); failure != nil {
		result = evidence.UnfinishedReview(failure)
	} else if refusal != nil {
		result = evidence.UnfinishedReview(fault.From(refusal, fault.Review))
	}
	r.noteReview(result.Finding, review)

	switch stopped := review.Facts.Stopped; {
	case ctx.Err() != nil:
		outcome.Facts.StoppedLate = fault.Of(ctx)
	case stopped != nil && judge.StatusOf(stopped) != registry.Incomplete:
		outcome.Facts.StoppedLate = stopped
	case result.Problem != nil:
		return r.failTest(outcome, result)
	}
	return outcome
}

// wholeTask returns the run's prompt, after the prompts of the runs that it continues.
func (r *Run) wholeTask() string {
	reg := r.executor.registry()
	task := r.Spec.Brief + "\n" + r.Spec.Prompt
	for old := r.Spec.FollowUpOf; old != nil; old, _ = reg.Find(old.ResumedFrom) { // the chain ends where gc has cut it
		if saved, err := job.ReadSaved(reg, old); err == nil {
			task = saved.Brief + "\n" + saved.Prompt + "\n\nAnd then:" + task
		}
	}
	return task
}

// runReviewer runs the reviewer's session. An error says why it could not start.
func (r *Run) runReviewer(ctx context.Context, prompt string, terms Terms, regate Regate) (Outcome, error) {
	budget, hasBudget := r.Budget.After(terms.Earlier.Spending)
	if !hasBudget {
		return Outcome{}, r.Budget.Check(terms.Earlier.Spending, Outcome{}.Spending())
	}
	left := time.Until(terms.Deadline)
	if left <= 0 {
		return Outcome{Facts: judge.Facts{Stopped: pastDeadline(r.Spec.Timeout)}}, nil
	}

	reviewer := r.Spec.Reviewer(prompt)
	reviewer.Timeout = left
	spec, err := regate(ctx, r.Spec, reviewer)
	if err != nil {
		return Outcome{}, err
	}

	var cell *confine.Cell
	if spec.Confinement != nil {
		cell = spec.Confinement.NewCell()
	}
	session, err := r.open(ctx, spec, cell, budget)
	if err != nil {
		return Outcome{}, err
	}
	defer session.Close()

	if err := spec.Clearance.Record("chokepoint run " + spec.ID); err != nil {
		return Outcome{}, err
	}
	return r.supervise(ctx, session, terms), nil
}

func (r *Run) noteReview(finding registry.Finding, review Outcome) {
	r.Row.Update(func(row *registry.Row) {
		finding.Model = label(review.End.Model)
		finding.CostUSD = row.Proof.Review.CostUSD + review.Spending().USD()
		row.Proof.Review = finding
	})
}
