package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// memory measures a dispatch whose worker prints far more than it may keep.
func memory(b *bench) {
	b.writeFlood()
	mb, took := b.peakMemory(headless)
	row("Peak memory while a worker streams 300 MB, 50 MB lines included", mb, " MB", 30,
		fmt.Sprintf("(in %.2g s)", took.Seconds()))
}

// writeFlood makes the worker one that prints 300 MB.
func (b *bench) writeFlood() {
	event := `{"type":"assistant","message":{"id":"m","content":[{"type":"text","text":"` +
		strings.Repeat("x", 10_000) + `"}]}}` + "\n"
	hugeEvent := `{"type":"user","text":"` + strings.Repeat("y", 50e6) + `"}` + "\n"
	b.write("events", strings.Repeat(event, 2500)+hugeEvent)
	b.write("worker", shebang+"cat events events events events\n"+printResult)
}

// peakMemory runs a command and returns its own peak resident memory in MB. The
// figure that wait gives would include ours, from before the exec.
func (b *bench) peakMemory(line string) (mb float64, took time.Duration) {
	cmd := b.command(line)
	start := time.Now()
	check(cmd.Start())

	for {
		kib, running := statusKiB(cmd.Process.Pid, "VmHWM")
		if !running {
			break
		}
		mb = kib * 1024 / 1e6
		time.Sleep(5 * time.Millisecond)
	}

	check(cmd.Wait())
	return mb, time.Since(start)
}

func statusKiB(pid int, key string) (kib float64, running bool) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, value, running := strings.Cut(string(status), key+":") // a process that has exited has no such line
	if !running {
		return 0, false
	}
	return must(strconv.ParseFloat(strings.Fields(value)[0], 64)), true
}
