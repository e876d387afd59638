package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// queue measures what waiting for a slot costs, and how soon a free slot is taken.
func queue(b *bench) {
	const (
		waiterCount = 200
		idle        = 20 * time.Second
		logTime     = "date +%s%N >>times\n"
	)
	b = b.with("CHOKEPOINT_DISPATCH_MAX_CONCURRENT=1")
	b.write("worker", trivial+logTime)
	b.write("holder", shebang+"until [ -e go ]; do sleep 0.2; done; "+logTime+printResult)

	holder := b.with("CHOKEPOINT_CLAUDE_BIN=./holder").start(headless)
	b.awaitQueue(0)
	var waiters []*exec.Cmd
	for range waiterCount {
		waiters = append(waiters, b.start(headless+" --wait 10m"))
	}
	b.awaitQueue(waiterCount)

	before := cpuTime(waiters)
	time.Sleep(idle)
	used := cpuTime(waiters) - before

	b.write("go", "")
	check(holder.Wait())
	for _, waiter := range waiters {
		check(waiter.Wait())
	}

	handovers := gaps(strings.Fields(b.read("times")))
	row("From one worker's last act to the next waiter's, with 200 in line", percentile(handovers, 50), " ms", 20,
		fmt.Sprintf("(99th percentile %.3g ms)", percentile(handovers, 99)))
	row("CPU of 200 waiters, as a share of one core", 100*used.Seconds()/idle.Seconds(), "%", 5, "")
}

// awaitQueue waits until the one slot is taken, with n waiters behind it.
func (b *bench) awaitQueue(n int) {
	want := fmt.Sprintf("slots 1/1 · queued %d ", n)
	for {
		listed := must(b.command("chokepoint ps").Output())
		if strings.Contains(string(listed), want) {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// cpuTime is the time that the threads of some processes have spent running.
func cpuTime(cmds []*exec.Cmd) time.Duration {
	var total time.Duration
	for _, cmd := range cmds {
		dir := fmt.Sprintf("/proc/%d/task/", cmd.Process.Pid)
		for _, task := range must(os.ReadDir(dir)) {
			schedstat := must(os.ReadFile(dir + task.Name() + "/schedstat"))
			total += nanoseconds(strings.Fields(string(schedstat))[0])
		}
	}
	return total
}

// gaps returns the time from each stamp, in nanoseconds, to the next.
func gaps(stamps []string) []time.Duration {
	var between []time.Duration
	for i := 1; i < len(stamps); i++ {
		between = append(between, nanoseconds(stamps[i])-nanoseconds(stamps[i-1]))
	}
	return between
}

func nanoseconds(number string) time.Duration {
	return time.Duration(must(strconv.ParseInt(number, 10, 64)))
}
