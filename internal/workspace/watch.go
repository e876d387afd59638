package workspace

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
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

	// space is nil if there is nothing to watch.
	space *Workspace
}

// Begin takes the snapshot. The paths in own are never the user's edits. Close must follow.
func (e *EditWatch) Begin(ctx context.Context, own []string) {
	ctx, cancel := context.WithTimeout(ctx, watchLimit)
	defer cancel()
	repo, err := Find(ctx, e.Env, e.Cwd)
	if err != nil {
		return
	}

	e.space, _ = Open(ctx, &Options{Repo: repo}, Origin{}, e.Registry, e.ID) // in place, it cannot fail
	dir := filepath.Join(e.space.stateDir, "git")
	e.space.Snapshot, err = snapshotInPlace(ctx, repo, dir, ownFiles{Paths: own, Metrics: true, Untracked: true})
	if err != nil || !e.space.Snapshot.hasEdits(ctx) {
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
	return e.space.Seen.Undone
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
