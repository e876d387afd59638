package record

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// keep puts the answer, the artifacts if that was asked for, and the patch into the run's
// folder. Only then does proven work land on its branch.
func (r Recorder) keep(ctx context.Context, row *registry.Row, outcome execute.Outcome, proven bool) error {
	spec := outcome.Spec
	space := outcome.Workspace
	reg := registry.Registry(r.Dirs.Registry)

	log := reg.Log(spec.ID, registry.ReplyFile, secret.Set{})
	_, _ = io.WriteString(log, spec.Secrets.Mask(answer(outcome.End))) // Close reports the error
	replyErr := log.Close()

	if space == nil {
		return errors.Join(replyErr, keepArtifacts(ctx, reg, row, outcome))
	}

	ctx, cancel := workspace.Lenient(ctx, spec.Timeout)
	defer cancel()
	err := cmp.Or(replyErr, keepArtifacts(ctx, reg, row, outcome))
	switch {
	case spec.Branch == "" && space.HasLooked():
		err = cannotSave(space, cmp.Or(err, space.Save(ctx)))
	case spec.Branch != "" && err != nil:
		err = cannotSave(space, err)
	case spec.Branch != "":
		err = r.settleBranch(ctx, row, outcome, proven)
	}
	row.Changes = space.Changes

	if !space.IsSaved() { // a later command tries again
		return err
	}
	if err := space.Close(); err != nil {
		r.note(row, spec, "cannot remove what the run has left: %v", err)
	}
	return err
}

// cannotSave passes nil on.
func cannotSave(space *workspace.Workspace, err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.Git, "cannot save the run's work, which stays in %s: %v", space.Dir, err)
}

func keepArtifacts(ctx context.Context, reg registry.Registry, row *registry.Row, outcome execute.Outcome) error {
	spec := outcome.Spec
	if !spec.KeepArtifact {
		return nil
	}

	copies, err := outcome.Checks.KeepArtifacts(ctx, reg.RunPath(spec.ID, registry.ArtifactsDir))
	if err == nil && spec.Branch != "" { // the originals go with the run's repository
		row.Artifacts = copies
		row.Artifact = copies[0]
	}
	return err
}

// settleBranch lands the change if it is proven, and otherwise keeps all of the run's work.
func (r Recorder) settleBranch(ctx context.Context, row *registry.Row, outcome execute.Outcome, proven bool) error {
	spec := outcome.Spec
	space := outcome.Workspace
	warn := func(warning string) { r.note(row, spec, "%s", warning) }

	var refusal error
	if proven && len(space.Seen.Changed) > 0 { // a follow-up may be only a question
		err := space.Save(ctx)
		if err == nil {
			err = space.Land(ctx, warn)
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
		warn(note)
	}
	return cmp.Or(refusal, cannotSave(space, err))
}
