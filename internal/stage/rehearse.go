package stage

import (
	"context"

	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// Rehearse is the rehearsal of a request alone. It takes no slot, asks no bank and leaves no record. Unless the check
// is red, it then calls ifGreen, which may be nil, before the workspace goes. An error says why the check cannot run, or is ifGreen's.
func (p *Pipeline) Rehearse(ctx context.Context, req job.Request, ifGreen func(*workspace.Workspace) error) (execute.Rehearsal, error) {
	p.adoptOrphans(req)
	spec, err := p.accept(p.vetter().Preview(ctx, req))
	if err != nil {
		return execute.Rehearsal{}, spec.Mask(err)
	}

	release, err := p.admitter().Slots.Attend(ctx, spec)
	if err != nil {
		return execute.Rehearsal{}, err
	}
	defer release()
	return p.rehearse(ctx, execute.Place{Spec: spec}, false, ifGreen)
}

// rehearse runs a job's check before any work, in a place like the one that the job will get, and leaves nothing behind.
func (p *Pipeline) rehearse(
	ctx context.Context, place execute.Place, hasWaited bool, ifGreen func(*workspace.Workspace) error,
) (rehearsal execute.Rehearsal, err error) {
	executor := p.executor()
	place, err = p.enter(ctx, place, hasWaited)
	defer executor.Discard(place)
	if err == nil {
		rehearsal, err = executor.Rehearse(ctx, place)
	}
	if err == nil && rehearsal.Failure == nil && ifGreen != nil {
		err = ifGreen(place.Workspace)
	}

	if err != nil {
		return rehearsal, place.Spec.Mask(err)
	}
	return rehearsal, nil
}
