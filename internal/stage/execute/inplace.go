package execute

import (
	"cmp"
	"context"

	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// What a run in place leaves in the user's checkout stays there. These keep a later run from passing on it.

// suspect remembers the files of a failure at once, since the run may be killed before its end.
func (r *Run) suspect(result evidence.Result) {
	if result.Problem == nil || r.watched() == nil {
		return
	}
	r.noteUnrecorded(r.watched().Suspect(r.Spec.WorkID, result.Problem.Reason, result.Suspects))
}

func (r *Run) noteUnrecorded(err error) {
	if err != nil {
		r.Row.Note("a later run could pass on what this one has left, since that cannot be recorded: " + err.Error())
	}
}

// HandOver records what a run in place leaves without a proof. After a proof, it forgets what that covers.
func (r *Run) HandOver(ctx context.Context, proven bool) {
	space := r.watched()
	if r.Spec.Branch != "" || space == nil || !space.HasLooked() {
		return
	}
	if proven {
		r.noteUnrecorded(space.Acquit(r.Spec.WorkID)) // an earlier attempt may have failed too
	}
	if r.Spec.Verify == "" && !r.Spec.HasReview() {
		return
	}

	judge := text.Digest(r.Spec.Verify + "\x00" + r.Spec.Review)
	if proven {
		isOwnersWord := r.Spec.AllowTestEdits || r.Spec.Rechecked != nil
		r.noteUnrecorded(space.SettleUnjudged(func(other string) bool { return other == judge || isOwnersWord }))
		return
	}

	ctx, cancel := workspace.Lenient(ctx, cmp.Or(r.Spec.Timeout, r.Spec.VerifyTimeout))
	defer cancel()
	r.noteUnrecorded(cmp.Or(space.LeaveUnjudged(ctx, judge), r.keepWatched(ctx)))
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
