// Bench measures the release build beside its alternatives, and exits 1 if a
// target is missed. Run it on Linux, from the repository's root:
//
//	go run ./internal/testonly/bench [GROUP...]
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const detached = "-detached"

var groups = []struct {
	name string
	run  func(*bench)
}{
	{"dispatch", dispatch}, {"real", realCLI}, {"history", history}, {"queue", queue}, {"memory", memory}, {"files", files},
	{"guard", guard}, {"callbacks", callbacks}, {"batch", batch}, {"shared", shared},
}

func main() {
	if len(os.Args) < 2 || os.Args[1] != detached {
		os.Exit(orphan())
	}
	root := must(os.MkdirTemp("/tmp", "bench"))
	defer os.RemoveAll(root)
	build := exec.Command("go", "build", "-trimpath", "-tags=urfave_cli_no_docs", "-ldflags=-s -w", "-o", root+"/bin/", "./cmd/chokepoint")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())
	check(exec.Command(root+"/bin/chokepoint", "install", root+"/bin").Run())
	fmt.Println("| Measure | Figure | Target | |\n|---|---|---|---|")
	for _, g := range groups {
		if len(os.Args) == 2 || slices.Contains(os.Args[2:], g.name) {
			g.run(newBench(root, g.name))
		}
	}
	fmt.Println(finished)
}

const finished = "done"

// orphan runs the measurements outside this process's tree, so that the seam
// guard sees no Claude session that the caller may be in.
func orphan() int {
	cmd := exec.Command("sh", slices.Concat([]string{"-c", `"$@" &`, "sh", must(os.Executable()), detached}, os.Args[1:])...)
	cmd.Stderr = os.Stderr
	table, complete := strings.CutSuffix(string(must(cmd.Output())), finished+"\n")
	if fmt.Print(table); !complete || strings.Contains(table, "MISSED") {
		return 1
	}
	return 0
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// bench is a scratch user.
type bench struct {
	root, home string
	env        []string
}

// trivial is a worker that does the least that can be proven.
const trivial = `#!/bin/sh
echo '{"type":"result","is_error":false,"num_turns":1,"result":"ok"}'
`

func newBench(root, name string) *bench {
	b := &bench{root: root, home: filepath.Join(root, name)}
	b.write("worker", trivial)
	b.write(".config/chokepoint/config.toml", "[bank]\nmax_age = \"1h\"\n")
	b.write(".claude.json", `{"oauthAccount":{"accountUuid":"7e57"}}`)
	b.env = []string{"HOME=" + b.home, "USER=bench", "PATH=" + root + "/bin:/usr/bin:/bin", "HIMMEL_CLAUDE_BIN=" + b.home + "/worker"}
	b.with("HIMMEL_CLAUDE_BIN=claude-stub").time("bank-preflight")
	return b
}

func (b *bench) with(vars ...string) *bench {
	return &bench{b.root, b.home, slices.Concat(b.env, vars)}
}

func (b *bench) write(name, content string) {
	path := filepath.Join(b.home, name)
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, []byte(content), 0o700))
}

// command splits line at spaces. Its prompt, and any other stdin, is the file "prompt".
func (b *bench) command(line string) *exec.Cmd {
	args := strings.Fields(line)
	if _, err := os.Stat(b.root + "/bin/" + args[0]); err == nil {
		args[0] = b.root + "/bin/" + args[0]
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Dir = b.env, b.home
	if _, err := os.Stat(b.home + "/prompt"); err != nil {
		b.write("prompt", "hi\n")
	}
	cmd.Stdin = must(os.Open(b.home + "/prompt"))
	return cmd
}

func (b *bench) time(line string) time.Duration {
	cmd := b.command(line)
	defer cmd.Stdin.(*os.File).Close()
	start := time.Now()
	if err := cmd.Run(); err != nil {
		out, _ := b.command(line).CombinedOutput()
		log.Panicf("%s: %v\n%s", line, err, out)
	}
	return time.Since(start)
}

func (b *bench) timer(line string) func() time.Duration {
	return func() time.Duration { return b.time(line) }
}

// medians runs the contenders in turn, so that a drift of the machine hits all alike.
func medians(rounds int, contenders ...func() time.Duration) []float64 {
	samples := make([][]time.Duration, len(contenders))
	for range rounds {
		for i, run := range contenders {
			samples[i] = append(samples[i], run())
		}
	}
	var ms []float64
	for _, s := range samples {
		slices.Sort(s)
		ms = append(ms, s[len(s)/2].Seconds()*1000)
	}
	return ms
}

func timed(f func()) func() time.Duration {
	return func() time.Duration {
		start := time.Now()
		f()
		return time.Since(start)
	}
}

// row prints a figure that must be at most limit; a limit of 0 is none.
func row(what string, figure float64, unit string, limit float64, detail string) {
	target, verdict := "", ""
	if limit > 0 {
		target, verdict = fmt.Sprintf("%g%s", limit, unit), "met"
	}
	if figure > limit && limit > 0 {
		verdict = "MISSED"
	}
	fmt.Printf("| %s | %s | %s | %s |\n", what, strings.TrimSpace(fmt.Sprintf("%.3g%s %s", figure, unit, detail)), target, verdict)
}

func ratio(what string, ours, theirs, limit float64) {
	row(what, ours/theirs, "", limit, fmt.Sprintf("(%.3g ÷ %.3g ms)", ours, theirs))
}

// needs reports whether a program is there, and says so in the table if not.
func needs(path, name string) bool {
	if _, err := exec.LookPath(path); err != nil {
		fmt.Printf("| Not measured, for want of %s | | | |\n", name)
		return false
	}
	return true
}
