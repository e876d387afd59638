package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// refLockWait is in milliseconds. The user's git gc locks each ref for a moment.
const refLockWait = "2000"

// Land must be called after Save. It is the only write to the user's repository: it copies in the commit that was
// checked, and moves the branch to that commit unless the branch has moved since the start.
func (w *Workspace) Land(ctx context.Context, warn func(string)) error {
	commit := w.candidate.commit
	if err := w.checkBranch(ctx); err != nil {
		return err
	}
	user, err := withoutHooks(ctx, w.refs())
	if err != nil {
		return err
	}

	// Noted first, so that after a crash we know to look whether the branch has moved.
	w.Changes.Commit = commit
	err = despiteGC(func() error {
		if err := cmp.Or(w.record(), w.fetch(ctx, user, commit)); err != nil {
			return err
		}
		return w.moveBranch(ctx, user, commit)
	})
	if err != nil {
		w.Changes.Commit = ""
		return err
	}
	if err := w.outlastPruning(ctx, user, commit); err != nil {
		warn("git gc may have removed a part of what has landed; run git fsck: " + err.Error())
	}

	w.Saved = savedWhole
	_ = w.record() // without the record, recovery checks the branch
	if w.hasReplacedTip(ctx) {
		warn(fmt.Sprintf("branch %s had been squashed into the base, so it starts afresh; its last commit was %.12s", w.Branch, w.Tip))
	}
	for _, warning := range w.landingWarnings() {
		warn(warning)
	}
	return nil
}

// hasReplacedTip reports whether the branch no longer has the commit that it had at the start.
func (w *Workspace) hasReplacedTip(ctx context.Context) bool {
	if w.Tip == "" || w.Tip == w.Base {
		return false
	}
	isKept, _ := w.refs().isTrue(ctx, "merge-base", "--is-ancestor", w.Tip, w.Base) // in doubt, the user is told
	return !isKept
}

// checkBranch returns an error unless the branch is as the run found it.
func (w *Workspace) checkBranch(ctx context.Context) error {
	now, err := w.readBranch(ctx, w.refs(), w.Branch)
	switch {
	case err != nil:
		return err
	case now.worktree != "":
		return fault.New(fault.Duplicate, "branch %s was checked out in %s during the run", w.Branch, now.worktree)
	case now.tip != w.Tip:
		return fault.New(fault.Duplicate, "something else moved branch %s during the run, and nothing has checked that",
			w.Branch)
	}
	return nil
}

// fetch gives the user's repository a commit's git objects and LFS objects. It changes no ref.
func (w *Workspace) fetch(ctx context.Context, user git, commit string) error {
	store := w.Snapshot.git.forTrees()
	objects, err := store.words(ctx, slices.Concat([]string{"rev-list"}, listObjects, []string{commit, "^" + w.Base, "--"})...)
	if err != nil {
		return err
	}
	folder, err := os.Stat(filepath.Join(w.Common, "objects"))
	if err != nil {
		return err
	}

	if err := w.copyLFS(ctx, objects, w.lfsStorage(w.settings), folder.Mode().Perm()); err != nil {
		return err
	}
	if err := w.handOverDownloads(ctx, user); err != nil {
		return err
	}
	if err := w.pack(ctx, store, objects); err != nil {
		return err
	}
	if err := user.receive(ctx, w.packFile(), "unpack-objects", "-q"); err != nil {
		return err
	}
	return w.checkWhole(ctx, user, commit)
}

// checkWhole returns an error unless the user's repository has all that a commit needs.
func (w *Workspace) checkWhole(ctx context.Context, user git, commit string) error {
	if err := user.do(ctx, "cat-file", "-e", w.Base); err != nil {
		return fmt.Errorf("cannot find commit %.12s, on which the run began: %w", w.Base, err)
	}
	return user.do(ctx, "rev-list", "--objects", "--quiet", "--exclude-promisor-objects", commit, "^"+w.Base, "--")
}

// outlastPruning stores the new objects again, as a pack, if git gc is running or has removed some. A git gc
// --prune=now that began before the branch moved removes the loose objects, but no pack made after the move.
func (w *Workspace) outlastPruning(ctx context.Context, user git, commit string) error {
	isCollecting := exists(filepath.Join(w.Common, "gc.pid"))
	if !isCollecting && w.checkWhole(ctx, user, commit) == nil {
		return nil
	}
	return despiteGC(func() error { return user.receive(ctx, w.packFile(), "index-pack", "--stdin") })
}

// handOverDownloads gives a partial clone what the store has had to download, since the commit may build on that.
func (w *Workspace) handOverDownloads(ctx context.Context, user git) error {
	marks, _ := filepath.Glob(escapeGlob(w.Store) + "/objects/pack/*.promisor") // the pattern is valid
	for _, mark := range marks {
		pack := strings.TrimSuffix(mark, ".promisor") + ".pack"
		if err := user.receive(ctx, pack, "index-pack", "--stdin", "--promisor"); err != nil {
			return err
		}
	}
	return nil
}

// moveBranch moves the branch to commit. Once begun it cannot be cancelled, and if git fails it checks whether the
// branch has moved all the same.
func (w *Workspace) moveBranch(ctx context.Context, user git, commit string) error {
	if ctx.Err() != nil {
		return fault.Of(ctx)
	}
	ctx, cancel := Lenient(context.WithoutCancel(ctx), leastLimit)
	defer cancel()

	user = user.configured("core.filesRefLockTimeout=" + refLockWait).configured("reftable.lockTimeout=" + refLockWait)
	err := user.do(ctx, "update-ref", "--no-deref", "-m", "chokepoint run "+w.ID, heads+w.Branch, commit, w.Tip)
	if err == nil {
		return nil
	}
	if tip, _ := user.commitOf(ctx, heads+w.Branch); tip == commit { // err is the one to report
		return nil
	}
	return cmp.Or(w.checkBranch(ctx), err)
}

func (w *Workspace) landingWarnings() (warnings []string) {
	if len(w.Seen.LeftOut) > 0 {
		warnings = append(warnings, "the branch lacks what the run did to files that --setup made, or that it had git ignore: "+
			text.Some(w.Seen.LeftOut))
	}
	if w.candidate.isSquashed {
		warnings = append(warnings, "the run's own commits became one, since they held more than the change that was checked")
	}
	if w.candidate.unsigned != "" {
		warnings = append(warnings, "the change landed unsigned, since signing needs a person or has failed ("+
			w.candidate.unsigned+"); to sign it, run git rebase --force-rebase --gpg-sign "+w.Base[:12]+" "+text.Quote(w.Branch))
	}
	return warnings
}
