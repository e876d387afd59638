package main

import "fmt"

// gitWork measures what the git options add to a dispatch, in a repository of 50,000 files.
func gitWork(b *bench) {
	for i := range 50_000 {
		b.write(fmt.Sprintf("repo/%d/%d/%d", i/5_000, i/50, i), fmt.Sprintln("file", i))
	}
	b.write(".gitconfig", "[user]\nname = bench\nemail = bench@localhost\n[gc]\nauto = 0\n")
	b.write("worker", trivial+"date +%s%N >0/0/0\n")
	b.write("worktree", shebang+"git -C repo worktree add -q --detach ../copy && git -C repo worktree remove ../copy\n")
	for _, step := range []string{"init -q", "add -A", "commit -qm first", "gc -q", "status"} {
		b.run("git -C repo " + step)
	}

	const dispatch = headless + " --cwd repo"
	ms := medians(31, b.timer(dispatch+" --expect-change"), b.timer(dispatch), b.timer("git -C repo status"))
	ratio("What `--expect-change` adds on 50,000 files ÷ `git status`", ms[0]-ms[1], ms[2], 3)

	plain := ms[1]
	ms = medians(5, b.timer(dispatch+" --branch bot"), b.timer("./worktree"))
	ratio("What `--branch` adds there ÷ `git worktree add` and `remove`", ms[0]-plain, ms[1], 1.5)
}
