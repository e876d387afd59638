package workspace

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// candidateRef is the name under which the store offers the commit.
const candidateRef = "refs/heads/candidate"

// refLockWait is in milliseconds. The user's git gc locks each ref for a moment.
const refLockWait = "2000"

// Land follows Save. It is the one write to the user's repository: that fetches the
// commit which was checked, and the branch moves there if it is where it was.
func (w *Workspace) Land(ctx context.Context, warn func(string)) error {
	commit := w.candidate.commit
	if err := w.checkBranch(ctx); err != nil {
		return err
	}
	user, err := withoutHooks(ctx, w.refs())
	if err != nil {
		return err
	}
	if err := w.fetch(ctx, user, commit); err != nil {
		return err
	}

	// Noted first, so that after a crash we know to look whether the branch has moved.
	w.Changes.Commit = commit
	if err = w.record(); err == nil {
		err = w.moveBranch(ctx, user, commit)
	}
	if err != nil {
		w.Changes.Commit = ""
		return err
	}

	w.Saved = savedWhole
	_ = w.record() // without it, recovery asks the branch
	for _, warning := range w.landingWarnings() {
		warn(warning)
	}
	return nil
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

// fetch gives the user's repository the objects of a commit, those of LFS included. It changes no ref.
func (w *Workspace) fetch(ctx context.Context, user git, commit string) error {
	objects, err := os.Stat(w.Common + "/objects")
	if err != nil {
		return err
	}
	if err := w.copyLFS(ctx, []string{commit}, w.lfsStorage(w.settings), objects.Mode().Perm()); err != nil {
		return err
	}
	if err := w.handOverDownloads(ctx, user); err != nil {
		return err
	}
	if err := w.Snapshot.git.do(ctx, "update-ref", candidateRef, commit); err != nil {
		return err
	}

	return user.with("GIT_ALLOW_PROTOCOL", "file").do(ctx, "fetch", "--quiet", "--no-tags", "--no-prune", "--no-auto-gc",
		"--no-write-fetch-head", "--no-write-commit-graph", "--no-recurse-submodules", w.Store, candidateRef)
}

// handOverDownloads gives a partial clone what the store has had to download, since the commit may build on that.
func (w *Workspace) handOverDownloads(ctx context.Context, user git) error {
	marks, _ := filepath.Glob(escapeGlob(w.Store) + "/objects/pack/*.promisor") // the pattern is valid
	for _, mark := range marks {
		pack, err := os.Open(strings.TrimSuffix(mark, ".promisor") + ".pack")
		if err != nil {
			return err
		}
		user.stdin = pack
		if err := cmp.Or(user.do(ctx, "index-pack", "--stdin", "--promisor"), pack.Close()); err != nil {
			return err
		}
	}
	return nil
}

// moveBranch is not stopped half-way, and believes the branch rather than git's exit code.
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
