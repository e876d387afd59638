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

// maxOwnCommits is the most commits that a run can land without their being squashed.
const maxOwnCommits = 500

// history is what the run has committed in its repository.
type history struct {
	// head is the base if the run has left HEAD on no commit.
	head string
	// tips maps a name for each of the run's branches and stash entries to its commit.
	tips map[string]string
	// fetched are the tips of the run's remote-tracking refs.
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

// ownCommits lists the commits that the run has made itself, parents first. canStay is false unless they are on top of
// the base, touch only files of the change, and hold no credential. Otherwise they would land what no check has seen.
func (w *Workspace) ownCommits(ctx context.Context, h history) (own []string, canStay bool, err error) {
	// What the run has merged from one of the user's branches is not new.
	commits, boundary, err := w.newCommits(ctx, []string{h.head})
	if err != nil {
		return nil, false, err
	}
	revisions := slices.Concat(commits, boundary)
	if err := w.takeObjects(ctx, revisions); err != nil {
		return nil, false, err
	}
	g := w.Snapshot.git.forTrees()
	isOnTop, err := g.isTrue(ctx, "merge-base", "--is-ancestor", w.Base, h.head)
	if !isOnTop || len(commits) == 0 {
		return nil, isOnTop, err
	}

	// In a partial clone, this downloads what a merge has brought in.
	objects, err := g.online().revList(ctx, revisions, "--objects", "--no-object-names")
	if err != nil {
		return nil, false, err
	}
	if isClean, err := w.holdOnlyTheChange(ctx, commits, objects); !isClean {
		return nil, false, err
	}

	for _, tip := range h.fetched {
		revisions = append(revisions, "^"+tip)
	}
	own, err = w.withRunsObjects().revList(ctx, revisions, "--topo-order", "--reverse")
	return own, len(own) <= maxOwnCommits, err
}

// holdOnlyTheChange reports whether the commits touch only files of the change, and the objects that they
// add hold no new credential.
func (w *Workspace) holdOnlyTheChange(ctx context.Context, commits, objects []string) (bool, error) {
	touched, err := w.Snapshot.git.forTrees().readingLines(commits).list(ctx,
		"diff-tree", "--stdin", "-r", "-c", "--root", "--no-commit-id", "--ignore-submodules=none", "-z", "--name-only")
	if err != nil || len(without(touched, w.Seen.Changed)) > 0 {
		return false, err
	}

	leaking, err := w.leakingBlobs(ctx, objects)
	return err == nil && len(leaking) == 0, err
}

// ownTips returns the run's HEAD, branches and stash entries that point at commits the run made, and the boundary where
// those commits join the user's history. It copies the commits into the store.
func (w *Workspace) ownTips(ctx context.Context) (tips map[string]string, boundary []string, err error) {
	h, err := w.readHistory(ctx)
	if err != nil {
		return nil, nil, err
	}
	h.tips["head"] = h.head

	commits, boundary, err := w.newCommits(ctx, slices.Collect(maps.Values(h.tips)))
	if err != nil {
		return nil, nil, err
	}
	isNew := setOf(commits)
	maps.DeleteFunc(h.tips, func(_, tip string) bool { return !isNew[tip] })
	return h.tips, boundary, w.takeObjects(ctx, slices.Concat(commits, boundary))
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
