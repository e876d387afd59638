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
	ctx context.Context, spec vet.Spec, grant *admit.Grant,
) (run *execute.Run, session *execute.Session, err error) {
	if grant.Queued && spec.CanAge() {
		if spec, err = p.vetAgain(ctx, spec, *spec.Job); err != nil {
			return nil, nil, err
		}
	}

	executor := p.executor()
	place := execute.Place{Spec: spec}
	place.Workspace, err = executor.OpenWorkspace(ctx, spec)
	if err == nil && spec.Branch != "" {
		place, err = p.moveToBranch(ctx, place)
	}
	if err == nil {
		run, session, err = executor.Begin(ctx, place, grant)
	}

	if err != nil {
		executor.Discard(place)
		return nil, nil, place.Spec.Mask(err) // the run's own repository may have brought more secrets
	}
	return run, session, nil
}

// moveToBranch moves a job into the run's own repository, and runs --setup there. The gates are
// asked again after the move and after --setup, since either may bring in settings or private files.
func (p *Pipeline) moveToBranch(ctx context.Context, place execute.Place) (execute.Place, error) {
	executor := p.executor()
	vetInPlace := func(j job.Job) (vet.Spec, error) {
		limited, cancel := execute.WhilePreparing(ctx, place.Spec)
		defer cancel()
		return p.vetAgain(limited, place.Spec, j)
	}

	moved, err := executor.Move(place)
	if err != nil {
		return place, err
	}
	place.Spec, err = vetInPlace(moved)
	if err != nil || moved.Setup == "" {
		return place, err
	}

	place.BeforeSetup = place.Spec
	if err := executor.SetUp(ctx, place); err != nil {
		return place, err
	}
	place.Spec, err = vetInPlace(*place.Spec.Job)
	return place, err
}
