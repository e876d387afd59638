package execute

import (
	"cmp"
	"context"

	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// What a run in place leaves in the user's checkout stays there. These keep a later run from passing on it.

// suspect remembers the files of a failure at once, since the run may be killed before its end.
func (r *Run) suspect(result evidence.Result) {
	if result.Problem == nil || r.watched() == nil {
		return
	}
	r.noteUnrecorded(r.watched().Suspect(result.Problem.Reason, result.Suspects))
}

func (r *Run) noteUnrecorded(err error) {
	if err != nil {
		r.Row.Note("a later run could pass on what this one has left, since that cannot be recorded: " + err.Error())
	}
}

// Acquit forgets the files for which a run has failed, now that its change is proven.
func (r *Run) Acquit(id string) {
	if r.Spec.Branch != "" || r.watched() == nil {
		return
	}
	if err := r.watched().Acquit(id); err != nil {
		r.Row.Note("a later run may be refused for this change, since its record cannot be removed: " + err.Error())
	}
}

// HandOver records the edits to the tests that a run in place leaves without a proof.
func (r *Run) HandOver(ctx context.Context, proven bool) {
	space := r.watched()
	if r.Spec.Branch != "" || r.Spec.Verify == "" || space == nil || !space.HasLooked() {
		return
	}
	ctx, cancel := workspace.Lenient(ctx, r.Spec.VerifyTimeout)
	defer cancel()

	if proven {
		r.Acquit(r.Spec.ID) // an earlier attempt may have failed
		r.noteUnrecorded(space.LeaveUnjudged(ctx, workspace.Change{}, nil))
		return
	}

	trials, err := r.newTrials(ctx, space)
	if err != nil {
		r.noteUnrecorded(err)
		return
	}
	edited, err := trials.Edited(ctx)
	if err == nil {
		err = space.LeaveUnjudged(ctx, trials.Change, edited)
	}
	r.noteUnrecorded(cmp.Or(err, r.keepWatched(ctx)))
}

// keepWatched saves the patch of a run that has no workspace, if a trial has failed it. chokepoint check needs that.
func (r *Run) keepWatched(ctx context.Context) error {
	proof := r.Row.Snapshot().Proof
	space := r.edits.Watched()
	if space == nil || proof.OwnTests.Result != registry.Fail && proof.Canary.Result != registry.Fail {
		return nil
	}

	err := space.Save(ctx)
	r.Row.Update(func(row *registry.Row) { row.Changes = space.Changes })
	return err
}
