package workspace

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxSource bounds a file that we read from a tree. A larger one is data, or generated.
const maxSource = 2 * text.MiB

const fileMode = "100644"

// Change is a project before and after a run's work.
type Change struct {
	Before Tree
	After  Tree
	// Paths are the files that differ, from the top of the repository.
	Paths []string

	// hasOthers is true if something other than a file differs, such as a submodule.
	hasOthers bool
}

// IsEmpty reports whether nothing differs, not even a submodule's commit.
func (c Change) IsEmpty() bool { return len(c.Paths) == 0 && !c.hasOthers }

// Tree is one version of a project's files, in a git folder of ours.
type Tree struct {
	git git
	id  string
	// files leaves out submodules, and what a sparse checkout lacks.
	files map[string]entry
}

// Change returns what the last Look found.
func (w *Workspace) Change(ctx context.Context) (Change, error) {
	start := w.Snapshot.Start
	if w.Branch != "" {
		start = w.Base + "^{tree}"
	}
	isRuns := setOf(slices.AppendSeq(slices.Clone(w.Seen.Changed), maps.Keys(w.unjudged))) // and not what a check has written
	return w.changeFrom(ctx, start, func(path string) bool { return isRuns[path] })
}

// ChangeSince is Change together with what earlier rounds have landed since the commit start.
func (w *Workspace) ChangeSince(ctx context.Context, start string) (Change, error) {
	return w.changeFrom(ctx, start+"^{tree}", func(string) bool { return true })
}

// changeFrom compares what the last Look found with the tree start. Only the paths for which counts is true are listed.
func (w *Workspace) changeFrom(ctx context.Context, start string, counts func(path string) bool) (Change, error) {
	s := w.Snapshot
	g := s.git.forTrees()
	records, err := g.list(ctx, "ls-tree", "-r", "-z", start)
	if err != nil {
		return Change{}, err
	}
	before := Tree{git: g, id: start, files: make(map[string]entry, len(records))}
	isAbsent := setOf(pathsOf(s.sparse))
	for _, record := range records {
		details, path, _ := strings.Cut(record, "\t")
		if fields := strings.Fields(details); fields[1] == "blob" && !isAbsent[path] { // the mode, the type and the object
			before.files[path] = entry{path: path, mode: fields[0], object: fields[2]}
		}
	}

	if before, err = w.withoutUnjudged(ctx, before); err != nil {
		return Change{}, err
	}

	differences, err := g.between(ctx, before.id, w.change)
	after := before.listing(differences)
	after.id = w.change
	paths := only(pathsOf(differences), func(path string) bool { return counts(path) && (before.Has(path) || after.Has(path)) })
	return Change{Before: before, After: after, Paths: paths, hasOthers: len(w.Seen.Changed) > len(paths)}, err
}

// listing returns a tree whose files have some entries set. It does not have its id yet.
func (t Tree) listing(entries []entry) Tree {
	t.files = maps.Clone(t.files)
	for _, e := range entries {
		delete(t.files, e.path)
		if e.isBlob() {
			t.files[e.path] = e
		}
	}
	return t
}

func (t Tree) with(ctx context.Context, entries []entry) (_ Tree, err error) {
	changed := t.listing(entries)
	changed.id, err = t.git.treeWith(ctx, t.id, entries)
	return changed, err
}

// Has reports whether the tree has a file or a link.
func (t Tree) Has(path string) bool { return t.files[path].path != "" }

// Paths lists the tree's files in order.
func (t Tree) Paths() []string { return slices.Sorted(maps.Keys(t.files)) }

// Read returns the text of some files, without a BOM. It leaves out a path that is missing, a link, or larger than any source file.
func (t Tree) Read(ctx context.Context, paths []string) (map[string]string, error) {
	var entries []entry
	for _, path := range paths {
		if t.Has(path) && t.files[path].mode != linkMode {
			entries = append(entries, t.files[path])
		}
	}

	byObject := map[string]string{}
	err := t.git.readBlobs(ctx, objectsOf(entries), func(object string, content *bufio.Reader) error {
		data, err := io.ReadAll(io.LimitReader(content, maxSource+1))
		if len(data) <= maxSource {
			byObject[object] = strings.TrimPrefix(string(data), "\ufeff")
		}
		return err
	})

	texts := map[string]string{}
	for _, e := range entries {
		if content, wasRead := byObject[e.object]; wasRead {
			texts[e.path] = content
		}
	}
	return texts, err
}

// Taking returns the tree with some paths as another tree has them. A path that the other lacks is removed.
func (t Tree) Taking(ctx context.Context, from Tree, paths []string) (Tree, error) {
	var removed, set []entry
	for _, path := range paths {
		if from.Has(path) {
			set = append(set, from.files[path])
		} else {
			removed = append(removed, entry{path: path, mode: absentMode, object: t.files[path].object})
		}
	}
	return t.with(ctx, append(removed, set...))
}

// Writing returns the tree with new text in some files.
func (t Tree) Writing(ctx context.Context, texts map[string]string) (Tree, error) {
	var entries []entry
	for path, content := range texts {
		object, err := t.git.reading(content).ask(ctx, "hash-object", "-w", "--stdin")
		if err != nil {
			return t, err
		}
		entries = append(entries, entry{path: path, mode: cmp.Or(t.files[path].mode, fileMode), object: object})
	}
	return t.with(ctx, entries)
}

// commit makes a commit of the tree that is never to land. Its message says nothing of the work. parent may be "".
func (t Tree) commit(ctx context.Context, parent string) (string, error) {
	args := []string{"commit-tree", "-m", "Unattended change", t.id}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	return t.git.configured("user.name=chokepoint").configured("user.email=chokepoint@localhost").ask(ctx, args...)
}

// WriteDiff writes the change as a unified diff. No attribute can make a file count as binary.
func (c Change) WriteDiff(ctx context.Context, to io.Writer) error {
	return c.After.git.online().run(ctx, to,
		"diff-tree", "-r", "-p", "-M", "--text", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none", c.Before.id, c.After.id)
}
