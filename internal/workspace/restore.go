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

// move says that the run itself took a branch from one commit to another.
type move struct {
	Branch string
	// From is "" for a branch that the run has made.
	From string
	To   string
	// Worktree is where the branch was checked out when the run had ended, or "".
	Worktree string
}

// NeedsRestoring is true while a branch may be where the run has put it. Until then the workspace
// must stay, since it alone can tell the run's moves from those of others.
func (w *Workspace) NeedsRestoring() bool {
	beganOnBranch := w.Branch != "" && w.Snapshot != nil
	isRestored := w.Traced && len(w.Moves) == 0
	if !beganOnBranch || isRestored {
		return false
	}
	return hasEntries(w.Common) // the repository may have been deleted
}

// restoreRefs undoes each move of a branch by the run itself, whose work is not proven by that.
// A move by anybody else stays. If that is of the run's own branch, it is an error.
func (w *Workspace) restoreRefs(ctx context.Context, refs git, t trail, warn func(string)) error {
	// Only once: by the time of a retry, the user may have put branches at the run's commits.
	if !w.Traced {
		if err := w.traceMoves(ctx, refs, t); err != nil {
			return fmt.Errorf("cannot tell what the run did to the branches: %w", err)
		}
		w.missStash(ctx, refs, warn)
	}

	var stuck []move
	var failure error
	for _, m := range w.Moves {
		if err := w.undo(ctx, refs, m, warn); err != nil {
			stuck = append(stuck, m)
			failure = cmp.Or(failure, err)
		}
	}

	w.Moves = stuck
	if err := cmp.Or(failure, w.store()); err != nil {
		return fmt.Errorf("cannot undo what the run did to the branches: %w", err)
	}
	return w.checkOwnBranch(ctx, refs)
}

// traceMoves sets Moves to the branches that the trail shows the run to have moved.
func (w *Workspace) traceMoves(ctx context.Context, refs git, t trail) error {
	tips, err := w.readRefs(ctx, refs)
	if err != nil {
		return err
	}

	var moves []move
	for _, ref := range slices.Sorted(maps.Keys(tips)) {
		name, isLocal := strings.CutPrefix(ref, heads)
		m := move{Branch: name, From: w.Refs[ref], To: tips[ref]}
		isOwn := name == w.Branch
		if isOwn {
			m.From = w.Tip
		}

		isAtItsWork := isOwn && m.To == t.head && t.head != w.Base
		isTheRuns := isAtItsWork || t.moved(name, m.To)
		if !isLocal || m.To == m.From || !isTheRuns {
			continue
		}

		now, err := w.readBranch(ctx, refs, name)
		if err != nil {
			return err
		}
		if isOwn && w.isElsewhere(now) { // the user has taken it, which checkOwnBranch reports
			continue
		}
		m.Worktree = now.worktree
		moves = append(moves, m)
	}

	w.Moves = moves
	w.Traced = true
	return nil
}

// undo puts a branch back, unless somebody has since moved, deleted or checked it out.
func (w *Workspace) undo(ctx context.Context, refs git, m move, warn func(string)) error {
	tips, err := w.readRefs(ctx, refs)
	if err != nil {
		return err
	}
	if tips[heads+m.Branch] != m.To {
		return nil
	}

	// Only for a branch that exists: readBranch refuses a name that git could not make again.
	now, err := w.readBranch(ctx, refs, m.Branch)
	if err != nil {
		return err
	}
	if now.worktree != "" && now.worktree != m.Worktree {
		return nil
	}

	if err := w.moveBranch(ctx, refs, m.Branch, m.From, m.To); err != nil {
		return err
	}
	isInPatch := m.Branch == w.Branch && w.Changes != nil
	if !isInPatch {
		warn(fmt.Sprintf("the run had put branch %s at %.12s, which was undone", m.Branch, m.To))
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

// checkOwnBranch returns an error unless the run's branch is as it found it.
func (w *Workspace) checkOwnBranch(ctx context.Context, refs git) error {
	now, err := w.readBranch(ctx, refs, w.Branch)
	switch {
	case err != nil:
		return err
	case w.isElsewhere(now):
		return fault.New(fault.Duplicate, "branch %s was checked out in %s during the run", w.Branch, now.worktree)
	case now.tip != w.Tip:
		return fault.New(fault.Duplicate, "something else moved branch %s during the run, and nothing has checked that",
			w.Branch)
	}
	return nil
}

// isElsewhere reports whether a worktree other than the run's has a branch.
func (w *Workspace) isElsewhere(b branch) bool {
	return b.worktree != "" && files.Real(b.worktree) != files.Real(w.Dir)
}

// checkPredecessors keeps a run from building on what an earlier one has left on a branch unproven.
func (w *Workspace) checkPredecessors() error {
	for _, id := range Left(w.registry) {
		other, err := load(w.registry, id)
		if err != nil { // Recover has warned of it, and it may be of any repository
			continue
		}
		if other.Common != w.Common || !other.NeedsRestoring() {
			continue
		}

		if branch := other.unrestoredUnder(w); branch != "" {
			return fault.New(fault.Git, "branch %s may hold unproven work of run %.8s", branch, id).
				Try("mend what keeps that run from being cleared up, which chokepoint ps names").On("branch")
		}
	}
	return nil
}

// unrestoredUnder returns a branch that is still to be put back and that next would build on, or "".
func (w *Workspace) unrestoredUnder(next *Workspace) string {
	for _, m := range w.Moves {
		startsAtOurWork := next.Base == m.To && m.To != w.Base
		if m.Branch == next.Branch || startsAtOurWork {
			return m.Branch
		}
	}
	if !w.Traced && w.Branch == next.Branch {
		return w.Branch
	}
	return ""
}
