package main

import (
	"os"
	"path/filepath"
)

// repo makes work/ a repository, with its files in one commit on main, and moves there.
func (s script) repo([]string) {
	dir := s.Getenv("WORK") + "/work"
	s.Check(os.MkdirAll(dir, 0o755))
	s.Check(s.Chdir(dir))

	s.run(0, []string{"sh", "-ec", `
		git config --global user.name Tester
		git config --global user.email tester@example.com
		git init -q -b main
		echo one >a.txt
		git add -A
		git commit -qm first`})
}

// tidy checks that no worktree or snapshot is left, of the repository that the script is in.
func (s script) tidy([]string) {
	for _, pattern := range []string{
		s.Getenv("HOME") + "/.local/state/chokepoint/worktrees/*",
		s.Getenv("STATE") + "/registry/workspaces/[^.]*",
		s.MkAbs(".git/worktrees/*"),
	} {
		if left, _ := filepath.Glob(pattern); len(left) > 0 {
			s.Fatalf("left behind: %q", left)
		}
	}
}
