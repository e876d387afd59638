package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// keep saves the answer, the patch and, with --keep-artifact, the artifacts in the run's
// folder. Only then does proven work land on its branch.
func (r Recorder) keep(ctx context.Context, run *execute.Run, end backend.End, proven bool) error {
	run.HandOver(ctx, proven)
	spec := run.Spec
	space := run.Workspace
	reg := registry.Registry(r.Dirs.Registry)
	replyErr := reg.KeepReply(spec.ID, answer(end), spec.Secrets)
	if space == nil {
		return errors.Join(replyErr, keepArtifacts(ctx, reg, run))
	}

	ctx, cancel := workspace.Lenient(ctx, spec.Timeout)
	defer cancel()
	err := cmp.Or(replyErr, keepArtifacts(ctx, reg, run))
	switch {
	case spec.Branch == "" && space.HasLooked():
		err = cannotSave(space, cmp.Or(err, space.Save(ctx)))
	case spec.Branch != "" && err != nil:
		err = cannotSave(space, err)
	case spec.Branch != "":
		err = settleBranch(ctx, run, proven)
	}
	run.Row.Update(func(row *registry.Row) { row.Changes = space.Changes })

	if !space.IsSaved() { // a later command tries again
		return err
	}
	if err := space.Close(); err != nil {
		run.Row.Note(fmt.Sprintf("cannot remove what the run has left: %v", err))
	}
	return err
}

// cannotSave wraps err with where the unsaved work is. It returns nil if err is nil.
func cannotSave(space *workspace.Workspace, err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.Git, "cannot save the run's work, which stays in %s: %v", space.Dir, err)
}

func keepArtifacts(ctx context.Context, reg registry.Registry, run *execute.Run) error {
	spec := run.Spec
	if !spec.KeepArtifact {
		return nil
	}

	copies, err := run.Checks.KeepArtifacts(ctx, reg.RunPath(spec.ID, registry.ArtifactsDir))
	if err == nil && spec.Branch != "" { // the originals are deleted with the run's repository
		run.Row.Update(func(row *registry.Row) {
			row.Artifacts = copies
			row.Artifact = copies[0]
		})
	}
	return err
}

// settleBranch lands the change if it is proven, and otherwise keeps all of the run's work.
func settleBranch(ctx context.Context, run *execute.Run, proven bool) error {
	spec := run.Spec
	space := run.Workspace

	var refusal error
	if proven && len(space.Seen.Changed) > 0 { // a follow-up may be only a question
		err := space.Save(ctx)
		if err == nil {
			err = space.Land(ctx, run.Row.Note)
		}
		if err == nil {
			return nil
		}
		cause := fault.From(err, fault.Git)
		refusal = fault.New(cause.Reason, "nothing was committed: %v", cause).
			Try("chokepoint show %.8s --diff has the change", spec.ID)
	}

	notes, err := space.Keep(ctx)
	for _, note := range notes {
		run.Row.Note(note)
	}
	return cmp.Or(refusal, cannotSave(space, err))
}
