package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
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
	// Skip are the pathspecs that leave out what is never a run's work.
	Skip []string
	// Nested has the repositories inside this one, by their paths.
	Nested map[string]*snapshot
	// Hollow are the folders of the submodules that are not checked out.
	Hollow []string

	git git
	// names are the paths of its files. They are not stored.
	names []string
}

// takeSnapshot keeps its files in dir. It passes over the paths in own.
func takeSnapshot(ctx context.Context, repo Repo, dir string, own []string) (*snapshot, error) {
	err := together(
		func() error { return makePrivate(ctx, repo, dir) },
		func() error { return copyIndex(repo.GitDir, dir) },
	)
	if err != nil {
		return nil, err
	}
	s := &snapshot{Top: repo.Top, Dir: dir, Skip: skipping(repo.Top, own), git: repo.git.private(repo.Top, dir)}

	var flagged, untracked []string
	var stale []entry
	err = together(
		func() error {
			indexed, err := s.git.list(ctx, "ls-files", "-z", "-v")
			flagged = s.readIndex(indexed)
			return err
		},
		func() (err error) { // with each .gitignore, even one that ignores itself
			untracked, err = s.untracked(ctx, "--exclude-standard", "--exclude=!"+ignoreFile)
			return err
		},
		func() (err error) {
			stale, err = s.stale(ctx)
			return err
		},
	)
	if err != nil {
		return nil, err
	}

	if len(flagged) > 0 {
		if stale, err = s.unflag(ctx, flagged); err != nil {
			return nil, err
		}
	}
	s.names = append(s.names, untracked...)

	found, err := s.update(ctx, stale, untracked, nil)
	if err != nil {
		return nil, err
	}
	s.Start = found.tree

	return s, s.complete(ctx, found.inner, own)
}

// complete adds the ignore rules, and the repositories inside: the submodules, and some others.
func (s *snapshot) complete(ctx context.Context, others, own []string) error {
	var submodules []string
	err := together(s.freezeRules, func() (err error) {
		submodules, err = s.submodules(ctx)
		return err
	})
	if err != nil {
		return err
	}
	return s.takeNested(ctx, append(submodules, others...), own)
}

func skipping(top string, own []string) []string {
	pathspecs := []string{}
	for _, path := range own {
		if slices.Contains(metricsFiles, path) {
			pathspecs = append(pathspecs, path)
		} else if inside, is := strings.CutPrefix(files.Real(path), top+"/"); is {
			pathspecs = append(pathspecs, ":(exclude,literal)"+inside)
		}
	}
	return pathspecs
}

// readIndex takes the records of ls-files -v. flagged are the files that git has been told not to look at.
func (s *snapshot) readIndex(records []string) (flagged []string) {
	s.names = make([]string, 0, len(records))
	for _, record := range records {
		tag, path, _ := strings.Cut(record, " ")
		s.names = append(s.names, path)
		if tag != "H" && tag != "M" {
			flagged = append(flagged, path)
		}
	}
	return flagged
}

// submodules lists those of the start.
func (s *snapshot) submodules(ctx context.Context) (paths []string, err error) {
	records, err := s.git.forTrees().list(ctx, "ls-tree", "-z", "-r", "-d", s.Start)
	for _, record := range records {
		if strings.HasPrefix(record, submoduleMode) {
			_, path, _ := strings.Cut(record, "\t")
			paths = append(paths, path)
		}
	}
	return paths, err
}

func (s *snapshot) unflag(ctx context.Context, paths []string) (stale []entry, err error) {
	for _, flag := range []string{"--no-assume-unchanged", "--no-skip-worktree"} {
		if err := s.git.readingList(paths).do(ctx, "update-index", flag, "-z", "--stdin"); err != nil {
			return nil, err
		}
	}
	return s.stale(ctx)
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

	rules := readRules(filepath.Join(s.Dir, "info/exclude")) + frozenRules(s.Top, paths)
	return state.Replace(s.rulesFile(), []byte(rules), state.Buffered)
}

func (s *snapshot) takeNested(ctx context.Context, paths, own []string) error {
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
			s.Nested[path], err = takeSnapshot(ctx, repo, filepath.Join(s.Dir, "nested", strconv.Itoa(i)), own)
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
