package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// Recovery is kept apart from reaping, because every admission waits for reaping.

const (
	// glanceLimit is how long a command that only shows runs may spend on saving the work of dead runs.
	glanceLimit = 2 * time.Second
	// FilterLimit is how long the user's filters get for the work of one dead run.
	FilterLimit = time.Minute
)

// Glance saves the work of each run that has died on a branch, if that is quick. It is for a command that only shows
// runs, so it runs no git filter, and neither changes nor removes a repository.
func (t *Tracker) Glance(ctx context.Context, warn func(string)) {
	ctx, cancel := context.WithTimeout(ctx, glanceLimit)
	defer cancel()

	t.eachDead(ctx, warn, func(space *workspace.Workspace) error {
		if space.IsSlow() {
			return nil
		}
		err := t.salvage(ctx, space, warn)
		if err != nil && ctx.Err() != nil {
			return space.MarkSlow()
		}
		if workspace.IsGone(err) { // the folder may be in another mount namespace, as under systemd's PrivateTmp
			return nil
		}
		return err
	})
}

// SaveWork is Glance for one run, however long it takes. It reports whether the patch has files that were read
// without their git filters.
func (t *Tracker) SaveWork(ctx context.Context, id string, warn func(string)) (lacksFilters bool, err error) {
	dir := t.dead()[id]
	if dir == "" {
		return false, nil
	}

	const retry = 20 * time.Millisecond
	wait := func(lock *flock.Flock) (bool, error) { return lock.TryLockContext(ctx, retry) }
	err = t.reopen(dir, wait, func(space *workspace.Workspace) error {
		err := t.salvage(ctx, space, warn)
		lacksFilters = !space.IsSaved()
		return err
	})
	return lacksFilters, err
}

// Recover saves the work of each run that has died, and removes the run's repository. It applies the user's git filters
// if they finish within limit.
func (t *Tracker) Recover(ctx context.Context, limit time.Duration, warn func(string)) {
	t.eachDead(ctx, warn, func(space *workspace.Workspace) error {
		err := t.salvage(ctx, space, warn)
		if workspace.IsGone(err) {
			warn(fmt.Sprintf("the work of run %.8s cannot be saved: %s is gone", space.ID, space.Dir))
			return space.Close()
		}
		if err != nil {
			return err
		}

		if row, err := t.Registry.Read(space.ID); err == nil && space.HasBegun() && !space.IsSaved() {
			if err := space.Refilter(ctx, limit); err != nil {
				return err
			}
			row.SetChanges(space.Changes)
			if err := t.Registry.Write(row); err != nil {
				return err
			}
		}
		return space.Close()
	})
}

// dead returns the folder of each workspace whose run has died, by the run's id.
func (t *Tracker) dead() map[string]string {
	// List the workspaces before the claims, or a run that starts in between would seem dead.
	dirs := workspace.Left(t.Registry)
	if len(dirs) == 0 {
		return nil
	}
	entries, err := t.Claims.List()
	if err != nil {
		return nil // the next caller to list the claims reports the error
	}

	maps.DeleteFunc(dirs, func(id, _ string) bool { return claimOf(entries, id) != nil })
	return dirs
}

// eachDead calls act with the workspace of each dead run. It skips a workspace that another process has locked.
func (t *Tracker) eachDead(ctx context.Context, warn func(string), act func(*workspace.Workspace) error) {
	dirs := t.dead()
	for _, id := range slices.Sorted(maps.Keys(dirs)) {
		if ctx.Err() != nil {
			return
		}
		if err := t.reopen(dirs[id], (*flock.Flock).TryLock, act); err != nil {
			warn(fmt.Sprintf("cannot clear up after run %s: %v", id, err))
		}
	}
}

// reopen calls act with the workspace in dir, if take gets its lock.
func (t *Tracker) reopen(dir string, take func(*flock.Flock) (bool, error), act func(*workspace.Workspace) error) error {
	lock := flock.New(filepath.Join(dir, "lock"))
	isTaken, err := take(lock)
	if errors.Is(err, fs.ErrNotExist) { // it has just been recovered
		return nil
	}
	if !isTaken {
		return err
	}
	defer func() { _ = lock.Unlock() }() // closing the descriptor frees it in any case

	space, err := workspace.Reopen(t.config.Env, t.Registry, dir)
	if err != nil {
		return err
	}
	return act(space)
}

// salvage saves a dead run's patch and artifacts, unless they are saved already, and records the changes in the row.
func (t *Tracker) salvage(ctx context.Context, space *workspace.Workspace, warn func(string)) error {
	row, err := t.Registry.Read(space.ID)
	if !space.HasBegun() || errors.Is(err, fs.ErrNotExist) { // it never launched
		return nil
	}
	if err != nil {
		return err
	}

	var notes []string
	if space.LacksPatch() {
		notes, err = space.Salvage(ctx, func() error { return t.salvageArtifacts(ctx, space) })
	}
	if err != nil {
		err = fmt.Errorf("its work stays in %s: %w", space.Dir, err)
	}

	notes = slices.DeleteFunc(notes, func(note string) bool { return slices.Contains(row.Notes, note) })
	isOnRow := space.Changes == nil || row.LatestChanges() != nil && *row.LatestChanges() == *space.Changes
	if isOnRow && len(notes) == 0 {
		return err
	}
	for _, note := range notes {
		row.Notes = append(row.Notes, note)
		warn(fmt.Sprintf("run %.8s has died: %s", space.ID, note))
	}
	row.SetChanges(space.Changes)
	return cmp.Or(err, t.Registry.Write(row))
}

func (t *Tracker) salvageArtifacts(ctx context.Context, space *workspace.Workspace) error {
	dir := t.Registry.RunPath(space.ID, registry.ArtifactsDir)
	_ = os.RemoveAll(dir) // an earlier copy may have been interrupted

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
