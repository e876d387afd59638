package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// submoduleMode is that of an entry which is another repository's commit.
const submoduleMode = "160000"

// snapshot is the content of a checkout before a run, in a git folder of our own.
type snapshot struct {
	Top string
	Dir string
	// Start is the tree.
	Start string
	Own   ownFiles
	// Nested has the repositories inside this one, by their paths.
	Nested map[string]*snapshot
	// Hollow are the folders of the submodules that are not checked out.
	Hollow []string

	git git
	// names are the paths of its files. They are not stored.
	names []string
}

// takeSnapshot keeps its files in dir.
func takeSnapshot(ctx context.Context, repo Repo, dir string, own ownFiles) (*snapshot, error) {
	err := together(
		func() error { return makePrivate(ctx, repo, dir) },
		func() error { return copyIndex(repo.GitDir, dir) },
	)
	if err != nil {
		return nil, err
	}
	s := &snapshot{Top: repo.Top, Dir: dir, Own: own.below(repo.Top), git: repo.git.private(repo.Top, dir)}

	// With each .gitignore, even one that ignores itself.
	stale, untracked, err := s.scan(ctx, "--exclude-standard", "--exclude=!"+ignoreFile)
	if err != nil {
		return nil, err
	}

	var found sight
	var flagged, submodules []string
	err = together(
		func() (err error) {
			found, err = s.update(ctx, stale, untracked, nil)
			return err
		},
		func() error { // it finds the same flags and submodules before that update as after
			indexed, err := s.listIndex(ctx)
			flagged, submodules = s.readIndex(indexed)
			return err
		},
	)
	s.Start = found.tree
	s.names = append(s.names, untracked...)
	if err == nil && len(flagged) > 0 {
		s.Start, err = s.unflag(ctx, flagged)
	}
	if err != nil {
		return nil, err
	}
	return s, cmp.Or(s.freezeRules(), s.takeNested(ctx, append(submodules, found.inner...)))
}

// isOwn takes a path from the top.
func (s *snapshot) isOwn(path string) bool { return s.Own.has(filepath.Join(s.Top, path)) }

// listIndex goes by way of a file. Through a pipe, git's many small writes take twice as long.
func (s *snapshot) listIndex(ctx context.Context) ([]string, error) {
	f, err := state.Open(filepath.Join(s.Dir, "listing"), os.O_WRONLY)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(s.git.run(ctx, f, "ls-files", "-z", "-v", "--stage"), f.Close()); err != nil {
		return nil, err
	}

	listing, err := os.ReadFile(f.Name())
	return records(string(listing)), err
}

// readIndex takes those records. flagged are the files that git has been told not to look at.
func (s *snapshot) readIndex(indexed []string) (flagged, submodules []string) {
	s.names = make([]string, 0, len(indexed))
	for _, record := range indexed {
		details, path, _ := strings.Cut(record, "\t")
		s.names = append(s.names, path)

		if tag := details[0]; tag != 'H' && tag != 'M' {
			flagged = append(flagged, path)
		}
		if strings.HasPrefix(details[2:], submoduleMode) {
			submodules = append(submodules, path)
		}
	}
	return flagged, submodules
}

// unflag has git look at those files after all, and returns the tree with them as they are.
func (s *snapshot) unflag(ctx context.Context, paths []string) (tree string, err error) {
	for _, flag := range []string{"--no-assume-unchanged", "--no-skip-worktree"} {
		if err := s.updateIndex(ctx, paths, flag); err != nil {
			return "", err
		}
	}

	stale, err := s.stale(ctx)
	if err != nil {
		return "", err
	}
	found, err := s.update(ctx, stale, nil, nil)
	return found.tree, err
}

func (s *snapshot) rulesFile() string { return filepath.Join(s.Dir, "frozen-rules") }

// freezeRules keeps what is ignored now, so that no rule of the run's can hide a file from us.
func (s *snapshot) freezeRules() error {
	var paths []string
	for _, path := range s.names {
		if path == ignoreFile || strings.HasSuffix(path, "/"+ignoreFile) {
			paths = append(paths, path)
		}
	}

	rules := readGitFile(filepath.Join(s.Dir, "info/exclude")) + frozenRules(s.Top, paths)
	return state.Replace(s.rulesFile(), []byte(rules), state.Buffered)
}

func (s *snapshot) takeNested(ctx context.Context, paths []string) error {
	s.Nested = map[string]*snapshot{}
	for i, path := range paths {
		top := filepath.Join(s.Top, path)
		if _, err := os.Lstat(filepath.Join(top, ".git")); err != nil {
			if !hasEntries(top) {
				s.Hollow = append(s.Hollow, path)
			}
			continue
		}

		repo, err := Find(ctx, s.git.outside, top)
		if err == nil {
			s.Nested[path], err = takeSnapshot(ctx, repo, filepath.Join(s.Dir, "nested", strconv.Itoa(i)), s.Own)
		}
		if err != nil {
			return fmt.Errorf("in %s: %w", path, err)
		}

		for _, name := range s.Nested[path].names {
			s.names = append(s.names, path+"/"+name)
		}
	}
	return nil
}

func hasEntries(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) > 0
}

// revive is for one that was stored.
func (s *snapshot) revive(g git) {
	s.git = g.private(s.Top, s.Dir)
	for _, nested := range s.Nested {
		nested.revive(g)
	}
}
