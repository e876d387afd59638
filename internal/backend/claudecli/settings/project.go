package settings

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	sharedFile = ".claude/settings.json"
	localFile  = ".claude/settings.local.json"
	// maxPointer bounds one of git's files that hold a path.
	maxPointer = 8 * text.KiB
)

// projectFiles are those that the CLI loads in cwd. Local settings belong to the
// whole repository, so in a linked worktree the main checkout's apply too.
func projectFiles(cwd string) []string {
	if cwd == "" {
		return nil
	}
	if resolved, err := filepath.EvalSymlinks(cwd); err == nil {
		cwd = resolved
	}

	paths := []string{filepath.Join(cwd, sharedFile), filepath.Join(cwd, localFile)}
	if root := RepositoryRoot(cwd); root != cwd {
		paths = append(paths, filepath.Join(root, localFile))
	}
	return paths
}

// RepositoryRoot is the main checkout of the repository that dir is in, or else dir.
func RepositoryRoot(dir string) string {
	for top := dir; ; top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			return mainCheckout(top)
		}
		if top == filepath.Dir(top) {
			return dir
		}
	}
}

// mainCheckout follows a linked worktree's pointers. A bare repository stands for itself.
func mainCheckout(top string) string {
	entry, isLinked := followPointer(top, ".git", "gitdir:")
	if !isLinked {
		return top
	}

	common, isWorktree := followPointer(entry, "commondir", "")
	switch {
	case !isWorktree: // a submodule
		return top
	case filepath.Base(common) == ".git":
		return filepath.Dir(common)
	}
	return common
}

// followPointer returns the path that one of git's files holds after prefix.
func followPointer(dir, name, prefix string) (string, bool) {
	data, err := text.ReadFound(filepath.Join(dir, name), maxPointer)
	if err != nil {
		return "", false
	}
	target, ok := strings.CutPrefix(string(data), prefix)
	if !ok {
		return "", false
	}

	target = strings.TrimSpace(target)
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	return filepath.Clean(target), true
}
