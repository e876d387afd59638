package stage

import (
	"context"

	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
)

// prepare does all that can still refuse an admitted run, and returns the run's first session.
// A refusal leaves nothing behind.
func (p *Pipeline) prepare(
	ctx context.Context, spec vet.Spec, grant *admit.Grant, rehearsal execute.Rehearsal,
) (run *execute.Run, session *execute.Session, err error) {
	if spec.Rounds > 0 {
		spec = spec.InRound(1, "")
	}

	executor := p.executor()
	hasWaited := grant.Queued || rehearsal.Trial != nil || rehearsal.Goal != nil
	place, err := p.enter(ctx, execute.Place{Spec: spec, Rehearsal: rehearsal}, hasWaited)
	if err == nil {
		run, session, err = executor.Begin(ctx, place, grant)
	}

	if err != nil {
		executor.Discard(place)
		return nil, nil, place.Spec.Mask(err) // the run's own repository may have brought more secrets
	}
	return run, session, nil
}

// enter makes the place where a job works. The caller must discard the place after an error.
func (p *Pipeline) enter(ctx context.Context, place execute.Place, hasWaited bool) (_ execute.Place, err error) {
	if hasWaited && place.Spec.CanAge() {
		if place.Spec, err = p.vetAgain(ctx, place.Spec, *place.Spec.Job); err != nil {
			return place, err
		}
	}

	place.Workspace, err = p.executor().OpenWorkspace(ctx, place)
	if err != nil || place.Spec.Branch == "" {
		return place, err
	}
	return p.moveToBranch(ctx, place)
}

// moveToBranch moves a job into the run's own repository, and sets that up. The gates are asked
// again after the move and after a set-up, since either may bring in settings or private files.
func (p *Pipeline) moveToBranch(ctx context.Context, place execute.Place) (execute.Place, error) {
	executor := p.executor()
	vetInPlace := func(j job.Job) (vet.Spec, error) {
		limited, cancel := execute.WhilePreparing(ctx, place.Spec)
		defer cancel()
		return p.vetAgain(limited, place.Spec, j)
	}

	moved, err := executor.Move(ctx, place)
	if err != nil {
		return place, err
	}
	if place.Spec, err = vetInPlace(moved); err != nil {
		return place, err
	}

	place.BeforeSetup = place.Spec
	changed, err := executor.SetUp(ctx, place)
	if err != nil || !changed {
		return place, err
	}
	place.Spec, err = vetInPlace(*place.Spec.Job)
	return place, err
}
