package main

import (
	"fmt"
	"time"
)

// gitWork measures runs in a repository of 50,000 files, and then landings in a small one. git has its ordinary settings.
func gitWork(b *bench) {
	b = b.with("CHOKEPOINT_WORK_DIR=" + b.home + "/runs")
	b.write(".gitconfig", "[user]\nname = bench\nemail = bench@localhost\n")
	b.write("worker", trivial+"date +%s%N >0/0/0\n")

	b.makeRepository("repo", 50_000)
	ms := medians(31, b.timer(headless+" --cwd repo --expect-change"), b.timer("git -C repo status"))
	ratio("A run in place with `--expect-change`, on 50,000 files ÷ `git status`", ms[0], ms[1], 5)

	const checkout = "git -C repo worktree add -q --detach ../copy && git -C repo worktree remove ../copy\n"
	b.write("checkouts", shebang+"set -e\n"+checkout+checkout)
	ms = medians(5, b.timer(headless+" --cwd repo --branch bot --verify true"), b.timer("./checkouts"))
	ratio("A run with `--branch` and `--verify true` there ÷ twice `git worktree add` and `remove`", ms[0], ms[1], 2)

	landings(b, "onto one branch", "one", func(int) string { return "bot" })
	landings(b, "each onto a new branch", "many", func(n int) string { return fmt.Sprint("bot/", n) })
}

func (b *bench) makeRepository(name string, files int) {
	for i := range files {
		b.write(fmt.Sprintf("%s/%d/%d/%d", name, i/5_000, i/50, i), fmt.Sprintln("file", i))
	}
	for _, step := range []string{"init -q", "add -A", "-c gc.auto=0 commit -qm first", "gc -q", "status"} {
		b.run("git -C " + name + " " + step)
	}
}

// landings compares the first landings in a new repository with the 500th and later in another.
// branch returns the branch for the nth landing.
func landings(b *bench, how, name string, branch func(n int) string) {
	landing := func(repository string) timer {
		b.makeRepository(repository, 100)
		n := 0
		return func() time.Duration {
			n++
			return b.run(headless + " --cwd " + repository + " --verify true --branch " + branch(n))
		}
	}

	used := landing(name + "-used")
	for range 499 {
		used()
	}
	ms := medians(21, used, landing(name+"-new"))
	ratio("The 500th landing in a repository of 100 files ÷ the first, "+how, ms[0], ms[1], 1.25)
}
