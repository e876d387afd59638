package workspace

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Work is what a run has done, as paths from the top of the repository.
type Work struct {
	// Changed differ in content.
	Changed []string
	// Touched are those, and what the run has made or altered that is no part of its change.
	Touched []string
	// Guarded are those, and all else that --protect-path applies to.
	Guarded []string
	// Stranded are changes that a branch cannot take.
	Stranded []string
	// LeftOut are the others that will not land, although git did not ignore them at the start.
	LeftOut []string
}

// Look sets Seen. None of the run's processes may be left.
func (w *Workspace) Look(ctx context.Context) error {
	found, err := w.Snapshot.look(ctx, w.forced(ctx))
	if err != nil {
		return err
	}
	w.last = found

	versions := found.versions()
	isTheRuns := func(path string) bool { return w.byTests[path] != versions[path] }
	var work Work
	for _, e := range found.entries {
		if isTheRuns(e.path) {
			w.sortIn(&work, e)
		}
	}

	inner := only(found.inner, isTheRuns)
	if w.Branch == "" {
		work.Changed = append(work.Changed, inner...)
	} else {
		work.Stranded = append(work.Stranded, inner...)
	}

	hidden, caches := w.sortOutCaches(only(found.hidden, isTheRuns))
	work.LeftOut = append(work.LeftOut, hidden...)
	work.Touched = slices.Concat(work.Touched, inner, hidden)
	work.Guarded = slices.Concat(work.Touched, caches, w.namedChanged())
	w.Seen = work
	return nil
}

// sortIn adds a file that the run has changed.
func (w *Workspace) sortIn(work *Work, e entry) {
	before, differedFromBase := w.bySetup[e.path]
	switch {
	case differedFromBase && e.version() == before.was: // it is as in the base again
		return
	case !differedFromBase, slices.Contains(w.Unclean, e.path):
		work.Changed = append(work.Changed, e.path)
	case before.status == added:
		work.LeftOut = append(work.LeftOut, e.path)
	default:
		work.Stranded = append(work.Stranded, e.path)
	}
	work.Touched = append(work.Touched, e.path)
}

// forced are the files that a run on a branch has committed. They are its work even if git ignores them.
func (w *Workspace) forced(ctx context.Context) []string {
	if w.Branch == "" {
		return nil
	}

	return only(w.committed(ctx), func(path string) bool {
		isSetups := slices.ContainsFunc(w.Prepared, func(made string) bool { return files.Within(path, made) })
		info, err := os.Lstat(filepath.Join(w.Dir, path))
		return !isSetups && err == nil && !info.IsDir()
	})
}

func only(paths []string, keep func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !keep(path) })
}

// LookAfterTests tells their doings from the run's. What they have made is no work and breaks no
// scope, but a test runs the model's code, so it may not alter a protected file either.
func (w *Workspace) LookAfterTests(ctx context.Context) error {
	found, err := w.Snapshot.look(ctx, nil)
	if err != nil {
		return err
	}
	before := w.last.versions()
	after := found.versions()

	existed := setOf(w.Snapshot.names)
	for path, version := range after {
		if before[path] == version {
			continue
		}
		if before[path] == "" {
			w.byTests[path] = version
		}
		if existed[path] {
			w.Seen.Guarded = append(w.Seen.Guarded, path)
		}
	}
	w.Seen.Guarded = append(w.Seen.Guarded, w.namedChanged()...)

	if w.Branch == "" { // there the files are the result, and a test may have undone the work
		w.Seen.Changed = only(w.Seen.Changed, func(path string) bool { return after[path] != "" })
	}
	return nil
}

// UndoTests takes out of a worktree what its tests have left, so that the next attempt cannot pass thanks to that.
func (w *Workspace) UndoTests(ctx context.Context) error {
	if w.Branch == "" {
		return nil
	}

	// What the reset reaches is gone, so the same from now on is the run's own.
	now, err := w.Snapshot.git.ask(ctx, "write-tree", "--missing-ok")
	if err != nil {
		return err
	}
	undone, err := w.Snapshot.git.between(ctx, w.last.tree, now)
	if err != nil || len(undone) == 0 {
		return err
	}
	for _, e := range undone {
		delete(w.byTests, e.path)
	}
	return w.Snapshot.git.do(ctx, "read-tree", "-u", "--reset", "--no-recurse-submodules", w.last.tree)
}

// Version changes whenever a look finds other content.
func (w *Workspace) Version() string {
	versions := w.last.versions()
	maps.DeleteFunc(versions, func(path, version string) bool { return w.byTests[path] == version })
	return text.Digest(fmt.Sprint(versions))
}
