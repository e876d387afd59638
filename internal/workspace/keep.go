package workspace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// progress says how far the work of a run on a branch is safe outside its repository.
type progress string

const (
	notSaved progress = ""
	// tooSlow is notSaved, after a command that must stay quick has tried to save the work and run out of time.
	tooSlow progress = "too-slow"
	// savedUnfiltered means that all is saved, but some files in the patch were read without their filters.
	savedUnfiltered progress = "unfiltered"
	savedWhole      progress = "whole"
)

// IsSaved reports whether Close would lose nothing, and no later command could save the work better.
func (w *Workspace) IsSaved() bool { return w.Branch == "" || w.Saved == savedWhole }

// HasLooked reports whether the last Look succeeded.
func (w *Workspace) HasLooked() bool { return w.checkedTree.tree != "" }

// Keep saves all the work of a run on a branch that does not land: the patch, the run's own commits, and the files
// that git ignores. None of it depends on the user's repository keeping an object. The notes say where the commits
// and the ignored files are.
func (w *Workspace) Keep(ctx context.Context) (notes []string, err error) {
	if !w.HasLooked() { // a filter may have made Look fail, so retry without filters
		if err := w.lookAgain(ctx, false); err != nil {
			return nil, err
		}
	}
	tree, err := w.withLFSContent(ctx)
	if err != nil {
		return nil, err
	}
	if err := w.savePatch(ctx, tree); err != nil {
		return nil, err
	}

	notes, err = w.keepOmitted(ctx)
	if err != nil {
		return nil, err
	}
	if w.Entry == "" { // a linked worktree's commits are in the user's repository
		note, err := w.keepCommits(ctx)
		if err != nil {
			return nil, err
		}
		notes = append(notes, note...)
	}
	if unread := only(w.Seen.Unreadable, w.mayHoldData); len(unread) > 0 {
		return notes, errors.New("cannot read " + text.Some(unread))
	}

	if err := w.syncSaved(); err != nil {
		return notes, err
	}

	w.Saved = savedWhole
	if w.checkedTree.lacksFilters {
		w.Saved = savedUnfiltered
	}
	return notes, w.record()
}

// mayHoldData reports whether a path may be a file or folder, as opposed to a pipe or a socket, say.
func (w *Workspace) mayHoldData(path string) bool {
	info, err := os.Lstat(filepath.Join(w.Dir, path))
	return err != nil || info.IsDir() || info.Mode().IsRegular()
}

// lookAgain is Look for a run whose Look failed or was never called.
func (w *Workspace) lookAgain(ctx context.Context, withFilters bool) error {
	w.checkedTree = treeState{}
	if _, err := w.restoreTree(); err != nil {
		return err
	}
	if err := w.Snapshot.revive(ctx, w.git); err != nil {
		return err
	}
	if !withFilters {
		if err := w.Snapshot.turnFiltersOff(ctx); err != nil {
			return err
		}
	}
	if err := w.readSetup(ctx); err != nil {
		return err
	}

	h, err := w.hints(ctx)
	if err != nil && !hasExited(err, exitFatal) { // a crash may have left the run's index torn
		return err
	}
	return w.lookWith(ctx, h)
}

// keepCommits bundles the run's commits and stash, and copies the LFS content that the bundle and the patch need.
func (w *Workspace) keepCommits(ctx context.Context) (notes []string, err error) {
	tips, boundary, err := w.ownTips(ctx)
	if err != nil {
		return nil, err
	}
	g := w.Snapshot.git.forTrees()
	changed, err := g.between(ctx, w.Base, w.change)
	if err != nil {
		return nil, err
	}
	committed, err := g.revList(ctx, append(slices.Collect(maps.Values(tips)), boundary...), listObjects...)
	if err != nil {
		return nil, err
	}
	err = w.copyLFS(ctx, append(objectsOf(changed), committed...), w.registry.RunPath(w.ID, registry.LFSDir), state.DirMode)
	if err != nil || len(tips) == 0 {
		return nil, err
	}
	return w.bundle(ctx, tips, boundary)
}

// bundle writes the commits up to the tips into a git bundle, with a branch for each tip's name. It returns a note if
// any tip is not the run's HEAD, since the patch lacks that work.
func (w *Workspace) bundle(ctx context.Context, tips map[string]string, boundary []string) (notes []string, err error) {
	g := w.Snapshot.git.forTrees()
	revisions := slices.Clone(boundary)
	var updates []string
	for name, tip := range tips {
		updates = append(updates, "update "+heads+name+" "+tip)
		revisions = append(revisions, heads+name)
	}

	// A git of ours that was killed may have left a lock among the refs.
	if err := os.RemoveAll(filepath.Join(w.Store, heads)); err != nil {
		return nil, err
	}
	if err := g.readingLines(updates).do(ctx, "update-ref", "--stdin"); err != nil {
		return nil, err
	}
	path := w.registry.RunPath(w.ID, registry.BundleFile)
	bundle, err := state.Open(path, os.O_WRONLY|os.O_TRUNC)
	if err != nil {
		return nil, err
	}
	err = cmp.Or(g.run(ctx, bundle, append([]string{"bundle", "create", "--quiet", "-"}, revisions...)...), bundle.Close())

	others := slices.DeleteFunc(slices.Sorted(maps.Keys(tips)), func(name string) bool { return tips[name] == tips["head"] })
	if len(others) > 0 {
		const note = "the patch lacks what the run stashed or left on other branches, which is in "
		notes = []string{note + path + ": " + text.Some(others)}
	}
	return notes, err
}

// syncSaved flushes the patch and the bundle to disk, since the run's repository is about to be removed.
func (w *Workspace) syncSaved() error {
	for _, name := range []string{registry.PatchFile, registry.BundleFile} {
		f, err := os.Open(w.registry.RunPath(w.ID, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if err := cmp.Or(f.Sync(), f.Close()); err != nil {
			return err
		}
	}
	return nil
}
