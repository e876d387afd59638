package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// listing is how the files differ from our index, before any is read.
type listing struct {
	// stale are the known files that may have changed.
	stale []entry
	// untracked are the files that our index lacks. A repository's path ends with a slash.
	untracked []string
	// unreadable are the files and folders that cannot be read.
	unreadable []string
}

// scan lists how the files differ from our index. rules are the git options that say what is ignored.
func (s *snapshot) scan(ctx context.Context, rules ...string) (listing, error) {
	var known, others listing
	err := together(
		func() (err error) {
			known, err = s.scanKnown(ctx)
			return err
		},
		func() (err error) {
			others, err = s.scanOthers(ctx, s.git, rules...)
			return err
		},
	)
	others.stale = known.stale
	others.unreadable = append(others.unreadable, known.unreadable...)
	return others, err
}

// scanKnown lists the indexed files that may have changed. It does not ask whether a submodule is dirty, since git
// would obey the submodule's config.
func (s *snapshot) scanKnown(ctx context.Context) (found listing, err error) {
	g, said := s.git.overheard()
	found.stale, err = g.differences(ctx, "diff-files", "--ignore-submodules=dirty")
	found.stale = only(found.stale, func(e entry) bool { return !s.isOwn(e.path) })

	for line := range strings.Lines(said.String()) {
		path, _ := strings.CutSuffix(line, ": Permission denied\n")
		if _, err := os.Lstat(filepath.Join(s.Top, path)); errors.Is(err, fs.ErrPermission) {
			found.unreadable = append(found.unreadable, path)
		}
	}
	return found, err
}

func (s *snapshot) scanOthers(ctx context.Context, g git, args ...string) (found listing, err error) {
	g, said := g.overheard()
	found.untracked, err = g.list(ctx, append([]string{"ls-files", "-z", "--others"}, args...)...)
	found.untracked = slices.DeleteFunc(found.untracked, s.isOwn)

	warning := regexp.MustCompile(`(?s)could not open directory '(.*?)/': `)
	for _, match := range warning.FindAllStringSubmatch(said.String(), -1) {
		found.unreadable = append(found.unreadable, match[1])
	}
	return found, err
}

// overheard returns a git whose stderr is captured, in English. A scan skips what git cannot read, and git says so
// only on stderr, and exits 0.
func (g git) overheard() (git, *strings.Builder) {
	said := &strings.Builder{}
	g.stderr = said
	return g.with("LC_ALL", "C"), said
}

// openRepositories replaces each new repository in the listing by its files, unless keep is true for that repository.
func (s *snapshot) openRepositories(ctx context.Context, found listing, keep func(string) bool) (listing, error) {
	isClosed := func(path string) bool {
		dir, isRepository := strings.CutSuffix(path, "/")
		return isRepository && !keep(dir)
	}
	for closed := only(found.untracked, isClosed); len(closed) > 0; closed = only(found.untracked, isClosed) {
		inside, err := s.scanInside(ctx, closed)
		if err != nil {
			return found, err
		}
		if slices.Contains(inside.untracked, closed[0]) {
			return found, fmt.Errorf("git does not list the files in %s", closed[0])
		}
		found.untracked = append(slices.DeleteFunc(found.untracked, isClosed), inside.untracked...)
		found.unreadable = append(found.unreadable, inside.unreadable...)
	}
	return found, nil
}

// scanInside lists the files in nested repositories. It uses an index with a made-up file in each, since git enters a
// repository only if it tracks a file there.
func (s *snapshot) scanInside(ctx context.Context, repositories []string) (listing, error) {
	index := filepath.Join(s.Dir, "repositories-index")
	if err := os.RemoveAll(index); err != nil {
		return listing{}, err
	}

	var entries []entry
	for _, dir := range repositories {
		entries = append(entries, entry{path: dir + ".chokepoint-placeholder", mode: plainMode, object: s.Start})
	}
	g := s.git.with("GIT_INDEX_FILE", index).with("GIT_LITERAL_PATHSPECS", "1")
	if err := g.setEntries(ctx, entries); err != nil {
		return listing{}, err
	}
	return s.scanOthers(ctx, g, append([]string{s.frozenRulesOption(), "--"}, repositories...)...)
}

// canRead reports whether git can read a path. It is also true for a missing path, which git will notice.
func (s *snapshot) canRead(path string) bool {
	path = filepath.Join(s.Top, path)
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return !exists(path)
	case info.Mode().IsRegular():
		return unix.Access(path, unix.R_OK) == nil
	}
	return info.IsDir() || info.Mode().Type() == fs.ModeSymlink
}

// stamp returns a file's size and mtime, by which a change to an unreadable file shows. All folders get the same stamp.
func (s *snapshot) stamp(path string) string {
	info, err := os.Lstat(filepath.Join(s.Top, path))
	if err != nil || info.IsDir() {
		return "folder"
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}
