package egress

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// repo is a checkout. Its identity is read from .git alone, so neither GIT_*
// variables nor a git on PATH can change it.
type repo struct {
	top place
	// common is the git folder that a repository's worktrees share. It is unset
	// for a checkout that merely points at one, as anybody's .git file or link could.
	common place
}

// same reports whether the two are one checkout, or worktrees of one repository.
func (r repo) same(other repo) bool {
	if os.SameFile(r.top.info, other.top.info) {
		return true
	}
	if r.common.info == nil || other.common.info == nil {
		return false
	}
	return os.SameFile(r.common.info, other.common.info)
}

// repoOf returns the innermost checkout in a lineage.
func repoOf(lineage []place) (repo, bool) {
	for _, p := range lineage {
		if r, ok := repoAt(p); ok {
			return r, true
		}
	}
	return repo{}, false
}

// repoAt returns the checkout whose top folder is top, if there is one.
func repoAt(top place) (repo, bool) {
	dotGit := filepath.Join(top.path, ".git")
	info, err := os.Lstat(dotGit)
	if err != nil {
		return repo{}, false
	}

	r := repo{top: top}
	switch {
	case info.IsDir():
		r.common = place{path: dotGit, info: info}
	case info.Mode().IsRegular():
		r.common = commonOfWorktree(top, info)
	}
	return r, true
}

// commonOfWorktree returns the git folder of the repository that top is a
// worktree of, or the zero place. A true worktree has an entry in that folder,
// worktrees/NAME, which points back at its .git file.
func commonOfWorktree(top place, dotGit fs.FileInfo) place {
	entry, _ := followPointer(top.path, ".git", "gitdir: ")
	back, ok := followPointer(entry.path, "gitdir", "")
	if !ok || !os.SameFile(back.info, dotGit) {
		return place{}
	}

	common, _ := locate(filepath.Dir(filepath.Dir(entry.path)))
	return common
}

// followPointer resolves the path that one of git's pointer files holds after prefix.
func followPointer(dir, name, prefix string) (place, bool) {
	if dir == "" {
		return place{}, false
	}

	content, err := readText(filepath.Join(dir, name))
	if err != nil {
		return place{}, false
	}
	target, ok := strings.CutPrefix(strings.TrimSpace(content), prefix)
	if !ok {
		return place{}, false
	}

	if !filepath.IsAbs(target) {
		target = dir + "/" + target
	}
	p, err := locate(target)
	return p, err == nil
}
