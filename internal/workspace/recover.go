package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// Left lists the runs that have a workspace. One that holds no claim has died.
func Left(reg registry.Registry) (ids []string) {
	entries, _ := os.ReadDir(reg.WorkspacesDir()) // most machines have none
	for _, entry := range entries {
		if entry.IsDir() {
			ids = append(ids, entry.Name())
		}
	}
	return ids
}

// load reads what a run has stored of its workspace.
func load(reg registry.Registry, id string) (*Workspace, error) {
	w := &Workspace{ID: id, registry: reg}
	data, err := os.ReadFile(filepath.Join(w.stateDir(), stateFile))
	if errors.Is(err, fs.ErrNotExist) { // it has no worktree, or has just been recovered
		return w, nil
	}
	return w, cmp.Or(err, json.Unmarshal(data, w))
}

// Recover reopens the workspace of a run that has died, for one process at a time. If salvage
// returns nil, the workspace is then removed. salvage is called only if the run may have begun.
func Recover(ctx context.Context, env envvar.Env, reg registry.Registry, id string, salvage func(*Workspace) error) error {
	release, err := state.Lock(ctx, filepath.Join(reg.WorkspacesDir(), ".lock"))
	if err != nil {
		return err
	}
	defer release()

	w, err := load(reg, id)
	if err != nil {
		return err
	}
	if w.Snapshot == nil {
		return w.Close()
	}

	err = w.revive(ctx, env)
	if err == nil {
		err = salvage(w)
	}
	if err != nil {
		return fmt.Errorf("its work stays in %s: %w", w.Dir, err)
	}
	return w.Close()
}

func (w *Workspace) revive(ctx context.Context, env envvar.Env) (err error) {
	w.git, err = newGit(env, w.Common)
	if err != nil {
		return err
	}
	w.Snapshot.revive(w.git)

	// Our own git may have died with the run.
	locks, _ := filepath.Glob(filepath.Join(escapeGlob(w.Snapshot.Dir), "*.lock"))
	for _, lock := range locks {
		_ = os.Remove(lock)
	}

	if c := w.Changes; c != nil && c.Commit != "" && !w.Holds(ctx, w.Branch, w.ID) { // it died just before the move
		c.Commit = ""
	}
	return nil
}

// HasUnsavedWork is false once the patch is saved, or if somebody has removed the worktree.
func (w *Workspace) HasUnsavedWork() bool {
	return w.Changes == nil && hasEntries(w.Dir)
}
