package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/runs/inbox"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

func files(b *bench) {
	for i := range 100_000 {
		b.write(fmt.Sprintf("tree/%d/%d/%d", i/10_000, i/100, i), "x")
	}
	// Unchanged is the slow case: a fresh file would end the check early.
	snapshot := func(dir string) func() time.Duration {
		return timed(func() {
			if must(evidence.Take(context.Background(), dir)).Check(context.Background()) == nil {
				panic("an untouched artifact passed")
			}
		})
	}
	b.write("small/file", "x")
	b.write(".config/chokepoint/egress.toml", `corpus = [{name = "private", markers = [".salus"]}, {name = "code", roots = ["~/tree", "~/small"]}]
rule = [{corpus = "code", provider = "*", purpose = "*", verdict = "allow"}]`)
	decide := func(dir string) func() time.Duration {
		return timed(func() {
			must(must(must(lane.Resolve(lane.OpenRouter, nil, b.env)).Gate()).Check(lane.Exposure{Dirs: []string{dir}}))
		})
	}
	ms := medians(5, snapshot(b.home+"/tree"), snapshot(b.home+"/tree/0"), decide(b.home+"/tree"))
	row("Snapshot and check of a 100,000-file artifact", ms[0]/1000, " s", 1.5, fmt.Sprintf("(%.2g s for 10,000)", ms[1]/1000))
	row("An egress decision, loading the matrix included", medians(200, decide(b.home+"/small"))[0], " ms", 2, "")
	row("The same with 100,000 files to search for markers", ms[2]/1000, " s", 0.5, "")
}

func guard(b *bench) {
	// The stand-in, by the name of claude, plays the session.
	check(os.Symlink(b.root+"/bin/chokepoint", b.home+"/claude"))
	session := b.command(b.home + "/claude")
	session.Args = []string{"claude-stub", "STUB:bash=sh -c 'echo $$ >tool.pid; exec sleep 3'"}
	check(session.Start())
	ancestry := seamguard.Ancestry{}
	for ; ancestry.From == 0; time.Sleep(10 * time.Millisecond) {
		data, _ := os.ReadFile(b.home + "/tool.pid")
		_, _ = fmt.Sscan(string(data), &ancestry.From)
	}
	ms := medians(300, timed(func() {
		if must(policy.CheckSeams(envvar.Parse(b.env), ancestry)).Baseline != session.Process.Pid {
			panic("the guard did not find the session")
		}
	}))
	check(session.Wait())
	row("The seam guard, under a session", ms[0], " ms", 1, "")

	b.write("prompt", `{"tool_name":"Bash","cwd":"/","tool_input":{"command":"cd src && git diff | timeout 60 claude -p review >out.txt"}}`)
	row("A call of the hook", medians(300, b.timer("seam-guard hook"))[0], " ms", 6, "")

	script := "#!/bin/bash\n" + strings.Repeat("if [ -e \"$1\" ]; then grep -c x \"$1\" | sort >out; fi\n", 50) + "echo hi | claude-headless --expect-reply\n"
	for i := range 5000 {
		b.write(fmt.Sprintf("scripts/%d/%d.sh", i/100, i), script)
	}
	row("An audit of 5,000 scripts of 52 lines, each of which must be parsed", medians(3, b.timer("chokepoint audit scripts"))[0]/1000, " s", 3, "")
}

func callbacks(b *bench) {
	const senders, each = 50, 20
	b = b.with("HIMMEL_CLAUDE_BIN=claude-stub", "CLAUDE_STUB_LOG="+b.home+"/log")
	b.write("prompt", "STUB:wait=go")
	socket := b.home + "/.himmel/run/agents/b.sock"
	send := func(message string) {
		if reply := inbox.Send(socket, inbox.Request{Text: message}); !reply.OK {
			panic(reply.Error)
		}
	}
	run := func(while func()) {
		check(os.RemoveAll(b.home + "/go"))
		cmd := b.command(headless + " --name b")
		check(cmd.Start())
		for { // the file exists a moment before it takes connections
			if conn, err := net.Dial("unix", socket); err == nil {
				check(conn.Close())
				break
			}
			time.Sleep(time.Millisecond)
		}
		while()
		b.write("go", "")
		check(cmd.Wait())
	}
	run(func() {
		row("A callback's acknowledgement", medians(500, timed(func() { send("x") }))[0], " ms", 5, "")
	})

	var mu sync.Mutex
	var waits []time.Duration
	run(func() {
		var wg sync.WaitGroup
		for sender := range senders {
			wg.Go(func() {
				for n := range each {
					took := timed(func() { send(fmt.Sprintf("from %d number %d.", sender, n)) })()
					mu.Lock()
					waits = append(waits, took)
					mu.Unlock()
				}
			})
		}
		wg.Wait()
	})
	log, faults := string(must(os.ReadFile(b.home+"/log"))), 0
	for sender := range senders {
		for n, last := 0, -1; n < each; n++ {
			message := fmt.Sprintf("from %d number %d.", sender, n)
			if strings.Count(log, message) != 1 || strings.Index(log, message) < last {
				faults++
			}
			last = strings.Index(log, message)
		}
	}
	slices.Sort(waits)
	row("The same for 1,000 from 50 senders at once", waits[len(waits)/2].Seconds()*1000, " ms", 5, fmt.Sprintf("(%d lost, repeated or out of order)", faults))
	if faults > 0 {
		fmt.Println("| Callbacks went astray | | | MISSED |")
	}
}
