// Package checkout reads the layout of a git repository from its files, without running git.
package checkout

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// TopAbove returns the nearest folder at or above dir that has a .git.
func TopAbove(dir string) (top string, found bool) {
	for dir = files.Real(dir); ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir, true
		}
		if dir == filepath.Dir(dir) {
			return "", false
		}
	}
}

// Pointer returns the path that one of git's files holds after prefix, or "". dir may be "".
func Pointer(dir, name, prefix string) string {
	const maxPointer = 8 * text.KiB
	if dir == "" {
		return ""
	}

	data, err := text.ReadFound(filepath.Join(dir, name), maxPointer)
	target, found := strings.CutPrefix(string(data), prefix)
	if err != nil || !found {
		return ""
	}

	target = strings.TrimSpace(target)
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	return filepath.Clean(target)
}

// MainCheckout returns the main checkout of the worktree at top, which may be top itself.
// For a worktree of a bare repository, it returns the repository.
func MainCheckout(top string) string {
	common := Pointer(Pointer(top, ".git", "gitdir:"), "commondir", "")
	if common == "" {
		return top
	}
	return strings.TrimSuffix(common, "/.git")
}

// All lists the main checkout and every linked worktree of top's repository.
func All(top string) []string {
	main := MainCheckout(top)
	tops := []string{top, main}

	common := filepath.Join(main, ".git")
	if entries, _ := os.ReadDir(common); len(entries) == 0 { // the repository is bare
		common = main
	}
	for _, entry := range LinkedWorktrees(common) {
		tops = append(tops, entry.Top)
	}
	return tops
}

// Worktree is a checkout other than the main one.
type Worktree struct {
	GitDir string
	Top    string
}

// LinkedWorktrees lists the worktrees that a repository's common git folder knows of.
func LinkedWorktrees(common string) (all []Worktree) {
	dir := filepath.Join(common, "worktrees")
	entries, _ := os.ReadDir(dir) // most repositories have none
	for _, entry := range entries {
		gitDir := filepath.Join(dir, entry.Name())
		if dotGit := Pointer(gitDir, "gitdir", ""); dotGit != "" {
			all = append(all, Worktree{GitDir: gitDir, Top: filepath.Dir(dotGit)})
		}
	}
	return all
}

// WithAlternates returns some folders of objects, and all from which those borrow.
func WithAlternates(dirs ...string) []string {
	for i := 0; i < len(dirs); i++ { // not range: dirs grows
		data, _ := text.ReadFound(filepath.Join(dirs[i], "info", "alternates"), text.MiB) // most have none
		for line := range strings.Lines(string(data)) {
			line = strings.TrimSuffix(line, "\n")
			if dir := files.From(files.Real(dirs[i]), line); line != "" && line[0] != '#' && !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}
