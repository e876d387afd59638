package workspace

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// treeState is the state of a checkout at one moment, compared with its snapshot.
type treeState struct {
	of   *snapshot
	tree string
	// entries are how the tree differs from the start.
	entries []entry
	// hidden are the new files that only a new rule ignores, and caches what a tool has marked as its cache. The tree
	// has neither, nor any change to an unreadable path.
	hidden     []string
	caches     []string
	unreadable []string
	// inner are the changes in repositories inside this one.
	inner  []string
	nested map[string]treeState
	// lacksFilters is true if a file was read without its filter.
	lacksFilters bool
}

// look compares the checkout with its start, by content.
func (s *snapshot) look(ctx context.Context, h hints) (treeState, error) {
	if err := copyIfThere(filepath.Join(s.Dir, startIndexFile), filepath.Join(s.Dir, indexFile)); err != nil {
		return treeState{}, err
	}
	listed, err := s.scan(ctx, s.frozenRulesOption())
	if err != nil {
		return treeState{}, err
	}
	listed, err = s.addRevealed(ctx, listed, h.isRuns)
	if err != nil {
		return treeState{}, err
	}
	listed, worktrees, err := s.sortOutRepositories(ctx, s.withReplaced(listed, h.dropped))
	if err != nil {
		return treeState{}, err
	}

	caches := s.markedCaches(listed.untracked)
	listed.untracked = outside(listed.untracked, caches)
	h.forced = outside(h.forced, caches)

	found, err := s.update(ctx, listed, h)
	if err != nil {
		return found, err
	}
	found.caches = caches
	found.hidden = append(found.hidden, worktrees...)
	found.unreadable = only(found.unreadable, func(path string) bool { return s.Unreadable[path] != s.stamp(path) })

	found.entries, err = s.git.between(ctx, s.Start, found.tree)
	if err != nil {
		return found, err
	}
	return s.lookInside(ctx, found)
}

// withReplaced lists as a new repository each folder that has replaced an index entry, since git does not enter such a
// folder: a repository where a file was, or plain files where a submodule was.
func (s *snapshot) withReplaced(listed listing, dropped []entry) listing {
	hasGit := func(e entry) bool { return exists(filepath.Join(s.Top, e.path, ".git")) }
	replaced := slices.Concat(
		only(listed.stale, func(e entry) bool { return !wasSubmodule(e) && s.isFolder(e.path) && hasGit(e) }),
		only(dropped, func(e entry) bool { return isSubmodule(e) && s.isFolder(e.path) && !hasGit(e) }),
	)

	for _, e := range replaced {
		listed.stale = append(listed.stale, entry{path: e.path, status: deleted})
		listed.untracked = append(listed.untracked, e.path+"/")
	}
	return listed
}

// isFolder reports whether a path is a folder. It is false for a link, and for a path that leads through a link.
func (s *snapshot) isFolder(path string) bool {
	path = filepath.Join(s.Top, path)
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && files.Real(path) == path
}

// sortOutRepositories keeps a new submodule in the listing, and replaces any other new repository by its files. It
// returns new linked worktrees separately, since they are only copies.
func (s *snapshot) sortOutRepositories(ctx context.Context, listed listing) (_ listing, worktrees []string, err error) {
	if !slices.ContainsFunc(listed.untracked, isRepository) {
		return listed, nil, nil
	}
	isDeclared, err := s.declaredSubmodules(ctx)
	if err != nil {
		return listed, nil, err
	}

	isOld := func(dir string) bool {
		isStillNested := s.Nested[dir] != nil && exists(filepath.Join(s.Top, dir, ".git"))
		return isStillNested || s.Unreadable[dir] != ""
	}
	isWorktree := func(dir string) bool {
		return checkout.MainCheckout(filepath.Join(s.Top, dir)) != filepath.Join(s.Top, dir)
	}
	listed, err = s.openRepositories(ctx, listed, func(dir string) bool { return isOld(dir) || isDeclared[dir] || isWorktree(dir) })

	var untracked []string
	for _, path := range listed.untracked {
		dir, isClosed := strings.CutSuffix(path, "/")
		switch {
		case isClosed && isOld(dir):
		case isClosed && !isDeclared[dir]:
			worktrees = append(worktrees, dir)
		default:
			untracked = append(untracked, dir)
		}
	}
	listed.untracked = untracked
	return listed, worktrees, err
}

// lookInside adds to found the changes in nested repositories.
func (s *snapshot) lookInside(ctx context.Context, found treeState) (treeState, error) {
	nested, unpublished, err := s.submodulesNow(ctx, found.entries)
	if err != nil {
		return found, err
	}
	found.inner = unpublished
	for _, path := range without(s.Hollow, pathsOf(found.entries)) {
		if nested[path] == nil && hasEntries(filepath.Join(s.Top, path)) {
			found.inner = append(found.inner, path)
		}
	}

	found.nested = map[string]treeState{}
	for _, path := range slices.Sorted(maps.Keys(nested)) {
		if !s.isFolder(path) {
			found.inner = append(found.inner, path)
			continue
		}

		inside, err := nested[path].look(ctx, hints{sparse: nested[path].sparse})
		if err != nil {
			return found, fmt.Errorf("in %s: %w", path, err)
		}
		found.nested[path] = inside
		found.inner = append(found.inner, below(path, append(pathsOf(inside.entries), inside.inner...))...)
		found.hidden = append(found.hidden, below(path, inside.hidden)...)
		found.unreadable = append(found.unreadable, below(path, inside.unreadable)...)
		found.lacksFilters = found.lacksFilters || inside.lacksFilters
	}
	return found, nil
}

// versions says what each changed path is now.
func (found treeState) versions() map[string]string {
	versions := map[string]string{}
	for _, path := range slices.Concat(found.hidden, found.caches, found.unreadable, found.inner) {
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
