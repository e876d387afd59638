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
	// untracked are the others. A repository ends with a slash.
	untracked []string
	// unreadable are the files and folders that cannot be read.
	unreadable []string
}

// scan takes the options that say what is ignored.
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

// scanKnown does not ask whether a submodule is dirty, since git would obey its config.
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

// overheard is for a scan, which passes over what it cannot read. It says so only on stderr, and exits 0.
func (g git) overheard() (git, *strings.Builder) {
	said := &strings.Builder{}
	g.stderr = said
	return g.with("LC_ALL", "C"), said
}

// openRepositories lists the files of new repositories like those of any folder, unless keep is true of one.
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

// scanInside uses an index with a made-up file in each repository, since git enters only a folder that it tracks.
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

// canRead is also true of what has gone, which git will notice.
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

// stamp tells whether what cannot be read has changed. Of a folder nothing can be told.
func (s *snapshot) stamp(path string) string {
	info, err := os.Lstat(filepath.Join(s.Top, path))
	if err != nil || info.IsDir() {
		return "folder"
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}
