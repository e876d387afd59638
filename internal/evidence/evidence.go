// Package evidence tells whether a run made or changed an artifact.
package evidence

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/otiai10/copy"

	"github.com/chokepoint-cli/chokepoint/internal/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxFiles bounds the snapshot of one artifact.
const maxFiles = 2_000_000

// Why an artifact is not fresh.
var (
	ErrMissing   = errors.New("does not exist")
	ErrEmpty     = errors.New("is empty")
	ErrUnchanged = errors.New("was not changed by this run")
)

type version struct {
	mtime, size int64
	inode       uint64
}

// Snapshot is an artifact, file or folder, as it was before a run.
type Snapshot struct {
	Path     string
	files    map[string]version
	ignoring []string
}

// Take records the artifact at path, which need not exist. Within a folder,
// the ignored files and folders never count, and nor does .git, which even
// git status writes.
func Take(path string, ignored ...string) (*Snapshot, error) {
	s := &Snapshot{Path: path, files: map[string]version{}, ignoring: ignored}
	var latest time.Time
	now := fileClock()
	err := s.walk(func(name string, v version) error {
		if s.files[name] = v; len(s.files) > maxFiles {
			return fmt.Errorf("holds over %d files; name a smaller folder", maxFiles)
		}
		if t := time.Unix(0, v.mtime); t.After(latest) && !t.After(now) {
			latest = t
		}
		return nil
	})
	if err != nil && !errors.Is(err, ErrMissing) {
		return nil, err
	}
	// A rewrite within the clock tick of the last one would keep its mtime.
	if latest.Nanosecond() == 0 { // this file system keeps whole seconds
		latest = latest.Add(time.Second)
	}
	for start := time.Now(); !fileClock().After(latest) && time.Since(start) < 2*time.Second; {
		time.Sleep(100 * time.Microsecond)
	}
	return s, nil
}

// Check returns nil if the artifact has content and one of its files is new
// or differs from the snapshot.
func (s *Snapshot) Check() error {
	var content, changed bool
	err := s.walk(func(name string, v version) error {
		old, existed := s.files[name]
		content, changed = content || v.size > 0, changed || !existed || old != v
		if content && changed {
			return fs.SkipAll
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case !content:
		return ErrEmpty
	case !changed:
		return ErrUnchanged
	}
	return nil
}

// walk visits the artifact's regular files, by names relative to it. It
// follows the artifact itself if that is a link, and no link below it.
func (s *Snapshot) walk(visit func(name string, v version) error) error {
	root, err := filepath.EvalSymlinks(s.Path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return ErrMissing
	} else if err != nil {
		return fmt.Errorf("cannot be read: %w", text.Cause(err))
	}
	ignored := sync.OnceValue(func() (infos []fs.FileInfo) {
		for _, path := range s.ignoring {
			if info, err := os.Stat(path); err == nil {
				infos = append(infos, info)
			}
		}
		return infos
	})
	return filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot be read: %w", err)
		}
		if err != nil {
			return nil
		}
		skip := name != root && (entry.Name() == ".git" || slices.ContainsFunc(ignored(), func(other fs.FileInfo) bool { return os.SameFile(info, other) }))
		if skip && info.IsDir() {
			return fs.SkipDir
		} else if skip || !info.Mode().IsRegular() {
			return nil
		}
		v := version{mtime: info.ModTime().UnixNano(), size: info.Size()}
		if st, ok := info.Sys().(*syscall.Stat_t); ok {
			v.inode = st.Ino
		}
		return visit(name[len(root):], v)
	})
}

// Keep copies the artifact's files and folders, privately, to the new path dest.
func (s *Snapshot) Keep(dest string) error {
	source, err := filepath.EvalSymlinks(s.Path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dest), state.DirMode); err != nil {
		return err
	}
	own, err := os.Stat(filepath.Dir(dest))
	if err != nil {
		return err
	}
	return copy.Copy(source, dest, copy.Options{
		// The artifact may contain dest, which must not be copied into itself.
		Skip: func(info fs.FileInfo, _, _ string) (bool, error) {
			return !info.Mode().IsRegular() && !info.IsDir() || os.SameFile(info, own), nil
		},
		PermissionControl: state.PrivateCopy,
	})
}
