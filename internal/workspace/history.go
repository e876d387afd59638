package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxOwnCommits is how many of its own commits a run can land as they are.
const maxOwnCommits = 500

// history is what the run has committed in its repository.
type history struct {
	// head is the base if the run has left HEAD on no commit.
	head string
	// tips has each of its branches and stash entries, by a name for it.
	tips map[string]string
	// fetched are the tips of its remote-tracking refs.
	fetched []string
}

func (w *Workspace) readHistory(ctx context.Context) (history, error) {
	h := history{head: w.Base, tips: map[string]string{}}
	if has, err := w.hasRepository(ctx); !has {
		return h, err
	}

	g := w.git.untrusted(w.Dir)
	head, err := g.commitOf(ctx, "HEAD")
	if err != nil {
		return h, err
	}
	h.head = cmp.Or(head, w.Base)

	refs, err := g.words(ctx, "for-each-ref", "--format=%(objectname) %(refname)", heads, "refs/remotes/")
	if err != nil {
		return h, err
	}
	for ref := range slices.Chunk(refs, 2) {
		if name, isBranch := strings.CutPrefix(ref[len(ref)-1], heads); isBranch {
			h.tips["branch/"+name] = ref[0]
		} else {
			h.fetched = append(h.fetched, ref[0])
		}
	}

	stash, err := g.words(ctx, "rev-list", "--walk-reflogs", "--ignore-missing", "refs/stash", "--")
	for i, commit := range stash {
		h.tips[fmt.Sprint("stash/", i)] = commit
	}
	return h, err
}

// ownCommits lists those that the run has made itself, parents first. canStay is false unless they are on top
// of the base, touch only files of the change, and hold no credential. Any other could have passed no check.
func (w *Workspace) ownCommits(ctx context.Context, h history) (own []string, canStay bool, err error) {
	if err := w.takeObjects(ctx, []string{h.head}); err != nil {
		return nil, false, err
	}
	g := w.Snapshot.git.forTrees()
	if isOnTop, err := g.isTrue(ctx, "merge-base", "--is-ancestor", w.Base, h.head); !isOnTop {
		return nil, false, err
	}

	// In a partial clone, this downloads what a merge has brought in.
	if _, err := w.newSince(ctx, g.online(), []string{h.head}, "--objects", "--quiet"); err != nil {
		return nil, false, err
	}

	// What it has merged from one of the user's branches is not new.
	commits, err := w.newSince(ctx, g, []string{h.head})
	if err != nil || len(commits) == 0 {
		return nil, true, err
	}
	if isClean, err := w.holdOnlyTheChange(ctx, commits); !isClean {
		return nil, false, err
	}

	revisions := []string{h.head}
	for _, tip := range h.fetched {
		revisions = append(revisions, "^"+tip)
	}
	own, err = w.newSince(ctx, w.withRunsObjects(), revisions, "--topo-order", "--reverse")
	return own, len(own) <= maxOwnCommits, err
}

func (w *Workspace) holdOnlyTheChange(ctx context.Context, commits []string) (bool, error) {
	g := w.Snapshot.git.forTrees()
	touched, err := g.readingLines(commits).list(ctx,
		"diff-tree", "--stdin", "-r", "-c", "--root", "--no-commit-id", "--ignore-submodules=none", "-z", "--name-only")
	isChanged := setOf(w.Seen.Changed)
	if err != nil || slices.ContainsFunc(touched, func(path string) bool { return !isChanged[path] }) {
		return false, err
	}

	objects, err := w.newObjects(ctx, g, commits)
	if err != nil {
		return false, err
	}
	leaking, err := w.leakingBlobs(ctx, objects)
	return err == nil && len(leaking) == 0, err
}

// ownTips are the run's HEAD, branches and stash entries that are at commits of its own. The store gets those.
func (w *Workspace) ownTips(ctx context.Context) (map[string]string, error) {
	h, err := w.readHistory(ctx)
	if err != nil {
		return nil, err
	}
	h.tips["head"] = h.head

	commits, err := w.newSince(ctx, w.withRunsObjects(), slices.Collect(maps.Values(h.tips)))
	if err != nil {
		return nil, err
	}
	isNew := setOf(commits)
	maps.DeleteFunc(h.tips, func(_, tip string) bool { return !isNew[tip] })
	return h.tips, w.takeObjects(ctx, slices.Collect(maps.Values(h.tips)))
}

// commitDetails are what it takes to make a commit again.
type commitDetails struct {
	tree    string
	parents []string
	// people has the values of peopleVariables, or is nil for a commit by the user, now.
	people  []string
	message string
}

var peopleVariables = []string{
	"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "GIT_COMMITTER_DATE",
}

func (g git) readCommit(ctx context.Context, commit string) (commitDetails, error) {
	const format = "--format=%T%n%P%n%an%n%ae%n%ad%n%cn%n%ce%n%cd%n%B"
	out, err := g.ask(ctx, "rev-list", "-1", "--no-commit-header", "--date=raw", format, commit, "--")
	if err != nil {
		return commitDetails{}, err
	}

	count := strings.Count(format, "%n") + 1
	lines := strings.SplitN(out+"\n", "\n", count)
	if len(lines) < count {
		return commitDetails{}, errors.New("git did not describe " + commit)
	}
	return commitDetails{
		tree:    lines[0],
		parents: strings.Fields(lines[1]),
		people:  lines[2 : count-1],
		message: strings.TrimSpace(lines[count-1]),
	}, nil
}
