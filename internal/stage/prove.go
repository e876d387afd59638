package stage

import (
	"context"

	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
	"github.com/chokepoint-cli/chokepoint/internal/stage/judge"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// attempt runs one session and proves its work. Each step follows only if the run would otherwise be complete.
func (p *Pipeline) attempt(ctx context.Context, run *execute.Run, session *execute.Session, terms execute.Terms) execute.Outcome {
	defer session.Close()

	outcome := run.Work(ctx, session, terms)
	if isComplete(outcome) {
		outcome = run.Test(ctx, outcome, terms)
	}
	if isComplete(outcome) {
		outcome = run.Challenge(ctx, outcome, p.visitFor(run))
	}
	if isComplete(outcome) {
		outcome = run.Review(ctx, outcome, terms, p.regate)
	}
	return outcome
}

func isComplete(outcome execute.Outcome) bool {
	return judge.Judge(outcome.Facts).Status == registry.Completed
}

// visitFor returns the way to a throwaway place with one of a run's trees. For a run in place that is a copy of the checkout.
func (p *Pipeline) visitFor(run *execute.Run) execute.Visit {
	if run.Spec.Branch != "" {
		return run.VisitBranch
	}

	return func(ctx context.Context, tree workspace.Tree, use func(execute.Place)) error {
		place, moved, err := run.OpenCopy(ctx, tree)
		if place.Workspace != nil {
			defer func() { _ = place.Workspace.Close() }() // a later command tries again
		}
		if err != nil {
			return err
		}

		place.Spec.Job = &moved
		if place.Spec.Confinement != nil { // the sandbox must show the copy, and not the checkout
			moved.Confine = new(true)
			if place.Spec, err = p.regate(ctx, place.Spec, moved); err != nil {
				return err
			}
		}
		place.BeforeSetup = place.Spec
		use(place)
		return nil
	}
}

// regate is vetAgain for a copy or a reviewer. The user has had the warnings that are about the job.
func (p *Pipeline) regate(ctx context.Context, spec vet.Spec, j job.Job) (vet.Spec, error) {
	spec, answers := p.vetter().Again(ctx, spec, j)
	return spec, answers.Refusal()
}
