package main

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// headless is the plainest dispatch.
const headless = "claude-headless --permission-mode plan --expect-reply"

// A trivial worker does the least that can be proven.
const (
	shebang     = "#!/bin/sh\n"
	printResult = `echo '{"type":"result","is_error":false,"num_turns":1,"result":"ok"}'` + "\n"
	trivial     = shebang + printResult
)

// bench is a scratch user, whose CLI is the file "worker" in its home.
type bench struct {
	root string // holds bin and every user's home
	home string
	env  []string
}

func newBench(root, name string) *bench {
	home := filepath.Join(root, name)
	b := &bench{
		root: root,
		home: home,
		env: []string{
			"HOME=" + home,
			"USER=bench",
			"PATH=" + root + "/bin:/usr/bin:/bin",
			"CHOKEPOINT_CLAUDE_BIN=" + home + "/worker",
		},
	}
	b.write("worker", trivial)
	b.write(".config/chokepoint/config.toml", "[bank]\nmax_age = \"1h\"\n")
	b.write(".claude.json", `{"oauthAccount":{"accountUuid":"7e57"}}`)

	b.takeReading()
	return b
}

// takeReading stores a usage reading, so that no measured dispatch has to probe.
func (b *bench) takeReading() {
	b.with("CHOKEPOINT_CLAUDE_BIN=claude-stub").run("bank-preflight")
}

// with returns the same user with more variables.
func (b *bench) with(vars ...string) *bench {
	return &bench{root: b.root, home: b.home, env: slices.Concat(b.env, vars)}
}

func (b *bench) write(name, content string) {
	path := filepath.Join(b.home, name)
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, []byte(content), 0o700))
}

func (b *bench) read(name string) string {
	return string(must(os.ReadFile(filepath.Join(b.home, name))))
}

// command splits line at spaces. Its prompt, and any other stdin, is the file "prompt".
func (b *bench) command(line string) *exec.Cmd {
	args := strings.Fields(line)
	applet := b.root + "/bin/" + args[0]
	if _, err := os.Stat(applet); err == nil {
		args[0] = applet
	}
	if _, err := os.Stat(b.home + "/prompt"); err != nil {
		b.write("prompt", "hi\n")
	}

	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = b.env
	cmd.Dir = b.home
	cmd.Stdin = must(os.Open(b.home + "/prompt"))
	return cmd
}

func (b *bench) start(line string) *exec.Cmd {
	cmd := b.command(line)
	check(cmd.Start())
	return cmd
}

// run returns how long a command took. One that fails is run again, for its output.
func (b *bench) run(line string) time.Duration {
	cmd := b.command(line)
	defer cmd.Stdin.(*os.File).Close()

	start := time.Now()
	if err := cmd.Run(); err != nil {
		out, _ := b.command(line).CombinedOutput()
		log.Panicf("%s: %v\n%s", line, err, out)
	}
	return time.Since(start)
}
