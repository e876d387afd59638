package workspace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/otiai10/copy"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// trailer is the key under which a commit's message has the run's id.
const trailer = "Chokepoint-Run"

// Save writes the patch of the last look, and sets Changes.
func (w *Workspace) Save(ctx context.Context, secrets secret.Set) error {
	if w.last.tree == "" {
		if err := w.Look(ctx); err != nil {
			return err
		}
	}

	from := w.Snapshot.Start
	found := w.last
	if len(w.bySetup) > 0 {
		var err error
		from = w.Base
		if found.tree, err = w.withoutSetup(ctx); err != nil {
			return err
		}
		w.last.tree = found.tree
	}

	changes := &registry.Changes{Base: w.Base, Branch: w.Branch}
	patch := w.registry.Log(w.ID, registry.PatchFile, secrets.Credentials())
	err := w.Snapshot.writePatch(ctx, patch, from, found, "", changes)
	if err := cmp.Or(err, patch.Close()); err != nil {
		return err
	}

	w.leaks = patch.HasMasked()
	if err := w.keepRepositories(); err != nil {
		return err
	}

	w.Changes = changes
	return w.store()
}

// keepRepositories copies those that the run has made in its worktree, since no patch can hold one.
func (w *Workspace) keepRepositories() error {
	if w.Branch == "" {
		return nil
	}

	for _, path := range w.last.repositories {
		options := copy.Options{PermissionControl: state.PrivateCopy}
		dest := w.registry.RunPath(w.ID, registry.RepositoriesDir, path)
		if err := cmp.Or(removeAll(dest), copy.Copy(filepath.Join(w.Dir, path), dest, options)); err != nil {
			return err
		}
	}
	return nil
}

// SecretsIn returns those of the run's credentials that its change holds. It is for a run
// that has died, whose environment is gone.
func (w *Workspace) SecretsIn(ctx context.Context) (secret.Set, error) {
	if err := w.readSetup(ctx); err != nil { // Look needs it, and it is not stored
		return secret.Set{}, err
	}
	if err := w.Look(ctx); err != nil {
		return secret.Set{}, err
	}

	finder := &secret.Finder{Marks: w.Secrets}
	err := w.Snapshot.writePatch(ctx, finder, w.Base, w.last, "", &registry.Changes{})
	return finder.Found, err
}

// withoutSetup returns the tree that is the base with the run's change alone.
func (w *Workspace) withoutSetup(ctx context.Context) (string, error) {
	var lines []string
	for _, e := range w.last.entries {
		if w.bySetup[e.path].status != added {
			lines = append(lines, e.mode+" "+e.object+"\t"+e.path)
		}
	}

	g := w.Snapshot.git.with("GIT_INDEX_FILE", filepath.Join(w.Snapshot.Dir, "landing-index"))
	if err := g.do(ctx, "read-tree", w.Base); err != nil {
		return "", err
	}
	if len(lines) > 0 {
		if err := g.readingList(lines).do(ctx, "update-index", "-z", "--index-info"); err != nil {
			return "", err
		}
	}
	return g.ask(ctx, "write-tree", "--missing-ok")
}

// Abandon is for a run that is not proven. It leaves the branches as the run found them.
func (w *Workspace) Abandon(ctx context.Context, warn func(string)) error {
	if !w.NeedsRestoring() {
		return nil
	}
	refs := w.refs(ctx)
	return w.restoreRefs(ctx, refs, w.readTrail(ctx, refs), warn)
}

// Land follows Save, and moves the branch to the change that was checked. subject is for a commit of our own.
func (w *Workspace) Land(ctx context.Context, subject string, secrets secret.Set, warn func(string)) error {
	if w.Branch == "" {
		return nil
	}

	refs := w.refs(ctx)
	t := w.readTrail(ctx, refs)
	if err := w.restoreRefs(ctx, refs, t, warn); err != nil {
		return err
	}
	if len(w.Seen.LeftOut) > 0 {
		warn("the branch lacks what the run did to files that --setup made, or that it had git ignore: " +
			text.Some(w.Seen.LeftOut))
	}
	if w.leaks {
		warn("the change has the value of a credential in it or beside it; look before you push")
	}

	head := t.head
	if !w.mayKeepCommits(ctx, head, secrets) {
		warn("the run's own commits became one, since they held more than the change that was checked")
		head = w.Base
	}
	commit, err := w.commit(ctx, head, subject)
	if err != nil {
		return err
	}

	// Only now does the repository get any object of ours.
	packs := filepath.Join(w.Common, "objects", "pack", "pack")
	wanted := w.Snapshot.git.reading(commit + "\n^" + head + "\n")
	if err := wanted.do(ctx, "pack-objects", "--quiet", "--revs", packs); err != nil {
		return err
	}

	w.Changes.Commit = commit
	err = w.store()
	if err == nil {
		err = w.moveBranch(ctx, refs, w.Branch, commit, w.Tip)
	}
	if err != nil {
		w.Changes.Commit = ""
	}
	return err
}

// mayKeepCommits is true if those up to head are on top of the base, and touch only files of the
// change. Any other could be a secret of --setup's, or have passed no scope.
func (w *Workspace) mayKeepCommits(ctx context.Context, head string, secrets secret.Set) bool {
	g := w.Snapshot.git.forTrees()
	if head == w.Base {
		return true
	}
	if g.do(ctx, "merge-base", "--is-ancestor", w.Base, head) != nil {
		return false
	}

	// What it has merged from another branch is not its own.
	revisions := slices.AppendSeq([]string{head, w.Base}, maps.Values(w.Refs))
	commits, err := g.reading(strings.Join(revisions, "\n^")+"\n").ask(ctx, "rev-list", "--stdin")
	if err != nil {
		return false
	}

	g = g.reading(commits + "\n")
	diff := []string{"diff-tree", "--stdin", "-r", "-c", "--root", "--no-commit-id", "--ignore-submodules=none"}
	touched, err := g.list(ctx, append(diff, "-z", "--name-only")...)
	changed := setOf(w.Seen.Changed)
	if err != nil || slices.ContainsFunc(touched, func(path string) bool { return !changed[path] }) {
		return false
	}

	patches := &secret.Writer{Secrets: secrets.Credentials(), To: io.Discard}
	err = g.run(ctx, patches, append(diff, "--patch", "--unified=0", "--no-ext-diff", "--no-textconv")...)
	return cmp.Or(err, patches.Flush()) == nil && !patches.HasMasked
}

// commit makes the branch's new tip. If head has all of the change already, that is head with our trailer.
func (w *Workspace) commit(ctx context.Context, head, subject string) (string, error) {
	g := w.Snapshot.git
	if g.configured("user.useConfigOnly=true").do(ctx, "var", "GIT_COMMITTER_IDENT") != nil {
		g = g.configured("user.name=chokepoint").configured("user.email=chokepoint@localhost")
	}

	last, err := g.readCommit(ctx, head)
	if err != nil {
		return "", err
	}

	parents := []string{head}
	message := subject
	if last.tree == w.last.tree && head != w.Base {
		parents = last.parents
		message = cmp.Or(last.message, subject)
		g = g.with("GIT_AUTHOR_NAME", last.author).with("GIT_AUTHOR_EMAIL", last.email).with("GIT_AUTHOR_DATE", last.date)
	}

	message, err = g.reading(message+"\n").ask(ctx, "interpret-trailers", "--no-divider", "--trailer", trailer+": "+w.ID)
	if err != nil {
		return "", err
	}

	args := []string{"commit-tree", w.last.tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return g.reading(message+"\n").ask(ctx, args...)
}

// commitDetails are what it takes to make a commit again.
type commitDetails struct {
	tree    string
	parents []string
	author  string
	email   string
	date    string
	message string
}

func (g git) readCommit(ctx context.Context, commit string) (commitDetails, error) {
	const count = 6
	out, err := g.ask(ctx, "log", "-1", "--date=raw", "--format=%T%n%P%n%an%n%ae%n%ad%n%B", commit, "--")
	if err != nil {
		return commitDetails{}, err
	}

	lines := strings.SplitN(out, "\n", count)
	if len(lines) < count {
		return commitDetails{}, errors.New("git log did not describe " + commit)
	}
	return commitDetails{
		tree:    lines[0],
		parents: strings.Fields(lines[1]),
		author:  lines[2],
		email:   lines[3],
		date:    lines[4],
		message: strings.TrimSpace(lines[5]),
	}, nil
}
