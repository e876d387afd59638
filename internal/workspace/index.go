package workspace

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// File modes in git's index and trees.
const (
	// submoduleMode marks an entry that is another repository's commit.
	linkMode      = "120000"
	submoduleMode = "160000"
	absentMode    = "000000"
)

// Letters that git gives a path which differs.
const (
	added   = 'A'
	deleted = 'D'
)

// entry is a path in an index, or a path that differs between two trees, with its new mode and object.
type entry struct {
	path   string
	mode   string
	object string
	// status is git's letter.
	status byte
	// was is the entry's earlier version.
	was string
}

func (e entry) version() string { return e.mode + e.object }

// isBlob is false for a deletion and for a submodule.
func (e entry) isBlob() bool { return e.mode != absentMode && e.mode != submoduleMode }

// In an index, an entry's status says whether git has been told not to look at the file.
func (e entry) isFlagged() bool { return e.status != 'H' && e.status != 'M' }
func (e entry) isSparse() bool  { return e.status == 'S' || e.status == 's' }

func pathsOf(entries []entry) []string {
	paths := make([]string, len(entries))
	for i, e := range entries {
		paths[i] = e.path
	}
	return paths
}

func objectsOf(entries []entry) (objects []string) {
	for _, e := range only(entries, entry.isBlob) {
		objects = append(objects, e.object)
	}
	return objects
}

func (g git) readIndex(ctx context.Context) ([]entry, error) {
	records, err := g.list(ctx, "ls-files", "-z", "-v", "--stage")
	if err != nil {
		return nil, err
	}

	entries := make([]entry, 0, len(records))
	for _, record := range records {
		details, path, _ := strings.Cut(record, "\t")
		fields := strings.Fields(details) // the letter, the mode, the object and the stage
		if len(fields) != 4 {
			return nil, fmt.Errorf("git ls-files printed %q", text.Line(record, 100))
		}
		entries = append(entries, entry{path: path, status: fields[0][0], mode: fields[1], object: fields[2]})
	}
	return entries, nil
}

func (g git) updateIndex(ctx context.Context, paths []string, options ...string) error {
	if len(paths) == 0 {
		return nil
	}
	return g.readingList(paths).do(ctx, slices.Concat([]string{"update-index"}, options, []string{"-z", "--stdin"})...)
}

// setEntries puts entries into the index, whatever the files are.
func (g git) setEntries(ctx context.Context, entries []entry) error {
	if len(entries) == 0 {
		return nil
	}

	records := make([]string, len(entries))
	for i, e := range entries {
		records[i] = e.mode + " " + e.object + "\t" + e.path
	}
	return g.readingList(records).do(ctx, "update-index", "-z", "--index-info")
}

// writeTree writes the index as a tree, even if a partial clone lacks some of the objects.
func (g git) writeTree(ctx context.Context) (string, error) {
	return g.ask(ctx, "write-tree", "--missing-ok")
}

// treeWith returns a tree with some entries set.
func (g git) treeWith(ctx context.Context, tree string, entries []entry) (string, error) {
	g = g.with("GIT_INDEX_FILE", g.env["GIT_DIR"]+"/scratch-index")
	if err := g.do(ctx, "read-tree", tree); err != nil {
		return "", err
	}
	if err := g.setEntries(ctx, entries); err != nil {
		return "", err
	}
	return g.writeTree(ctx)
}

// differences runs one of git's diff commands, in its raw format.
func (g git) differences(ctx context.Context, command string, args ...string) ([]entry, error) {
	options := []string{command, "-z", "--raw", "--no-renames", "--no-abbrev"}
	records, err := g.list(ctx, append(options, args...)...)
	if err != nil {
		return nil, err
	}

	var entries []entry
	for pair := range slices.Chunk(records, 2) {
		fields := strings.Fields(pair[0]) // the old and the new mode, the old and the new object, and the status
		if len(pair) != 2 || len(fields) != 5 {
			return nil, fmt.Errorf("git %s printed %q", command, text.Line(pair[0], 100))
		}
		entries = append(entries, entry{
			path:   pair[1],
			mode:   fields[1],
			object: fields[3],
			status: fields[4][0],
			was:    strings.TrimPrefix(fields[0], ":") + fields[2],
		})
	}
	return entries, nil
}

// between lists how two trees differ.
func (g git) between(ctx context.Context, from, to string) ([]entry, error) {
	if from == to {
		return nil, nil
	}
	return g.forTrees().differences(ctx, "diff-tree", "-r", "--ignore-submodules=none", from, to)
}
