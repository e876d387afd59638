package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// project measures a confined check of a Go project with dependencies, and what 50,000 files of dependencies add to a confined run.
func project(b *bench) {
	goEnv := strings.Split(string(must(exec.Command("go", "env", "GOROOT", "GOMODCACHE").Output())), "\n")
	b = b.with(
		"CHOKEPOINT_WORK_DIR="+b.home+"/runs", "PATH="+b.root+"/bin:"+goEnv[0]+"/bin:/usr/bin:/bin", "GOMODCACHE="+goEnv[1], "GOPROXY=off",
	)
	b.write(".gitconfig", "[user]\nname = bench\nemail = bench@localhost\n")

	// The project is this repository's last commit. The check tests the packages that do not start chokepoint.
	b.run("git clone -q " + must(os.Getwd()) + " clone")
	b.write("test", shebang+"exec go test -count=1 ./egress ./internal/config/... ./internal/job ./internal/text/... ./internal/claude/callsite\n")
	b.write("in-checkout", shebang+"cd clone && exec ../test\n")
	b.run("./in-checkout")
	check := "chokepoint check --cwd clone --confine --allow-read test --verify " + b.home + "/test"
	ms := medians(9, b.timer(check), b.timer("./in-checkout"))
	ratio("`chokepoint check --confine` of a Go project ÷ the same tests in its checkout", ms[0], ms[1], 1.25)

	b.write("stand-in/worker", trivial+"date +%s%N >0/0/0\n")
	b = b.with("CHOKEPOINT_CLAUDE_BIN=" + b.home + "/stand-in/worker")
	b.makeRepository("bare", 100)
	b.makeRepository("installed", 100)
	for i := range 50_000 {
		b.write(fmt.Sprintf("installed/node_modules/%d/%d.js", i/50, i), fmt.Sprintln("// file", i))
	}
	run := headless + " --confine --branch bot --verify true --cwd "
	ms = medians(15, b.timer(run+"installed"), b.timer(run+"bare"))
	row("What 50,000 files of dependencies add to a confined run on a branch", (ms[0]-ms[1])/1000, " s", 0.5,
		fmt.Sprintf("(%.3g − %.3g ms)", ms[0], ms[1]))
}
