package workspace

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// hints say what the files alone cannot. On a branch they come from the run's own index, which is safe since they only
// decide what is checked and lands. A run in place gets none from its index: they could hide a change from the scope.
type hints struct {
	// forced are new files that count whatever the ignore rules say.
	forced []string
	// restaged are tracked files that the run has staged again. The field was holds each file's earlier mode.
	restaged []entry
	// dropped are the tracked files and submodules that the run has taken out of its index.
	dropped []entry
	// sparse are the files that are absent, and not deleted.
	sparse []entry
	// isRuns tells whether the run wrote an ignored file. If isRuns is nil, the file's mtime decides.
	isRuns func(path string) bool
}

func (w *Workspace) hints(ctx context.Context) (hints, error) {
	h := hints{sparse: w.Snapshot.sparse}
	if w.Branch == "" {
		return h, nil
	}

	isPrepared := setOf(w.Prepared)
	h.isRuns = func(path string) bool {
		if isPrepared[path] { // a single file from --setup, such as .env
			return false
		}
		return !liesIn(path, isPrepared) || w.Snapshot.isWrittenSince(path)
	}
	if has, err := w.hasRepository(ctx); !has {
		return h, err
	}
	indexed, err := w.git.untrusted(w.Dir).readIndex(ctx)
	if err != nil || len(indexed) == 0 {
		return h, err
	}

	tracked := make(map[string]entry, len(w.Snapshot.tracked))
	for _, e := range w.Snapshot.tracked {
		tracked[e.path] = e
	}
	for _, e := range indexed {
		before, wasTracked := tracked[e.path]
		delete(tracked, e.path)
		switch {
		case wasTracked && e.version() == before.version(), !w.isFile(e.path):
		case wasTracked:
			e.was = before.mode
			h.restaged = append(h.restaged, e)
		case h.isRuns(e.path):
			h.forced = append(h.forced, e.path)
		}
	}

	h.sparse = only(indexed, entry.isSparse)
	if exists(filepath.Join(w.Dir, ".git", alternatesFile)) { // or the run has made a repository anew
		h.dropped = only(w.Snapshot.tracked, func(e entry) bool { return tracked[e.path].path != "" })
	}
	return h, nil
}

// hasRepository reports whether the run's repository is still there. The run may have removed it.
func (w *Workspace) hasRepository(ctx context.Context) (bool, error) {
	err := w.git.untrusted(w.Dir).do(ctx, "rev-parse", "--git-dir")
	if hasExited(err, exitFatal) {
		return false, nil
	}
	return err == nil, err
}

// isFile reports whether a path is a file or a link. It is false if the path leads through a link.
func (w *Workspace) isFile(path string) bool {
	dir := filepath.Join(w.Dir, filepath.Dir(path))
	info, err := os.Lstat(filepath.Join(w.Dir, path))
	return err == nil && !info.IsDir() && files.Real(dir) == dir
}

// movedWhileIgnored returns where the run has moved tracked files that git ignores, such as a test's
// node_modules. Without them the change would only delete those files.
func (w *Workspace) movedWhileIgnored(ctx context.Context, found treeState, h hints) (moved []string, err error) {
	s := w.Snapshot
	gone := s.absent(only(found.entries, func(e entry) bool { return e.status == deleted }))
	_, ignored, err := s.sortOutIgnored(ctx, pathsOf(gone))
	wasCache := slices.ContainsFunc(gone, func(e entry) bool { return isCache(w.Dir, e.path) })
	if err != nil || len(ignored) == 0 && !wasCache {
		return nil, err
	}

	// A moved file is recognized by its name and content.
	wasThere := map[string]bool{}
	isName := map[string]bool{}
	for _, e := range gone {
		wasThere[filepath.Base(e.path)+"/"+e.was[len(absentMode):]] = true
		isName[filepath.Base(e.path)] = true
	}

	others, err := s.git.list(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard")
	others = only(others, func(path string) bool {
		isPlain := files.IsRegular(filepath.Join(w.Dir, path)) && s.canRead(path) && !strings.ContainsAny(path, "\n\"")
		return isName[filepath.Base(path)] && isPlain && h.isRuns(path)
	})
	if err != nil || len(others) == 0 {
		return nil, err
	}

	objects, err := s.git.readingLines(others).words(ctx, "hash-object", "--stdin-paths")
	for i, object := range objects {
		if wasThere[filepath.Base(others[i])+"/"+object] {
			moved = append(moved, others[i])
		}
	}
	return moved, err
}
