package main

import (
	"fmt"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
)

const sharedCap = 5

// shared measures what a Redis server adds to a dispatch, and whether its cap holds.
func shared(b *bench) {
	const config = "[dispatch]\nmax_concurrent = %d\n[shared]\nurl = %q\nlease = \"5s\"\n"
	if !available("redis-server", "redis-server") {
		return
	}

	server := must(rig.StartRedis(5 * time.Second))
	defer server.Stop()
	b.write("shared.toml", fmt.Sprintf(config, sharedCap, server.URL))
	joined := b.with("CHOKEPOINT_CONFIG=" + b.home + "/shared.toml")
	joined.takeReading()

	ms := medians(300, joined.timer(headless), b.timer(headless))
	row("What `[shared]` adds to a dispatch, on loopback", ms[0]-ms[1], " ms", 5, "")

	capAcrossHosts(joined)
}

// capAcrossHosts runs a batch in shards, each with a registry of its own, as on a host of its own.
func capAcrossHosts(b *bench) {
	const (
		jobs  = 300
		hosts = 3
	)
	b.write("worker", trivial+"echo + >>log; sleep 0.05; echo - >>log\n")
	b.writeTasks(jobs)

	var wg sync.WaitGroup
	for i := range hosts {
		wg.Go(func() {
			onHost := b.with(fmt.Sprintf("CHOKEPOINT_REGISTRY_DIR=%s/host%d", b.home, i))
			onHost.run(fmt.Sprintf("%s --shard %d/%d", runBatch, i, hosts))
		})
	}
	wg.Wait()

	most, ran := rig.Concurrency(b.read("log"))
	row("Most at once of 300 jobs over three hosts at cap 5", float64(most), "", sharedCap,
		fmt.Sprintf("(%d ran)", ran))
	if ran != jobs {
		failure("Jobs were lost or repeated")
	}
}
