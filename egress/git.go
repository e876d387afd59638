package egress

import (
	"os"
	"path/filepath"
	"strings"
)

// repo is a checkout. Its identity is read from .git alone, so neither GIT_*
// variables nor a git on PATH can change it.
type repo struct {
	top place
	// common is shared by a repository's worktrees. It is unset for a checkout
	// that merely points at one, as anybody's .git file or link could.
	common place
}

func (r repo) same(other repo) bool {
	return os.SameFile(r.top.info, other.top.info) ||
		r.common.info != nil && other.common.info != nil && os.SameFile(r.common.info, other.common.info)
}

// repoOf returns the innermost checkout in a lineage.
func repoOf(line []place) (repo, bool) {
	for _, p := range line {
		if r, ok := repoAt(p); ok {
			return r, true
		}
	}
	return repo{}, false
}

func repoAt(top place) (repo, bool) {
	dotGit := filepath.Join(top.path, ".git")
	info, err := os.Lstat(dotGit)
	if err != nil {
		return repo{}, false
	}
	r := repo{top: top}
	if info.IsDir() {
		r.common = place{dotGit, info}
	} else if info.Mode().IsRegular() {
		// A true worktree is listed in its repository, with a pointer back.
		entry, _ := follow(top.path, ".git", "gitdir: ")
		if back, ok := follow(entry.path, "gitdir", ""); ok && os.SameFile(back.info, info) {
			r.common, _ = locate(filepath.Dir(filepath.Dir(entry.path)))
		}
	}
	return r, true
}

// follow resolves the path that one of git's pointer files holds.
func follow(dir, name, prefix string) (place, bool) {
	if dir == "" {
		return place{}, false
	}
	content, err := readList(filepath.Join(dir, name))
	target, ok := strings.CutPrefix(strings.TrimSpace(content), prefix)
	if err != nil || !ok {
		return place{}, false
	}
	if !filepath.IsAbs(target) {
		target = dir + "/" + target
	}
	p, err := locate(target)
	return p, err == nil
}
