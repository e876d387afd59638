package workspace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// Refs are shared with the user's checkout, so a run that is not confined can move any of them.

// readRefs returns the commit of each branch, remote ones included, by its full name.
func (r Repo) readRefs(ctx context.Context, g git) (map[string]string, error) {
	defer r.lock(ctx)()

	out, err := g.ask(ctx, "for-each-ref", "--format=%(objectname) %(refname)", heads, "refs/remotes/")
	tips := map[string]string{}
	for line := range strings.Lines(out) {
		tip, ref, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		tips[ref] = tip
	}
	return tips, err
}

func readStash(ctx context.Context, g git) []string {
	entries, _ := g.ask(ctx, "rev-list", "--walk-reflogs", "refs/stash", "--") // it fails if there is none
	return strings.Fields(entries)
}

// trail is where the worktree's HEAD has been.
type trail struct {
	head    string
	visited map[string]bool
	// made are the commits that were made there, and onBranch the branches that were checked out.
	made     map[string]bool
	onBranch map[string]bool
}

func (w *Workspace) readTrail(ctx context.Context, refs git) trail {
	g := w.inWorktree(refs)

	// The run may have left HEAD on no commit, and removed its log.
	head, _ := g.ask(ctx, "rev-parse", "--quiet", "--verify", "HEAD^{commit}")
	log, _ := g.ask(ctx, "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--")

	t := trail{
		head:     cmp.Or(head, w.Base),
		visited:  map[string]bool{},
		made:     map[string]bool{},
		onBranch: map[string]bool{},
	}
	for line := range strings.Lines(log) {
		commit, entry, _ := strings.Cut(strings.TrimSpace(line), " ")
		t.visited[commit] = true
		t.made[commit] = t.made[commit] || makesCommit(entry)
		if strings.HasPrefix(entry, "checkout: ") {
			t.onBranch[entry[strings.LastIndex(entry, " ")+1:]] = true
		}
	}
	return t
}

// makesCommit tells by an entry of git's log whether HEAD moved to a commit that was new.
func makesCommit(entry string) bool {
	action, detail, _ := strings.Cut(entry, ": ")
	command, _, _ := strings.Cut(action, " ")
	switch command {
	case "commit", "cherry-pick", "revert", "am":
		return true
	case "merge", "pull":
		return strings.HasPrefix(detail, "Merge made") || strings.HasSuffix(action, "(pick)")
	}
	return command == "rebase" && strings.HasSuffix(action, "(pick)")
}

// moved reports whether it was the run that put a branch at tip.
func (t trail) moved(branch, tip string) bool {
	return t.made[tip] || (t.onBranch[branch] && t.visited[tip])
}

// moveBranch sets a branch to a commit, or with "" deletes it, unless it has moved from old.
func (w *Workspace) moveBranch(ctx context.Context, refs git, branch, commit, old string) error {
	args := []string{"update-ref", "--no-deref", "-m", "chokepoint run " + w.ID}
	if commit == "" {
		return refs.do(ctx, append(args, "-d", heads+branch, old)...)
	}
	return refs.do(ctx, append(args, heads+branch, commit, old)...)
}

// restoreRefs undoes each move of a branch by the run itself, whose work is not proven by that.
// A move by anybody else stays. If that is of the run's own branch, it is an error.
func (w *Workspace) restoreRefs(ctx context.Context, refs git, t trail, warn func(string)) error {
	err := w.restoreOtherBranches(ctx, refs, t, warn)
	if err == nil {
		w.missStash(ctx, refs, warn)
		err = w.restoreOwnBranch(ctx, refs, t)
	}
	if err != nil && !isSomebodyElses(err) {
		return fmt.Errorf("cannot undo what the run did to the branches: %w", err)
	}

	w.Restored = true
	return cmp.Or(err, w.store())
}

// isSomebodyElses is true of a branch that another has moved, checked out or made impossible. No retry would mend that.
func isSomebodyElses(err error) bool {
	reason := fault.From(err, fault.Git).Reason
	return reason == fault.Duplicate || reason == fault.Usage
}

// NeedsRestoring is true while a branch may be where the run has put it. Until then the workspace
// must stay, since it alone can tell the run's moves from those of others.
func (w *Workspace) NeedsRestoring() bool {
	return w.Branch != "" && w.Snapshot != nil && !w.Restored && hasEntries(w.Common)
}

func (w *Workspace) restoreOtherBranches(ctx context.Context, refs git, t trail, warn func(string)) error {
	tips, err := w.readRefs(ctx, refs)
	if err != nil {
		return err
	}
	for _, ref := range slices.Sorted(maps.Keys(tips)) {
		name, isLocal := strings.CutPrefix(ref, heads)
		if !isLocal || name == w.Branch || tips[ref] == w.Refs[ref] || !t.moved(name, tips[ref]) {
			continue
		}
		if err := w.moveBranch(ctx, refs, name, w.Refs[ref], tips[ref]); err != nil {
			return err
		}
		warn(fmt.Sprintf("the run had put branch %s at %.12s, which was undone", name, tips[ref]))
	}
	return nil
}

// missStash cannot tell whether the user or the run has taken an entry, so it puts none back.
func (w *Workspace) missStash(ctx context.Context, refs git, warn func(string)) {
	if len(w.Stash) == 0 {
		return
	}

	left := setOf(readStash(ctx, refs))
	for _, entry := range only(w.Stash, func(entry string) bool { return !left[entry] }) {
		warn("an entry of your stash went during the run; if the run took it, restore it with git stash store " + entry)
	}
}

func (w *Workspace) restoreOwnBranch(ctx context.Context, refs git, t trail) error {
	now, err := w.readBranch(ctx, refs, w.Branch)
	if err != nil {
		return err
	}

	isAtItsWork := now.tip == t.head && t.head != w.Base
	switch {
	case now.worktree != "" && files.Real(now.worktree) != files.Real(w.Dir):
		return fault.New(fault.Duplicate, "branch %s was checked out in %s during the run", w.Branch, now.worktree)
	case now.tip == w.Tip:
		return nil
	case isAtItsWork || t.moved(w.Branch, now.tip):
		return w.moveBranch(ctx, refs, w.Branch, w.Tip, now.tip)
	}
	return fault.New(fault.Duplicate, "something else moved branch %s during the run, and nothing has checked that",
		w.Branch)
}

// committed lists the files that the run's commits add to the base.
func (w *Workspace) committed(ctx context.Context) (paths []string) {
	head := w.readTrail(ctx, w.refs(ctx)).head
	entries, _ := w.Snapshot.git.between(ctx, w.Base, head) // commits that cannot be read are not kept either
	for _, e := range entries {
		if e.status == added && e.mode != submoduleMode {
			paths = append(paths, e.path)
		}
	}
	return paths
}
