package workspace

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Work is what a run has done, as paths from the top of the repository.
type Work struct {
	// Changed are the files whose content differs.
	Changed []string
	// Touched is Changed, plus what the run has made or altered that is no part of its change.
	Touched []string
	// Guarded is Touched, plus all else that --protect-path applies to.
	Guarded []string

	// A branch cannot take these: changes inside submodules, to files that --setup has changed, and to what we cannot read.
	InSubmodules []string
	OverSetup    []string
	Unreadable   []string
	// LeftOut are the other files that will not land, although git did not ignore them at the start.
	LeftOut []string
	// Undone are the files whose uncommitted edits a run in place has discarded.
	Undone []string
}

// IsEmpty reports whether the run has changed nothing, not even what a branch cannot take.
func (work Work) IsEmpty() bool {
	return len(work.Changed)+len(work.InSubmodules)+len(work.OverSetup)+len(work.Unreadable) == 0
}

// Look compares the files with the snapshot, and sets Seen. All of the run's processes must have ended.
func (w *Workspace) Look(ctx context.Context) error {
	w.checkedTree = treeState{}
	h, err := w.hints(ctx)
	if err != nil {
		return err
	}
	return w.lookWith(ctx, h)
}

func (w *Workspace) lookWith(ctx context.Context, h hints) error {
	found, err := w.Snapshot.look(ctx, h)
	if err != nil {
		return err
	}

	w.change = found.tree
	if w.Branch != "" {
		if found, err = w.lookCloser(ctx, found, h); err != nil {
			return err
		}
		if w.change, err = w.changeIn(ctx, found, h); err != nil {
			return err
		}
	}
	w.checkedTree = found
	w.Seen = w.workIn(found)
	if w.Branch == "" {
		w.Seen.Undone, err = w.keepUndone(ctx, found)
	}
	return err
}

// lookCloser compares again, if the first comparison missed moved or unreadable files of a run on a branch.
func (w *Workspace) lookCloser(ctx context.Context, found treeState, h hints) (treeState, error) {
	moved, err := w.movedWhileIgnored(ctx, found, h)
	if err != nil || len(moved)+len(found.unreadable) == 0 {
		return found, err
	}

	if len(found.unreadable) > 0 {
		grantAccess(w.Dir)
	}
	h.forced = append(h.forced, moved...)
	return w.Snapshot.look(ctx, h)
}

// changeIn returns the tree that is the base with only the run's change, and makes sure that the store has its objects.
func (w *Workspace) changeIn(ctx context.Context, found treeState, h hints) (string, error) {
	isSparse := setOf(pathsOf(h.sparse))
	unseen := only(found.entries, func(e entry) bool { return isSparse[e.path] })
	if err := w.takeObjects(ctx, objectsOf(unseen)); err != nil {
		return "", err
	}

	if len(w.bySetup) == 0 {
		return found.tree, nil
	}
	own := only(found.entries, func(e entry) bool { return w.bySetup[e.path].status != added })
	return w.Snapshot.git.treeWith(ctx, w.Base, own)
}

// workIn sorts the differences in found into the fields of Work.
func (w *Workspace) workIn(found treeState) (work Work) {
	versions := found.versions()
	isTheRuns := func(path string) bool { return w.byTests[path] != versions[path] }
	for _, e := range found.entries {
		if isTheRuns(e.path) {
			w.sortIn(&work, e)
		}
	}

	inner := only(found.inner, isTheRuns)
	hidden := only(found.hidden, isTheRuns)
	unreadable := only(found.unreadable, isTheRuns)
	if w.Branch == "" {
		work.Changed = append(work.Changed, inner...)
	} else {
		work.InSubmodules = inner
		work.Unreadable = unreadable
	}

	work.LeftOut = append(work.LeftOut, hidden...)
	swapped := only(pathsOf(only(found.entries, wasSubmodule)), isTheRuns)
	work.Touched = slices.Concat(work.Touched, inner, hidden, unreadable, w.namesIn(append(swapped, unreadable...)))
	work.Guarded = slices.Concat(work.Touched, only(found.caches, isTheRuns), w.differing(w.named))
	return work
}

// namesIn lists the files that lay in some folders at the start.
func (w *Workspace) namesIn(dirs []string) (names []string) {
	for _, dir := range dirs {
		names = append(names, only(w.Snapshot.names, func(name string) bool { return name != dir && files.Within(name, dir) })...)
	}
	return names
}

// sortIn adds a file that the run has changed to the right lists of work.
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
		work.OverSetup = append(work.OverSetup, e.path)
	}
	work.Touched = append(work.Touched, e.path)
}

// LookAfterTests separates what the tests changed from what a run in place changed. What the tests made is not work and
// breaks no scope, but a test runs the model's code, so it may not alter a protected file either.
func (w *Workspace) LookAfterTests(ctx context.Context) error {
	found, err := w.Snapshot.look(ctx, hints{sparse: w.Snapshot.sparse})
	if err != nil {
		return err
	}
	before := w.checkedTree.versions()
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
	w.Seen.Guarded = slices.Concat(w.Seen.Guarded, w.namesIn(found.unreadable), w.differing(w.named))

	// The files are the result, and a test may have undone the work.
	w.Seen.Changed = only(w.Seen.Changed, func(path string) bool { return after[path] != "" })
	return nil
}

// Version returns a digest of the run's change, which differs whenever Look finds different content.
func (w *Workspace) Version() string {
	versions := w.checkedTree.versions()
	maps.DeleteFunc(versions, func(path, version string) bool { return w.byTests[path] == version })
	return text.Digest(fmt.Sprint(versions))
}
