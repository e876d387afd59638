package execute

import (
	"context"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/judge"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
)

// Regate takes a job through the gates again, in the place of a spec.
type Regate func(context.Context, vet.Spec, job.Job) (vet.Spec, error)

// Review is for an attempt that would otherwise be complete. A second session reads the change in a throwaway place,
// with what is left of the run's time and budget.
func (r *Run) Review(ctx context.Context, outcome Outcome, terms Terms, visit Visit, regate Regate) Outcome {
	if r.Spec.Review == "" || len(r.Workspace.Seen.Changed) == 0 { // a follow-up may be only a question
		return outcome
	}

	change, err := r.Workspace.Change(ctx)
	if err != nil {
		return outcome.stoppedLate(ctx, "cannot read the change", err)
	}
	prompt, err := evidence.ReviewPrompt(ctx, *r.Spec.Job, change)
	if err != nil {
		return outcome.stoppedLate(ctx, "cannot read the change", err)
	}

	terms.Earlier = terms.Earlier.Plus(outcome)
	var review Outcome
	var refusal error
	err = visit(ctx, change.After, func(place Place) { review, refusal = r.reviewIn(ctx, place, prompt, terms, regate) })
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

// reviewIn runs the reviewer's session. An error says why it could not start.
func (r *Run) reviewIn(ctx context.Context, place Place, prompt string, terms Terms, regate Regate) (Outcome, error) {
	budget, hasBudget := r.Budget.After(terms.Earlier.Spending)
	if !hasBudget {
		return Outcome{}, r.Budget.Check(terms.Earlier.Spending, Outcome{}.Spending())
	}
	left := time.Until(terms.Deadline)
	if left <= 0 {
		return Outcome{Facts: judge.Facts{Stopped: pastDeadline(r.Spec.Timeout)}}, nil
	}

	place.Spec.Invocation = r.Spec.Invocation // which has the project's rules from before the change
	reviewer := place.Spec.Reviewer(prompt)
	reviewer.Timeout = left
	spec, err := regate(ctx, place.Spec, reviewer)
	if err != nil {
		return Outcome{}, err
	}

	cell := r.cell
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
