package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// Files of a snapshot.
const (
	// startIndexFile is the index at the start, from which each comparison begins.
	startIndexFile = "start-index"
	rulesFile      = "frozen-rules"
)

// snapshot is the content of a checkout before a run, in a git folder of our own.
type snapshot struct {
	Top string
	Dir string
	// Start is the git tree of the files before the run.
	Start string
	Own   ownFiles
	// Nested has the repositories inside this one, by their paths.
	Nested map[string]*snapshot
	// Hollow are the folders of the submodules that are not checked out.
	Hollow []string
	// Unreadable has the stamp of each file and folder that could not be read.
	Unreadable map[string]string

	git git
	// head is the commit of a checkout in place at the start, or "".
	head string
	// tracked are the entries of the checkout's index, and names the paths of all its files.
	tracked []entry
	names   []string
	// sparse are the files that a sparse checkout has left out.
	sparse []entry
	// filters holds the names of the git filters while they are turned off, and is otherwise nil.
	filters map[string]bool
}

// snapshotInPlace takes a snapshot of a checkout that has its own repository. The snapshot's files go in dir.
func snapshotInPlace(ctx context.Context, repo Repo, dir string, own ownFiles) (*snapshot, error) {
	all, err := repo.readSettings(ctx)
	if err != nil {
		return nil, err
	}

	storage := settings{{key: "lfs.storage", value: repo.lfsStorage(all)}}
	kept := slices.Concat(all.of(contentKeys, diskKeys), all.forFilters(), storage)
	if err := repo.makePrivate(ctx, dir, all, kept); err != nil {
		return nil, err
	}
	if own.Untracked {
		if err := appendTo(dir, map[string]string{excludeFile: "\n*\n"}); err != nil {
			return nil, err
		}
	}
	if err := copyGitFile(repo.GitDir, dir, indexFile); err != nil { // which spares us reading every file
		return nil, err
	}

	s := &snapshot{Top: repo.Top, Dir: dir, Own: own.below(repo.Top), git: repo.git.private(repo.Top, dir)}
	s.head, err = repo.git.commitOf(ctx, "HEAD")
	if err != nil {
		return nil, err
	}
	return s, s.take(ctx)
}

// take records the files as they are now. Our index must already list the tracked files.
func (s *snapshot) take(ctx context.Context) error {
	startIndex := filepath.Join(s.Dir, startIndexFile)
	usersRules := readGitFile(filepath.Join(s.Dir, excludeFile))
	if err := cmp.Or(copyIfThere(filepath.Join(s.Dir, indexFile), startIndex), s.ignoreCaches(nil, usersRules)); err != nil {
		return err
	}

	var indexed []entry
	var untracked []string
	err := together(
		func() (err error) {
			untracked, err = s.noteStart(ctx)
			return err
		},
		func() (err error) {
			indexed, err = s.git.with("GIT_INDEX_FILE", startIndex).readIndex(ctx)
			return err
		},
	)
	if err != nil {
		return err
	}

	// Few projects have flagged or vendored files, and only they pay for a second scan.
	flagged := only(indexed, entry.isFlagged)
	vendored := vendoredFolders(pathsOf(indexed))
	if len(flagged)+len(vendored) > 0 {
		if err := cmp.Or(s.unflag(ctx, flagged), s.ignoreCaches(vendored, usersRules)); err != nil {
			return err
		}
		more, err := s.noteStart(ctx)
		if err != nil {
			return err
		}
		untracked = append(untracked, without(more, untracked)...)
	}

	s.tracked = indexed
	s.names = append(pathsOf(indexed), untracked...)
	if err := s.freeze(); err != nil {
		return err
	}
	return s.takeNested(ctx, append(pathsOf(only(indexed, isSubmodule)), only(untracked, isRepository)...))
}

// noteStart sets Start and Unreadable. It returns the untracked files that are not ignored, and each .gitignore.
func (s *snapshot) noteStart(ctx context.Context) (untracked []string, err error) {
	listed, err := s.scan(ctx, "--exclude-standard", "--exclude=!"+ignoreFile)
	if err != nil {
		return nil, err
	}
	untracked = listed.untracked
	listed.untracked = only(untracked, func(path string) bool { return !isRepository(path) })

	found, err := s.update(ctx, listed, hints{sparse: s.sparse})
	s.Start = found.tree
	s.Unreadable = map[string]string{}
	for _, path := range found.unreadable {
		s.Unreadable[path] = s.stamp(path)
	}
	return untracked, err
}

// unflag clears assume-unchanged and skip-worktree in our index, so that git examines those files.
func (s *snapshot) unflag(ctx context.Context, flagged []entry) error {
	s.sparse = s.absent(only(flagged, entry.isSparse))
	return cmp.Or(
		s.git.updateIndex(ctx, pathsOf(flagged), "--no-assume-unchanged"),
		s.git.updateIndex(ctx, pathsOf(flagged), "--no-skip-worktree"),
	)
}

// ignoreCaches writes the ignore rules for caches. The user's own rules come last, where they override ours.
func (s *snapshot) ignoreCaches(vendored []string, usersRules string) error {
	return state.Replace(filepath.Join(s.Dir, excludeFile), []byte(cacheRules(vendored)+usersRules), state.Buffered)
}

func isRepository(untracked string) bool { return strings.HasSuffix(untracked, "/") }

func isSubmodule(e entry) bool { return e.mode == submoduleMode }

func wasSubmodule(e entry) bool { return strings.HasPrefix(e.was, submoduleMode) }

// absent keeps the entries that have no file.
func (s *snapshot) absent(entries []entry) []entry {
	return only(entries, func(e entry) bool { return !exists(filepath.Join(s.Top, e.path)) })
}

// isWrittenSince reports whether a file is newer than the snapshot.
func (s *snapshot) isWrittenSince(path string) bool {
	taken, err := os.Stat(filepath.Join(s.Dir, rulesFile))
	if err != nil {
		return true
	}
	info, err := os.Lstat(filepath.Join(s.Top, path))
	return err != nil || info.ModTime().After(taken.ModTime())
}

// isOwn reports whether a path, relative to the top, is one of chokepoint's own files.
func (s *snapshot) isOwn(path string) bool { return s.Own.has(filepath.Join(s.Top, path)) }

func (s *snapshot) frozenRulesOption() string {
	return "--exclude-from=" + filepath.Join(s.Dir, rulesFile)
}

// freeze saves the index and the current ignore rules, so that no rule that the run adds can hide a file from us.
func (s *snapshot) freeze() error {
	rules := readGitFile(filepath.Join(s.git.env["GIT_DIR"], excludeFile)) + frozenRules(s.Top, only(s.names, isIgnoreFile))
	return cmp.Or(
		state.Replace(filepath.Join(s.Dir, rulesFile), []byte(rules), state.Buffered),
		copyIfThere(filepath.Join(s.Dir, indexFile), filepath.Join(s.Dir, startIndexFile)),
	)
}

func (s *snapshot) takeNested(ctx context.Context, paths []string) error {
	s.Nested = map[string]*snapshot{}
	for i, path := range paths {
		path = strings.TrimSuffix(path, "/")
		top := filepath.Join(s.Top, path)
		if _, err := os.Lstat(filepath.Join(top, ".git")); err != nil {
			if !hasEntries(top) {
				s.Hollow = append(s.Hollow, path)
			}
			continue
		}

		repo, err := Find(ctx, s.git.outside, top)
		if hasExited(err, exitFatal) { // it is broken, or another user's
			s.Unreadable[path] = s.stamp(path)
			continue
		}
		if err == nil {
			s.Nested[path], err = snapshotInPlace(ctx, repo, filepath.Join(s.Dir, "nested", strconv.Itoa(i)), s.Own)
		}
		if err != nil {
			return fmt.Errorf("in %s: %w", path, err)
		}
		s.names = append(s.names, below(path, s.Nested[path].names)...)
	}
	return nil
}

// revive makes a snapshot usable again after it was loaded from disk, or after its git was killed.
func (s *snapshot) revive(ctx context.Context, g git) error {
	s.git = g.private(s.Top, s.Dir)
	s.filters = nil

	locks, _ := filepath.Glob(filepath.Join(escapeGlob(s.Dir), "*.lock")) // the pattern is valid
	for _, lock := range locks {
		if err := os.Remove(lock); err != nil {
			return err
		}
	}

	reader := s.git.with("GIT_INDEX_FILE", filepath.Join(s.Dir, startIndexFile))
	reader.dir = s.Dir // the run may have removed a nested repository's folder
	indexed, err := reader.readIndex(ctx)
	s.tracked = indexed
	s.names = pathsOf(indexed)
	for _, nested := range s.Nested {
		err = cmp.Or(err, nested.revive(ctx, g))
	}
	return err
}
