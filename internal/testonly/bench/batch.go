package main

import (
	"fmt"
	"strings"
)

const runBatch = "chokepoint batch tasks.json --permission-mode plan"

// batch measures how a batch's time and memory grow with its tasks.
func batch(b *bench) {
	b = b.with("CHOKEPOINT_DISPATCH_MAX_CONCURRENT=8")

	b.writeTasks(1000)
	smallMB, smallTook := b.peakMemory(runBatch)
	b.writeTasks(10_000)
	largeMB, largeTook := b.peakMemory(runBatch)

	row("A batch of 1,000 trivial tasks at cap 8", smallTook.Seconds(), " s", 15, "")
	row("Its peak memory", smallMB, " MB", 60, fmt.Sprintf("(%.3g MB for 10,000)", largeMB))
	row("10,000 tasks ÷ 1,000", largeTook.Seconds()/smallTook.Seconds(), "", 12, "")
}

func (b *bench) writeTasks(n int) {
	b.write("tasks.json", "["+strings.Repeat(`{"task":"hi"},`, n)+"]")
}
