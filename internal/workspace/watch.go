package workspace

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// watchLimit bounds each of an EditWatch's two looks.
const watchLimit = 30 * time.Second

// EditWatch keeps the user's uncommitted edits to tracked files during a run that has no workspace. Such a run
// has not asked for git, so where git fails, as in another user's checkout, the watch sees nothing.
type EditWatch struct {
	Env      envvar.Env
	Cwd      string
	Registry registry.Registry
	ID       string
	// Whole is for a run with a check, which may have changed code. The watch then sees the files that git does not track too.
	Whole bool

	// space is nil if there is nothing to watch.
	space *Workspace
}

// Begin takes the snapshot. The paths in own and the artifacts are never the user's edits. Close must follow.
func (e *EditWatch) Begin(ctx context.Context, own, artifacts []string, secrets secret.Set) {
	ctx, cancel := context.WithTimeout(ctx, watchLimit)
	defer cancel()
	repo, err := Find(ctx, e.Env, e.Cwd)
	if err != nil {
		return
	}

	e.space, _ = Open(ctx, &Options{Repo: repo}, Origin{}, e.Registry, e.ID) // in place, it cannot fail

	// With a check, an artifact may be the code that it judges.
	if !e.Whole {
		own = slices.Concat(own, artifacts)
	}
	e.space.Artifacts = artifacts
	e.space.credentials = secrets.Credentials()
	dir := filepath.Join(e.space.stateDir, "git")
	e.space.Snapshot, err = snapshotInPlace(ctx, repo, dir, ownFiles{Paths: own, Metrics: true, Untracked: !e.Whole})
	if err == nil && e.Whole {
		e.space.Base = e.space.Snapshot.head
		err = e.space.takeOverUnjudged(ctx)
	}
	if err != nil || !e.Whole && !e.space.Snapshot.hasEdits(ctx) {
		e.Close()
	}
}

// Undone saves the edits that the run has discarded, and returns their paths.
func (e *EditWatch) Undone(ctx context.Context) []string {
	if e.space == nil {
		return nil
	}

	ctx, cancel := Lenient(ctx, watchLimit)
	defer cancel()
	_ = e.space.Look(ctx) // see EditWatch
	isTracked := setOf(e.space.Snapshot.trackedPaths())
	artifacts := ownFiles{Paths: e.space.Artifacts}.below(e.space.Top)
	return only(e.space.Seen.Undone, func(path string) bool {
		return !e.Whole || isTracked[path] && !artifacts.has(filepath.Join(e.space.Top, path))
	})
}

// Watched returns the checkout as Undone last saw it, or nil if the watch does not see all of it. The receiver may be nil.
func (e *EditWatch) Watched() *Workspace {
	if e == nil || e.space == nil || !e.Whole || !e.space.HasLooked() {
		return nil
	}
	return e.space
}

// Close removes the snapshot. The receiver may be nil.
func (e *EditWatch) Close() {
	if e != nil && e.space != nil {
		_ = e.space.Close() // a later command tries again
		e.space = nil
	}
}

// hasEdits reports whether the checkout differed from its commit at the start. In doubt it is true.
func (s *snapshot) hasEdits(ctx context.Context) bool {
	edits, err := s.git.between(ctx, cmp.Or(s.head, s.Start), s.Start)
	return err != nil || s.head == "" || len(edits)+len(s.Nested) > 0
}

// trackedPaths lists the files that git tracks, also in nested repositories.
func (s *snapshot) trackedPaths() []string {
	paths := pathsOf(s.tracked)
	for dir, nested := range s.Nested {
		paths = append(paths, below(dir, nested.trackedPaths())...)
	}
	return paths
}
