// Package evidence tells whether a run made or changed an artifact.
package evidence

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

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
	var latest time.Time
	now := fileClock()
	err := s.walk(ctx, func(name string, v version) error {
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
func (s *Snapshot) Check(ctx context.Context) error {
	var content, changed bool
	err := s.walk(ctx, func(name string, v version) error {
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

// Present returns nil if the artifact at path has content, however old.
// It passes over what Take does.
func Present(ctx context.Context, path string, ignored ...string) error {
	return (&Snapshot{Path: path, ignoring: ignored}).Check(ctx)
}

// walk visits the artifact's regular files, by names relative to it. It
// follows the artifact itself if that is a link, and no link below it.
func (s *Snapshot) walk(ctx context.Context, visit func(name string, v version) error) error {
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
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}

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
		skip := name != root && (isNeverWork(entry.Name()) || slices.ContainsFunc(ignored(), func(other fs.FileInfo) bool { return os.SameFile(info, other) }))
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

// MetricsPrefix begins the name of each file that --metrics-dir gets.
const MetricsPrefix = "chokepoint_"

// isNeverWork knows a metrics file by its name, with its lock and its draft,
// since any other run may be writing it.
func isNeverWork(name string) bool {
	isMetrics := strings.HasPrefix(strings.TrimPrefix(name, "."), MetricsPrefix) && strings.Contains(name, ".prom")
	return name == ".git" || isMetrics
}
