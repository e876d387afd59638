package workspace

import (
	"cmp"
	"context"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// undoneEdits returns the paths at which a run in place has discarded what the user had not committed, as git checkout,
// git stash and git clean do. To work on top of such an edit, or to move its file, is no loss.
func (found treeState) undoneEdits(ctx context.Context, committed string) (undone []string, err error) {
	s := found.of
	edits, err := s.git.between(ctx, committed, s.Start)
	if err != nil {
		return nil, err
	}

	now := map[string]entry{}
	for _, e := range found.entries {
		now[e.path] = e
	}
	var removed []string
	for _, edit := range edits {
		e, isChanged := now[edit.path]
		switch {
		case !isChanged || isSubmodule(edit) || wasSubmodule(edit):
		case e.status == deleted:
			removed = append(removed, e.path)
		case e.version() == edit.was:
			undone = append(undone, e.path)
		case edit.status != added && edit.status != deleted:
			isUndone, err := s.lacksEdit(ctx, committed, e)
			if err != nil {
				return nil, err
			}
			if isUndone {
				undone = append(undone, e.path)
			}
		}
	}

	if len(removed) == 0 {
		return undone, nil
	}
	gone, err := s.git.forTrees().list(ctx, "diff-tree", "-r", "-z", "-M", "--diff-filter=D", "--name-only", s.Start, found.tree)
	isGone := setOf(gone)
	return append(undone, only(removed, func(path string) bool { return isGone[path] })...), err
}

// committedTree returns the commit that the checkout was on at the start, or the empty tree if it had none.
func (s *snapshot) committedTree(ctx context.Context) (string, error) {
	if s.head != "" {
		return s.head, nil
	}
	return s.git.reading("").ask(ctx, "mktree")
}

// lacksEdit reports whether a file has its lines as they were before the user's edit. The edit then applies again,
// by the one line on each side of it.
func (s *snapshot) lacksEdit(ctx context.Context, committed string, file entry) (bool, error) {
	var patch strings.Builder
	if err := s.writeEdits(ctx, &patch, committed, "", []string{file.path}); err != nil {
		return false, err
	}

	g := s.git.with("GIT_INDEX_FILE", filepath.Join(s.Dir, "undone-index"))
	if err := g.setEntries(ctx, []entry{file}); err != nil {
		return false, err
	}
	applies := func(options ...string) (bool, error) {
		return g.reading(patch.String()).isTrue(ctx, append([]string{"apply", "--cached", "--check", "-C1"}, options...)...)
	}

	appliesAgain, err := applies()
	if err != nil || !appliesAgain {
		return false, err
	}
	isThere, err := applies("--reverse")
	return !isThere, err
}

// writeEdits writes the user's uncommitted edits to some paths, as a patch. prefix leads from the outermost checkout to this one.
func (s *snapshot) writeEdits(ctx context.Context, to io.Writer, committed, prefix string, paths []string) error {
	diff := []string{
		"diff-tree", "-r", "--binary", "--no-ext-diff", "--no-textconv", "--src-prefix=a/" + prefix, "--dst-prefix=b/" + prefix,
		committed, s.Start, "--",
	}
	return s.git.forTrees().online().with("GIT_LITERAL_PATHSPECS", "1").run(ctx, to, append(diff, paths...)...)
}

// keepUndone saves the edits that a run in place has discarded, and returns their paths. The patch is not masked: it may
// be the user's only copy.
func (w *Workspace) keepUndone(ctx context.Context, found treeState) ([]string, error) {
	patch := w.registry.Log(w.ID, registry.UncommittedFile, secret.Set{})
	undone, err := found.writeUndone(ctx, patch, "")
	return undone, cmp.Or(err, patch.Close())
}

func (found treeState) writeUndone(ctx context.Context, to io.Writer, prefix string) (all []string, err error) {
	if len(found.entries) > 0 {
		if all, err = found.writeOwnUndone(ctx, to, prefix); err != nil {
			return nil, err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(found.nested)) {
		inside, err := found.nested[path].writeUndone(ctx, to, prefix+path+"/")
		if err != nil {
			return nil, err
		}
		all = append(all, below(path, inside)...)
	}
	return all, nil
}

func (found treeState) writeOwnUndone(ctx context.Context, to io.Writer, prefix string) ([]string, error) {
	const pathsPerCall = 500
	committed, err := found.of.committedTree(ctx)
	if err != nil {
		return nil, err
	}

	undone, err := found.undoneEdits(ctx, committed)
	for paths := range slices.Chunk(undone, pathsPerCall) {
		err = cmp.Or(err, found.of.writeEdits(ctx, to, committed, prefix, paths))
	}
	return undone, err
}
