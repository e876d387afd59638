package workspace

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// entry is a path that differs, with what it is now.
type entry struct {
	path   string
	mode   string
	object string
	// status is git's letter.
	status byte
	// was is its version before.
	was string
}

func (e entry) version() string { return e.mode + e.object }

// Letters of git's.
const (
	added   = 'A'
	deleted = 'D'
)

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

// stale lists the known files that may have changed. Asked whether a submodule is dirty, git would obey its config.
func (s *snapshot) stale(ctx context.Context) ([]entry, error) {
	entries, err := s.git.differences(ctx, "diff-files", "--ignore-submodules=dirty")
	return slices.DeleteFunc(entries, func(e entry) bool { return s.isOwn(e.path) }), err
}

// untracked lists the other files. A repository ends with a slash.
func (s *snapshot) untracked(ctx context.Context, rules ...string) ([]string, error) {
	paths, err := s.git.list(ctx, append([]string{"ls-files", "-z", "--others"}, rules...)...)
	return slices.DeleteFunc(paths, s.isOwn), err
}

// scan lists both at once.
func (s *snapshot) scan(ctx context.Context, rules ...string) (stale []entry, untracked []string, err error) {
	err = together(
		func() (err error) {
			stale, err = s.stale(ctx)
			return err
		},
		func() (err error) {
			untracked, err = s.untracked(ctx, rules...)
			return err
		},
	)
	return stale, untracked, err
}

// sight is a checkout at one moment.
type sight struct {
	tree string
	// entries are how that differs from the start.
	entries []entry
	// hidden are the new files that only a new rule ignores. They are not in the tree.
	hidden []string
	// inner are the changes in repositories inside this one.
	inner []string
	// repositories are the new ones among them.
	repositories []string
	nested       map[string]sight
}

// update brings our index up to date. It is not git add, which runs git in each submodule.
func (s *snapshot) update(ctx context.Context, stale []entry, untracked, forced []string) (found sight, err error) {
	untracked, found.hidden, err = s.sortOutIgnored(ctx, untracked)
	if err != nil {
		return found, err
	}

	isForced := setOf(forced)
	found.hidden = only(found.hidden, func(path string) bool { return !isForced[path] })
	untracked = append(untracked, forced...)

	var gone, present []string
	for _, e := range stale {
		if e.status == deleted {
			gone = append(gone, e.path)
		} else {
			present = append(present, e.path)
		}
	}
	for _, path := range untracked {
		if repository, is := strings.CutSuffix(path, "/"); is {
			found.inner = append(found.inner, repository)
		} else {
			present = append(present, path)
		}
	}

	if err := s.updateIndex(ctx, gone, "--force-remove"); err != nil {
		return found, err
	}
	if err := s.updateIndex(ctx, present, "--add", "--remove", "--replace"); err != nil {
		return found, err
	}
	found.tree, err = s.git.ask(ctx, "write-tree", "--missing-ok")
	return found, err
}

func (s *snapshot) updateIndex(ctx context.Context, paths []string, options ...string) error {
	if len(paths) == 0 {
		return nil
	}
	return s.git.readingList(paths).do(ctx, slices.Concat([]string{"update-index"}, options, []string{"-z", "--stdin"})...)
}

// look compares the checkout with its start, by content. No rule ignores the files in forced.
func (s *snapshot) look(ctx context.Context, forced []string) (sight, error) {
	stale, untracked, err := s.scan(ctx, "--exclude-from="+s.rulesFile())
	if err != nil {
		return sight{}, err
	}

	found, err := s.update(ctx, stale, untracked, forced)
	if err != nil {
		return found, err
	}
	found.entries, err = s.git.between(ctx, s.Start, found.tree)
	if err != nil {
		return found, err
	}
	return s.lookInside(ctx, found)
}

func (s *snapshot) lookInside(ctx context.Context, found sight) (sight, error) {
	found.inner = slices.DeleteFunc(found.inner, func(path string) bool { return s.Nested[path] != nil })
	found.repositories = slices.Clone(found.inner)
	for _, path := range s.Hollow {
		top := filepath.Join(s.Top, path)
		if _, err := os.Lstat(filepath.Join(top, ".git")); err != nil && hasEntries(top) { // a checkout of it is no change
			found.inner = append(found.inner, path)
		}
	}

	found.nested = map[string]sight{}
	for _, path := range slices.Sorted(maps.Keys(s.Nested)) {
		nested := s.Nested[path]
		if info, err := os.Lstat(nested.Top); err != nil || !info.IsDir() || files.Real(nested.Top) != nested.Top {
			found.inner = append(found.inner, path)
			continue
		}

		inside, err := nested.look(ctx, nil)
		if err != nil {
			return found, fmt.Errorf("in %s: %w", path, err)
		}
		found.nested[path] = inside
		found.inner = append(found.inner, below(path, append(pathsOf(inside.entries), inside.inner...))...)
		found.hidden = append(found.hidden, below(path, inside.hidden)...)
	}
	return found, nil
}

func pathsOf(entries []entry) (paths []string) {
	for _, e := range entries {
		paths = append(paths, e.path)
	}
	return paths
}

func below(dir string, paths []string) (joined []string) {
	for _, path := range paths {
		joined = append(joined, dir+"/"+path)
	}
	return joined
}

// versions says what each changed path is now.
func (found sight) versions() map[string]string {
	versions := map[string]string{}
	for _, path := range slices.Concat(found.hidden, found.inner) {
		versions[path] = "there"
	}
	for _, e := range found.entries {
		versions[e.path] = e.version()
	}
	for dir, inside := range found.nested {
		for path, version := range inside.versions() {
			versions[dir+"/"+path] = version
		}
	}
	return versions
}

// writePatch goes from one tree to that of a sight, and adds its size to changes.
func (s *snapshot) writePatch(
	ctx context.Context, to io.Writer, from string, found sight, prefix string, changes *registry.Changes,
) error {
	if from != found.tree {
		diff := []string{"diff-tree", "-r", "--ignore-submodules=none", "--no-ext-diff", "--no-textconv", from, found.tree}
		g := s.git.forTrees()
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

		for _, count := range counts {
			var insertions, deletions int
			_, _ = fmt.Sscan(count, &insertions, &deletions) // a binary file has dashes
			changes.Files++
			changes.Insertions += insertions
			changes.Deletions += deletions
		}
	}

	for _, path := range slices.Sorted(maps.Keys(found.nested)) {
		nested := s.Nested[path]
		if err := nested.writePatch(ctx, to, nested.Start, found.nested[path], prefix+path+"/", changes); err != nil {
			return err
		}
	}
	return nil
}
