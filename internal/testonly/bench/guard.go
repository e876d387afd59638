package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// guard measures the seam guard, its hook and the audit.
func guard(b *bench) {
	seamCheck(b)
	hookCall(b)
	audit(b)
}

func seamCheck(b *bench) {
	// A shell, by the name of claude, plays the session.
	check(os.Symlink("/bin/sh", b.home+"/claude"))
	session := b.command(b.home + "/claude")
	session.Args = []string{"claude", "-c", "sh -c 'echo $$ >tool.pid; exec sleep 3'; true"}
	check(session.Start())
	ancestry := seamguard.Ancestry{From: awaitPID(b.home + "/tool.pid")}

	ms := median(300, timed(func() {
		report := must(policy.CheckSeams(envvar.Parse(b.env), ancestry))
		if report.Baseline != session.Process.Pid {
			panic("the guard did not find the session")
		}
	}))
	check(session.Wait())
	row("The seam guard, under a session", ms, " ms", 1, "")
}

// awaitPID waits until a file holds a pid, and returns it.
func awaitPID(path string) int {
	pid := 0
	for pid == 0 {
		data, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(data), &pid)
		time.Sleep(10 * time.Millisecond)
	}
	return pid
}

func hookCall(b *bench) {
	const command = "cd src && git diff | timeout 60 claude -p review >out.txt"
	b.write("prompt", `{"tool_name":"Bash","cwd":"/","tool_input":{"command":"`+command+`"}}`)

	ms := median(300, b.timer("seam-guard hook"))
	row("A call of the hook", ms, " ms", 6, "")
}

func audit(b *bench) {
	const line = `if [ -e "$1" ]; then grep -c x "$1" | sort >out; fi` + "\n"
	script := "#!/bin/bash\n" + strings.Repeat(line, 50) + "echo hi | claude-headless --expect-reply\n"
	for i := range 5000 {
		b.write(fmt.Sprintf("scripts/%d/%d.sh", i/100, i), script)
	}

	ms := median(3, b.timer("chokepoint audit scripts"))
	row("An audit of 5,000 scripts of 52 lines, each of which must be parsed", ms/1000, " s", 3, "")
}
