package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// mergeKeys are the user's settings that decide the result of a merge.
const mergeKeys = `merge\.(.*\.(driver|recursive)|default|renormalize|renames|renamelimit|directoryrenames)`

// Current returns the branch that is checked out, and its commit.
func (r Repo) Current(ctx context.Context) (branch, commit string, err error) {
	ref, err := r.git.ask(ctx, "symbolic-ref", "--quiet", "HEAD")
	if isNo(err) {
		return "", "", fault.New(fault.Usage, "no branch is checked out in %s", r.Top).
			Try("end any rebase or bisect, and switch to the branch that is to get the work")
	}
	if err != nil {
		return "", "", err
	}

	commit, err = r.git.commitOf(ctx, ref)
	if err == nil && commit == "" {
		err = fault.New(fault.Usage, "the current branch of %s has no commit", r.Top)
	}
	return strings.TrimPrefix(ref, heads), commit, err
}

// Tip returns the commit of a local branch, or "" if there is no such branch.
func (r Repo) Tip(ctx context.Context, branch string) (string, error) {
	if isValid, err := r.git.isTrue(ctx, "check-ref-format", heads+branch); !isValid { // or bot~1 would name a commit
		return "", err
	}
	return r.git.commitOf(ctx, heads+branch)
}

// Merge makes the workspace, which has just been opened, one of its base merged with the tip of a branch.
// It refuses a conflict, and a result that the user's checkout could not take.
func (w *Workspace) Merge(ctx context.Context, branch, tip string) error {
	w.mergedInto = w.Base
	result, err := w.mergeResult(ctx, branch, tip)
	if err != nil {
		return err
	}

	w.Base = result
	if err := w.checkOut(ctx, w.sparseStore(), result); err != nil {
		return err
	}
	treesGit := filepath.Join(w.Dir, ".git")
	err = cmp.Or(
		os.WriteFile(filepath.Join(treesGit, "HEAD"), []byte(result+"\n"), state.FileMode),
		copyGitFile(treesGit, w.Store, indexFile),
	)
	return cmp.Or(err, w.checkNothingIsInTheWay(ctx))
}

// mergeResult returns the commit that the user's branch is to get: tip itself if that is a fast-forward, or else a merge.
func (w *Workspace) mergeResult(ctx context.Context, branch, tip string) (string, error) {
	g := w.sparseStore().online().with("GIT_INDEX_FILE", filepath.Join(w.Dir, ".git", indexFile))
	isFastForward, err := g.isTrue(ctx, "merge-base", "--is-ancestor", w.Base, tip)
	switch policy := w.settings.get("merge.ff"); {
	case err != nil:
		return "", err
	case isFastForward && policy != "false":
		return tip, nil
	case policy == "only":
		return "", fault.New(fault.Usage, "it needs a merge commit, which your merge.ff forbids").
			Try("rebase %s onto the current branch first", branch)
	}

	for _, s := range w.settings.of(mergeKeys) {
		g = g.overriding(s.key, s.value)
	}
	if err := os.WriteFile(filepath.Join(w.Store, "HEAD"), []byte(w.Base+"\n"), state.FileMode); err != nil {
		return "", err
	}
	if err := g.do(ctx, "merge", "--quiet", "--no-ff", "--no-commit", tip); err != nil {
		return "", explainConflict(ctx, g, branch, err)
	}

	tree, err := g.writeTree(ctx)
	if err != nil {
		return "", err
	}
	return w.writeCommit(ctx, commitDetails{tree: tree, parents: []string{w.Base, tip}, message: fmt.Sprintf("Merge branch '%s'", branch)})
}

// explainConflict names the files in which a merge has failed. It returns any other failure unchanged.
func explainConflict(ctx context.Context, g git, branch string, failure error) error {
	paths, _ := g.list(ctx, "diff", "-z", "--name-only", "--diff-filter=U") // failure is the one to report
	if len(paths) == 0 {
		return failure
	}
	return fault.New(fault.Conflict, "it conflicts in %s", text.Some(paths)).
		Try("to resolve that by hand, run git merge %s", text.Quote(branch))
}

// checkNothingIsInTheWay refuses a merge that would touch what the user has not committed. git would refuse it too,
// but only after the check has run.
func (w *Workspace) checkNothingIsInTheWay(ctx context.Context) error {
	inTheWay, err := w.uncommittedInMerge(ctx)
	if len(inTheWay) > 0 {
		return fault.New(fault.Usage, "it would overwrite your uncommitted edits to %s", text.Some(inTheWay)).Try("commit or stash them")
	}
	return err
}

// uncommittedInMerge lists the files of the user's checkout that differ from its commit, and that the merge changes.
func (w *Workspace) uncommittedInMerge(ctx context.Context) ([]string, error) {
	touched, err := w.store().forTrees().list(ctx, "diff-tree", "-r", "-z", "--name-only", w.mergedInto, w.Base)
	if err != nil {
		return nil, err
	}
	edited, created, err := w.uncommitted(ctx, true)

	isTouched := setOf(touched)
	return only(append(edited, created...), func(path string) bool { return isTouched[path] }), err
}

// undoHalfway puts back the files that a failed fast-forward had written. It returns failure, with the names of any that stay changed.
func (w *Workspace) undoHalfway(ctx context.Context, user git, failure error) error {
	// Whatever fails here shows in the files that are left.
	changed, _ := w.uncommittedInMerge(ctx)
	written := only(changed, func(path string) bool { return w.isAsMerged(ctx, user, path) })
	if len(written) > 0 {
		user = user.with("GIT_LITERAL_PATHSPECS", "1")
		_ = user.readingList(written).do(ctx, "update-index", "--add", "--remove", "-z", "--stdin") // so that restore removes new files
		_ = user.readingList(written).do(ctx, "restore", "--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul")
	}

	left, _ := w.uncommittedInMerge(ctx)
	if len(left) == 0 {
		return failure
	}
	return fault.New(fault.Git, "%w; git stopped after changing %s, where you had no edits", failure, text.Some(left)).
		Try("git status lists those files; fix the cause, restore them, and merge again")
}

// isAsMerged reports whether a file of the user's is gone, or has the merge's content. Any other content may be the user's own.
func (w *Workspace) isAsMerged(ctx context.Context, user git, path string) bool {
	if !exists(filepath.Join(w.Top, path)) {
		return true
	}
	merged, mergedErr := user.ask(ctx, "rev-parse", "--verify", w.Base+":"+path)
	actual, actualErr := user.ask(ctx, "hash-object", "--", path)
	return mergedErr == nil && actualErr == nil && actual == merged
}

// FastForward must follow Merge. It moves the user's current branch and files to the result, unless into is no longer
// the current branch, or has moved. It returns the new commit.
func (w *Workspace) FastForward(ctx context.Context, into string, warn func(string)) (string, error) {
	user, err := withoutHooks(ctx, w.git)
	if err != nil {
		return "", err
	}
	before := *w
	before.Base = w.mergedInto
	if err := despiteGC(func() error { return before.fetch(ctx, w.refs(), w.Base) }); err != nil {
		return "", err
	}

	current, commit, err := w.Current(ctx)
	switch {
	case err != nil:
		return "", err
	case current != into || commit != w.mergedInto:
		return "", fault.New(fault.Duplicate, "%s was moved or left during the check", into).Try("run the command again")
	}
	if err := w.checkNothingIsInTheWay(ctx); err != nil { // the user may have made an edit during the check
		return "", err
	}

	user = user.overriding("branch."+into+".mergeoptions", "").configured("maintenance.auto=false").configured("gc.auto=0")
	user = user.with("GIT_REFLOG_ACTION", "chokepoint merge")
	if err := user.finish(ctx, "merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", w.Base); err != nil {
		return "", w.undoHalfway(context.WithoutCancel(ctx), user, err)
	}
	if w.candidate.unsigned != "" {
		warn("the merge commit is unsigned, since signing needs a person or has failed (" + w.candidate.unsigned +
			"); to sign it, run git commit --amend --no-edit --gpg-sign")
	}
	return w.Base, nil
}

// DeleteBranch deletes a branch that is still at tip, and that no worktree is using.
func (r Repo) DeleteBranch(ctx context.Context, name, tip string) error {
	now, err := r.readBranch(ctx, r.refs(), name)
	switch {
	case err != nil:
		return err
	case now.worktree != "":
		return fmt.Errorf("it is checked out in %s", now.worktree)
	case now.tip != tip:
		return fmt.Errorf("it has moved since %.12s", tip)
	}

	user, err := withoutHooks(ctx, r.git)
	if err != nil {
		return err
	}
	return user.finish(ctx, "branch", "--quiet", "--delete", "--force", "--", name)
}
