package stage

import (
	"context"

	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
)

// Rehearse is the rehearsal of a request alone. It takes no slot, asks no bank and leaves no record.
// An error says why the check cannot run.
func (p *Pipeline) Rehearse(ctx context.Context, req job.Request) (execute.Rehearsal, error) {
	p.adoptOrphans(req)
	spec, err := p.accept(p.vetter().Preview(ctx, req))
	if err != nil {
		return execute.Rehearsal{}, spec.Mask(err)
	}

	release, err := p.admitter().Slots.Attend(ctx, spec.ID)
	if err != nil {
		return execute.Rehearsal{}, err
	}
	defer release()
	return p.rehearse(ctx, spec, false)
}

// rehearse runs a job's check before any work, in a place like the one that the job will get, and leaves nothing behind.
func (p *Pipeline) rehearse(ctx context.Context, spec vet.Spec, hasWaited bool) (rehearsal execute.Rehearsal, err error) {
	executor := p.executor()
	place, err := p.enter(ctx, execute.Place{Spec: spec}, hasWaited)
	defer executor.Discard(place)
	if err == nil {
		rehearsal, err = executor.Rehearse(ctx, place)
	}

	if err != nil {
		return rehearsal, place.Spec.Mask(err)
	}
	return rehearsal, nil
}
