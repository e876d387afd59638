package evidence

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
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
// the ignored files and folders never count, and nor do our metrics or .git,
// which even git status writes.
func Take(ctx context.Context, path string, ignored ...string) (*Snapshot, error) {
	s := &Snapshot{Path: path, files: map[string]version{}, ignoring: ignored}
	now := fileClock()
	var latest time.Time

	err := s.walk(ctx, func(name string, v version) error {
		s.files[name] = v
		if len(s.files) > maxFiles {
			return fmt.Errorf("holds over %d files; name a smaller folder", maxFiles)
		}
		if written := time.Unix(0, v.mtime); written.After(latest) && !written.After(now) {
			latest = written
		}
		return nil
	})
	if err != nil && !errors.Is(err, ErrMissing) {
		return nil, err
	}

	awaitTickAfter(latest)
	return s, nil
}

// awaitTickAfter waits for the clock that stamps files to move on. A rewrite within
// the tick of the last write would keep its mtime.
func awaitTickAfter(written time.Time) {
	const longestTick = 2 * time.Second
	if written.Nanosecond() == 0 { // this file system keeps whole seconds
		written = written.Add(time.Second)
	}

	deadline := time.Now().Add(longestTick)
	for !fileClock().After(written) && time.Now().Before(deadline) {
		time.Sleep(100 * time.Microsecond)
	}
}

// Check returns nil if one of the artifact's files has content, and is new or differs from the snapshot.
func (s *Snapshot) Check(ctx context.Context) error {
	var content, changed bool
	err := s.walk(ctx, func(name string, v version) error {
		old, existed := s.files[name]
		content = content || v.size > 0
		changed = changed || (v.size > 0 && (!existed || old != v))
		if changed {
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

// Present returns nil if the artifact at path has content, however old.
// It skips the same files as Take.
func Present(ctx context.Context, path string, ignored ...string) error {
	return (&Snapshot{Path: path, ignoring: ignored}).Check(ctx)
}

// walk visits the artifact's regular files, by names relative to it. It
// follows the artifact itself if that is a link, and no link below it.
func (s *Snapshot) walk(ctx context.Context, visit func(name string, v version) error) error {
	root, err := filepath.EvalSymlinks(s.Path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return ErrMissing
	}
	if err != nil {
		return fmt.Errorf("cannot be read: %w", text.Cause(err))
	}

	isIgnored := s.ignorer()
	return filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}

		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // it was removed meanwhile
		}
		if err != nil {
			return fmt.Errorf("cannot be read: %w", err)
		}

		skip := name != root && isIgnored(info)
		switch {
		case skip && info.IsDir():
			return fs.SkipDir
		case skip || !info.Mode().IsRegular():
			return nil
		}
		return visit(name[len(root):], versionOf(info))
	})
}

// ignorer returns a test for the files to skip. It stats the ignored paths lazily, since
// an artifact that is one file never needs them.
func (s *Snapshot) ignorer() func(fs.FileInfo) bool {
	ignored := sync.OnceValue(func() (infos []fs.FileInfo) {
		for _, path := range s.ignoring {
			if info, err := os.Stat(path); err == nil {
				infos = append(infos, info)
			}
		}
		return infos
	})

	return func(info fs.FileInfo) bool {
		isIt := func(other fs.FileInfo) bool { return os.SameFile(info, other) }
		return isNeverWork(info.Name()) || slices.ContainsFunc(ignored(), isIt)
	}
}

func versionOf(info fs.FileInfo) version {
	v := version{mtime: info.ModTime().UnixNano(), size: info.Size()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		v.inode = stat.Ino
	}
	return v
}

func isNeverWork(name string) bool { return name == ".git" || state.IsMetrics(name) }

// Differs reports whether any file has been made, changed or removed. In doubt it is true.
func (s *Snapshot) Differs(ctx context.Context) bool {
	same := 0
	err := s.walk(ctx, func(name string, v version) error {
		if old, existed := s.files[name]; !existed || old != v {
			return errors.New("differs")
		}
		same++
		return nil
	})
	if err != nil && !errors.Is(err, ErrMissing) {
		return true
	}
	return same != len(s.files)
}
