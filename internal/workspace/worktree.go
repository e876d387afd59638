package workspace

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// addWorktree checks the base out on a detached HEAD. No hook runs, since an earlier run may have written one.
func (w *Workspace) addWorktree(ctx context.Context) error {
	if err := cmp.Or(w.store(), os.MkdirAll(filepath.Dir(w.Dir), state.DirMode)); err != nil {
		return err
	}
	g := withoutHooks(ctx, w.git)

	release := w.lock(ctx)
	err := g.do(ctx, "worktree", "add", "--quiet", "--detach", "--no-checkout", w.Dir, w.Base)
	w.Entry = w.findEntry()
	release()
	if err != nil {
		return err
	}

	// git-crypt looks for its keys in the worktree's own folder.
	if keys := filepath.Join(w.Common, "git-crypt"); hasEntries(keys) {
		if err := os.Symlink(keys, filepath.Join(w.Entry, "git-crypt")); err != nil {
			return err
		}
	}

	// The log tells which commits are the run's own, and a repository may have turned it off.
	if err := state.Replace(filepath.Join(w.Entry, "logs", "HEAD"), nil, state.Buffered); err != nil {
		return err
	}

	g.dir = w.Dir
	return g.do(ctx, "reset", "--quiet", "--hard", "--no-recurse-submodules")
}

// leftBehind lists the tracked files that the user has edited in the checkout, if the run starts from its HEAD.
func (w *Workspace) leftBehind(ctx context.Context) (paths []string) {
	if !w.fromHead {
		return nil
	}

	g := withoutHooks(ctx, w.git).with("GIT_OPTIONAL_LOCKS", "0") // or it would write the user's index
	status := []string{"status", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all"}
	records, _ := g.list(ctx, status...) // it is only for a warning

	for _, record := range records {
		path := record[len("XY "):]
		if _, differsHereToo := w.bySetup[path]; !differsHereToo { // by --setup, or for its line ends
			paths = append(paths, path)
		}
	}
	return paths
}

// findEntry returns the folder in which git keeps the worktree, or "".
func (w *Workspace) findEntry() string {
	for _, entry := range linkedWorktrees(w.Common) {
		if strings.Contains(entry.top, "/"+w.ID+"/") {
			return entry.gitDir
		}
	}
	return ""
}

// inWorktree points g at the worktree's own folder in the repository, whatever its .git says by now.
func (w *Workspace) inWorktree(g git) git {
	return g.with("GIT_DIR", w.Entry).with("GIT_COMMON_DIR", w.Common)
}

// Close removes the worktree and the snapshot. What it cannot remove, Recover tries again.
func (w *Workspace) Close() error {
	if w.Branch != "" {
		if err := w.removeWorktree(); err != nil {
			return err
		}
	}
	return removeAll(w.stateDir())
}

// removeWorktree does without git, which refuses one that has submodules, and would obey what the run has planted.
func (w *Workspace) removeWorktree() error {
	release := w.lock(context.Background())
	err := removeAll(w.findEntry())
	release()

	return cmp.Or(err, removeAll(filepath.Dir(w.Dir)))
}

// removeAll also takes folders that are read-only, as those of Go's module cache are.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}

	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, state.DirMode) // the removal will say what is wrong
		}
		return nil
	})
	return os.RemoveAll(dir)
}
