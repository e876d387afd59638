package settings

import (
	"path/filepath"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
)

const (
	sharedFile = ".claude/settings.json"
	localFile  = claude.LocalSettings
)

// projectFiles lists the project settings files that the CLI loads in cwd. Local settings belong
// to the whole repository, so in a linked worktree the main checkout's local settings apply too.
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
	top, inRepository := checkout.TopAbove(dir)
	if !inRepository {
		return dir
	}
	return checkout.MainCheckout(top)
}
