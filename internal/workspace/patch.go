package workspace

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// Save writes the patch of what the last Look found, and sets Changes.
func (w *Workspace) Save(ctx context.Context) error { return w.savePatch(ctx, w.change) }

// savePatch writes the patch up to tree. It masks credentials only for a run in place: on a branch, the patch may be
// the user's only copy of the work.
func (w *Workspace) savePatch(ctx context.Context, tree string) error {
	from := w.Base
	var masked secret.Set
	if w.Branch == "" {
		from = w.Snapshot.Start
		masked = w.credentials
	}

	changes := &registry.Changes{Base: w.Base, Branch: w.Branch}
	patch := w.registry.Log(w.ID, registry.PatchFile, masked)
	found := w.checkedTree
	found.tree = tree
	if err := cmp.Or(found.writePatch(ctx, patch, from, "", changes), patch.Close()); err != nil {
		return err
	}
	w.Changes = changes
	return nil
}

// addCounts adds the records of git's --numstat to the size of changes.
func addCounts(changes *registry.Changes, counts []string) {
	for _, count := range counts {
		var insertions, deletions int
		_, _ = fmt.Sscan(count, &insertions, &deletions) // a binary file has dashes
		changes.Files++
		changes.Insertions += insertions
		changes.Deletions += deletions
	}
}

// Measure returns the changes from one commit of the repository to another.
func (r Repo) Measure(ctx context.Context, branch, base, commit string) (*registry.Changes, error) {
	counts, err := r.refs().list(ctx, "diff-tree", "-r", "--ignore-submodules=none", "--no-ext-diff", "--no-textconv",
		"-z", "--numstat", base, commit)
	changes := &registry.Changes{Base: base, Branch: branch, Commit: commit}
	addCounts(changes, counts)
	return changes, err
}

// writePatch writes the diff between the tree from and found's tree, and adds the diff's size to changes.
func (found treeState) writePatch(ctx context.Context, to io.Writer, from, prefix string, changes *registry.Changes) error {
	if from != found.tree {
		diff := []string{"diff-tree", "-r", "--ignore-submodules=none", "--no-ext-diff", "--no-textconv", from, found.tree}
		g := found.of.git.forTrees().online() // a partial clone may lack a file's old content
		patch := slices.Concat(diff, []string{"--binary", "--src-prefix=a/" + prefix, "--dst-prefix=b/" + prefix})

		var counts []string
		err := together(
			func() error { return g.run(ctx, to, patch...) },
			func() (err error) {
				counts, err = g.list(ctx, append(diff, "-z", "--numstat")...)
				return err
			},
		)
		if err != nil {
			return err
		}

		addCounts(changes, counts)
	}

	for _, path := range slices.Sorted(maps.Keys(found.nested)) {
		inside := found.nested[path]
		if err := inside.writePatch(ctx, to, inside.of.Start, prefix+path+"/", changes); err != nil {
			return err
		}
	}
	return nil
}
