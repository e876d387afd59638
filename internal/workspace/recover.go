package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// Left returns the folder of each run that has a workspace, by the run's id. If such a run holds no claim, it has died.
func Left(reg registry.Registry) map[string]string {
	dirs := map[string]string{}
	for _, parent := range []string{reg.WorkspacesDir(), reg.SnapshotsDir()} {
		entries, _ := os.ReadDir(parent) // most machines have none
		for _, entry := range entries {
			if entry.IsDir() {
				dirs[entry.Name()] = filepath.Join(parent, entry.Name())
			}
		}
	}
	return dirs
}

// Reopen loads the workspace that a dead run stored in dir. The caller must have exclusive use of dir.
func Reopen(env envvar.Env, reg registry.Registry, dir string) (*Workspace, error) {
	w := &Workspace{stored: stored{ID: filepath.Base(dir)}, registry: reg, stateDir: dir}
	data, err := os.ReadFile(filepath.Join(dir, stateFile))
	if errors.Is(err, fs.ErrNotExist) { // it ran in place, or has just been recovered
		return w, nil
	}
	if err := cmp.Or(err, json.Unmarshal(data, &w.stored)); err != nil {
		return nil, err
	}

	if filepath.Dir(dir) == reg.WorkspacesDir() {
		w.locateWorktree()
	}
	w.git, err = newGit(env, "/")
	return w, err
}

// HasBegun is false if the run died before its launch.
func (w *Workspace) HasBegun() bool { return w.Snapshot != nil }

// LacksPatch reports whether nothing of the run's work has been saved yet.
func (w *Workspace) LacksPatch() bool { return w.Saved == notSaved || w.Saved == tooSlow }

// IsSlow reports whether MarkSlow has been called.
func (w *Workspace) IsSlow() bool { return w.Saved == tooSlow }

// MarkSlow records that saving the work is slow, so that other commands which must stay quick do not try.
func (w *Workspace) MarkSlow() error {
	w.Saved = tooSlow
	return w.record()
}

// Salvage saves the work of a run that has died. It runs no filter, and changes no repository of the user's.
// before is called first, once the run's files are in their place.
func (w *Workspace) Salvage(ctx context.Context, before func() error) (notes []string, err error) {
	if hasLanded, err := w.hasLanded(ctx); hasLanded || err != nil {
		return nil, err
	}
	if w.Entry != "" && w.Changes != nil { // version 1 has saved it, and may have begun to remove the files
		w.Saved = savedWhole
		return nil, w.record()
	}
	if _, err := w.restoreTree(); err != nil {
		return nil, err
	}
	if !hasEntries(w.Dir) {
		return nil, errGone
	}

	if w.Entry != "" {
		if notes, err = w.migrate(ctx); err != nil {
			return nil, err
		}
	}
	if err := before(); err != nil {
		return nil, err
	}
	more, err := w.Keep(ctx)
	return append(notes, more...), err
}

var errGone = errors.New("its folder is gone, or has no file")

// IsGone reports whether Salvage has failed because somebody has removed the run's files.
func IsGone(err error) bool { return errors.Is(err, errGone) }

// hasLanded reports whether a run moved its branch before it died. If so, its work counts as saved.
func (w *Workspace) hasLanded(ctx context.Context) (bool, error) {
	if w.Changes == nil || w.Changes.Commit == "" {
		return false, nil
	}
	holds := false
	if hasEntries(w.Common) { // the repository may have been deleted
		var err error
		if holds, err = w.hasOnBranch(ctx, w.Changes.Commit); err != nil {
			return false, err
		}
	}

	if !holds {
		w.Changes.Commit = ""
		return false, nil
	}
	w.Saved = savedWhole
	return true, w.record()
}

// Refilter must be called after Salvage. If the patch was made without filters, Refilter writes it again with them. If
// the filters fail or take longer than limit, the patch stays as it is. Either way the work then counts as saved.
func (w *Workspace) Refilter(ctx context.Context, limit time.Duration) error {
	if w.Saved != savedUnfiltered {
		return nil
	}

	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if hasEntries(w.Dir) && w.lookAgain(limited, true) == nil {
		_, err := w.Keep(ctx) // Salvage has already returned the same notes
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	w.Saved = savedWhole
	return w.record()
}
