package runs

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// Recover saves the patch and the artifacts of each run that has died in a worktree, puts its
// branch back, and removes the worktree. It is no part of reaping, which holds up every admission.
func (t *Tracker) Recover(ctx context.Context, warn func(string)) {
	// In this order, or a run that starts in between would seem dead.
	ids := workspace.Left(t.Registry)
	if len(ids) == 0 {
		return
	}
	entries, err := t.Claims.List()
	if err != nil {
		return // whoever asks next will hear of that
	}

	for _, id := range ids {
		if claimOf(entries, id) != nil {
			continue
		}

		salvage := func(space *workspace.Workspace) error { return t.salvage(ctx, space, warn) }
		if err := workspace.Recover(ctx, t.config.Env, t.Registry, id, salvage); err != nil {
			warn(fmt.Sprintf("cannot clear up after run %s: %v", id, err))
		}
	}
}

// salvage puts the branches back whatever else fails, or the next run would build on unproven work.
func (t *Tracker) salvage(ctx context.Context, space *workspace.Workspace, warn func(string)) error {
	row, err := t.Registry.Read(space.ID)
	hasRow := err == nil // or it never launched, or gc has removed it

	// This comes first, since the run's commits may be lost with its branch.
	var saveErr error
	if hasRow && space.HasUnsavedWork() {
		saveErr = t.saveWork(ctx, space)
	}

	var notes []string
	note := func(message string) {
		notes = append(notes, message)
		warn(fmt.Sprintf("clearing up after run %.8s: %s", space.ID, message))
	}
	restoreErr := space.Abandon(ctx, note)
	if restoreErr != nil && !space.NeedsRestoring() { // no retry would mend it
		note(restoreErr.Error())
		restoreErr = nil
	}

	if !hasRow {
		return restoreErr
	}
	row.Notes = append(row.Notes, notes...)
	row.Changes = space.Changes
	return cmp.Or(restoreErr, saveErr, t.Registry.Write(row))
}

func (t *Tracker) saveWork(ctx context.Context, space *workspace.Workspace) error {
	secrets, err := space.SecretsIn(ctx)
	if err != nil {
		return err
	}
	if err := t.salvageArtifacts(ctx, space); err != nil {
		return err
	}
	return space.Save(ctx, secrets)
}

func (t *Tracker) salvageArtifacts(ctx context.Context, space *workspace.Workspace) error {
	dir := t.Registry.RunPath(space.ID, registry.ArtifactsDir)
	_ = os.RemoveAll(dir) // a copy that was cut off

	for i, path := range space.Artifacts {
		if !files.Within(files.Real(path), space.Dir) || evidence.Present(ctx, path) != nil {
			continue
		}

		artifact := evidence.Snapshot{Path: path}
		if err := artifact.Keep(ctx, evidence.CopyPath(dir, path, i)); err != nil {
			return err
		}
	}
	return nil
}
