package workspace

import (
	"cmp"
	"context"
	"strings"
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
