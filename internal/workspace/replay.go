package workspace

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// Replay must be called after Begin. It makes the saved change of an earlier run this run's work. On a branch it applies
// the change. In place the files have it already, so the start moves back to before it.
func (w *Workspace) Replay(ctx context.Context, old *registry.Row) error {
	if w.Branch == "" {
		start, err := w.patched(ctx, w.Snapshot.Start, old.ID, "--reverse")
		w.Snapshot.Start = start
		return explainMisfit(err, old.ID, "is no longer in the files of "+w.Top)
	}

	tree, err := w.patched(ctx, w.Base, old.ID)
	if err != nil {
		return explainMisfit(err, old.ID, "does not apply to commit "+w.Base[:12])
	}
	if err := copyIfThere(w.registry.RunPath(old.ID, registry.LFSDir), filepath.Join(w.Store, "lfs")); err != nil {
		return err
	}

	// With two trees, git leaves alone what --setup has done to the other files.
	g := w.sparseStore().with("GIT_INDEX_FILE", filepath.Join(w.Dir, ".git", indexFile))
	if err := g.do(ctx, "read-tree", "--reset", "-u", "--no-recurse-submodules", w.Base, tree); err != nil {
		return err
	}
	if old.LatestChanges().Base != w.Base {
		return nil
	}
	return w.replayCommits(ctx, w.registry.RunPath(old.ID, registry.BundleFile))
}

// patched returns a tree with the patch of a run applied.
func (w *Workspace) patched(ctx context.Context, tree, run string, options ...string) (string, error) {
	g := w.Snapshot.git.with("GIT_INDEX_FILE", filepath.Join(w.Snapshot.Dir, "scratch-index"))
	if err := g.do(ctx, "read-tree", tree); err != nil {
		return "", err
	}

	apply := append([]string{"apply", "--cached", "--whitespace=nowarn"}, options...)
	if err := g.do(ctx, append(apply, w.registry.RunPath(run, registry.PatchFile))...); err != nil {
		return "", err
	}
	return g.writeTree(ctx)
}

// explainMisfit turns git's refusal of a patch into a fault. It returns any other error unchanged.
func explainMisfit(err error, run, problem string) error {
	if !isNo(err) {
		return err
	}
	return fault.New(fault.Git, "the change of run %.8s %s (%v)", run, problem, err).
		Try("chokepoint show %.8s --diff has it, and rerun does the work again", run)
}

// replayCommits puts the tree's HEAD on the commits that an earlier run had made, if its bundle has any.
func (w *Workspace) replayCommits(ctx context.Context, bundle string) error {
	if !exists(bundle) {
		return nil
	}
	tips, err := w.git.untrusted(w.Dir).ask(ctx, "bundle", "unbundle", bundle)
	if isNo(err) { // the user has dropped a commit that they build on, so the change lands as one commit
		return nil
	}

	for line := range strings.Lines(tips) {
		if commit, name, _ := strings.Cut(strings.TrimSpace(line), " "); name == heads+"head" {
			err = cmp.Or(err, os.WriteFile(filepath.Join(w.Dir, ".git", "HEAD"), []byte(commit+"\n"), state.FileMode))
		}
	}
	return err
}
