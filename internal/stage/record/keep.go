package record

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// maxSubject is the customary length of a commit's first line.
const maxSubject = 72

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

	ctx, cancel := workspace.Lenient(ctx)
	defer cancel()
	if err := cmp.Or(replyErr, keepArtifacts(ctx, reg, row, outcome), space.Save(ctx, spec.Secrets)); err != nil {
		_ = space.Abandon(ctx, r.Warn) // err is the one to report
		return fault.New(fault.Git, "cannot save the run's work, which stays in %s: %v", space.Dir, err)
	}
	row.Changes = space.Changes

	err := r.settleBranch(ctx, row, outcome, proven)
	if space.NeedsRestoring() { // a later command tries again
		return err
	}
	if err := space.Close(); err != nil {
		r.note(row, spec, "cannot remove %s: %v", space.Dir, err)
	}
	return err
}

func keepArtifacts(ctx context.Context, reg registry.Registry, row *registry.Row, outcome execute.Outcome) error {
	spec := outcome.Spec
	if !spec.KeepArtifact {
		return nil
	}

	copies, err := outcome.Checks.KeepArtifacts(ctx, reg.RunPath(spec.ID, registry.ArtifactsDir))
	if err == nil && spec.Branch != "" { // the originals go with the worktree
		row.Artifacts = copies
		row.Artifact = copies[0]
	}
	return err
}

func (r Recorder) settleBranch(ctx context.Context, row *registry.Row, outcome execute.Outcome, proven bool) error {
	spec := outcome.Spec
	warn := func(warning string) { r.note(row, spec, "%s", warning) }
	hasChange := len(outcome.Workspace.Seen.Changed) > 0 // a follow-up may be only a question
	if !proven || !hasChange {
		return outcome.Workspace.Abandon(ctx, warn)
	}

	err := outcome.Workspace.Land(ctx, subjectOf(spec), spec.Secrets, warn)
	if err == nil {
		return nil
	}
	cause := fault.From(err, fault.Git)
	return fault.New(cause.Reason, "nothing was committed: %v", cause).
		Try("chokepoint show %.8s --diff has the change", spec.ID)
}

// subjectOf is the first line of the task, less the marks of a Markdown heading.
func subjectOf(spec vet.Spec) string {
	for line := range strings.Lines(cmp.Or(spec.Brief, spec.Prompt)) {
		if line = strings.Trim(line, "#- \t\r\n"); line != "" {
			return text.Line(spec.Secrets.Mask(line), maxSubject)
		}
	}
	return "Unattended change"
}
