package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
	"github.com/chokepoint-cli/chokepoint/internal/stage/judge"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// maxRoundHint is how much of its hint a round keeps.
const maxRoundHint = 500

// Keep saves the work of a run or of a round, and lands it if it is proven. It returns the verdict, which a loss makes worse.
func (r Recorder) Keep(ctx context.Context, run *execute.Run, last execute.Outcome, verdict judge.Verdict) judge.Verdict {
	if err := r.keep(ctx, run, last.End, verdict.Status == registry.Completed); err != nil {
		verdict = withLoss(run, verdict, err)
	}
	if run.Spec.Round == 0 {
		return verdict
	}

	masked := run.Row.Snapshot()
	run.Row.Update(func(row *registry.Row) {
		row.UpdateRound(func(round *registry.Round) {
			round.Status = verdict.Status
			round.Summary = masked.Summary
			round.Proof = masked.Proof
			if verdict.Status != registry.Completed {
				round.Reason = verdict.Problem.Reason
				cause, _ := fault.Parts(verdict.Problem) // the fix may name a patch that the next round replaces
				round.Hint = run.Spec.Secrets.Line(cause, maxRoundHint)
			}
		})
	})
	run.Row.Flush()
	return verdict
}

// keep saves the answer, the patch and, with --keep-artifact, the artifacts in the run's
// folder. Only then does proven work land on its branch.
func (r Recorder) keep(ctx context.Context, run *execute.Run, end backend.End, proven bool) error {
	run.HandOver(ctx, proven)
	spec := run.Spec
	space := run.Workspace
	reg := registry.Registry(r.Dirs.Registry)
	replyErr := reg.KeepReply(spec.ID, answer(end), spec.Secrets)
	if space != nil || run.Row.Snapshot().Changes != nil {
		noteSummary(run, end)
	}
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
	noteChanges(ctx, run)

	if !space.IsSaved() { // a later command tries again
		return err
	}
	if err := space.Close(); err != nil {
		run.Row.Note(fmt.Sprintf("cannot remove what the run has left: %v", err))
	}
	return err
}

func noteSummary(run *execute.Run, end backend.End) {
	summary := run.Summarize(end).Subject
	if run.Workspace != nil {
		summary = cmp.Or(run.Workspace.Subject(), summary) // the model may have made the commit itself
	}
	run.Row.Update(func(row *registry.Row) { row.Summary = run.Spec.Secrets.Line(summary, job.MaxLabel) })
}

// noteChanges writes the changes to the row before the workspace goes, since after a crash only one of the two tells of a commit.
func noteChanges(ctx context.Context, run *execute.Run) {
	space := run.Workspace
	earlier := run.Row.Snapshot().Changes
	run.Row.Update(func(row *registry.Row) { row.SetChanges(space.Changes) })

	if run.Spec.Round > 1 && earlier.HasLanded() && space.Changes.HasLanded() {
		whole := space.Changes
		if space.Base == earlier.Commit { // or else the user has merged the earlier rounds, or added to them
			measured, err := space.Measure(ctx, space.Branch, earlier.Base, whole.Commit)
			if err == nil { // only the size would be short
				whole = measured
			}
		}
		run.Row.Update(func(row *registry.Row) { row.Changes = whole })
	}
	if space.Branch != "" {
		run.Row.Flush()
	}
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
