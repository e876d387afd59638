package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/google/uuid"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const headless = "claude-headless --permission-mode plan --expect-reply"

func dispatch(b *bench) {
	b.write("writer", trivial+"echo x >out\n")
	writer := b.with("HIMMEL_CLAUDE_BIN=./writer")
	ms := medians(500, b.timer(headless), b.timer("flock f timeout 9 ./worker"),
		writer.timer("claude-headless --permission-mode plan --artifact out"), b.timer("flock f timeout 9 ./writer"))
	ratio("Dispatch of a trivial worker ÷ `flock f timeout 9 worker`", ms[0], ms[1], 2.5)
	ratio("The same with a file as evidence", ms[2], ms[3], 2.5)
	if needs("sem", "GNU parallel") {
		ms = medians(30, b.timer(headless), b.timer("sem --will-cite --fg -j3 --id bench ./worker"))
		ratio("Dispatch ÷ `sem --fg`", ms[0], ms[1], 0.125)
	}
}

func realCLI(b *bench) {
	program := os.Getenv(rig.ClaudeVar)
	if !needs(program, rig.ClaudeVar) {
		return
	}
	mock := must(rig.StartMock(b.home, "api"))
	defer mock.Close()
	b = b.with(append(must(mock.LogIn(b.home, b.home)), "HIMMEL_CLAUDE_BIN="+program)...)
	b.write("prompt", "MOCK:write=out\n")
	fresh := func(line string) func() time.Duration {
		return func() time.Duration {
			check(os.RemoveAll(b.home + "/out"))
			return b.time(line)
		}
	}
	ms := medians(61, fresh("claude-headless --permission-mode acceptEdits --artifact out"),
		fresh(program+" -p --output-format stream-json --verbose --permission-mode acceptEdits"))
	ratio("Dispatch of the real CLI on the mock ÷ the bare CLI", ms[0], ms[1], 1.07)
}

// history is 100 days of 1,000 runs.
func history(b *bench) {
	const rows, perDay = 100_000, 1000
	empty := newBench(b.root, "no-history")
	b.time(headless)
	sample := must(os.ReadDir(b.home + "/.himmel/registry/live"))[0].Name()
	template := string(must(os.ReadFile(b.home + "/.himmel/registry/live/" + sample)))
	for i := range rows {
		id, at := uuid.NewString(), time.Now().Add(-time.Duration(i+1)*24*time.Hour/perDay)
		path := b.home + "/.himmel/registry/live/" + id + ".json"
		content := strings.ReplaceAll(template, strings.TrimSuffix(sample, ".json"), id)
		check(os.WriteFile(path, []byte(strings.ReplaceAll(content, `_at":"`+time.Now().UTC().Format(time.DateOnly), `_at":"`+at.UTC().Format(time.DateOnly))), 0o600))
		check(os.Chtimes(path, at, at))
	}
	line := fmt.Sprintf(`{"ts":%q,"leg":"old","verdict":"PROCEED","five_hour":"1","seven_day":"1","age":"1","degraded":false}`+"\n", state.At(time.Now().AddDate(0, 0, -9)))
	b.write(".himmel/cadence-ledger.jsonl", strings.Repeat(line, 100*text.MiB/len(line)))
	b.write(".claude.json", `{"projects":{`+strings.Repeat(`"/some/path":{"history":["some words"]},`, 10*text.MiB/40)+`"/":{}},"oauthAccount":{"accountUuid":"7e57"}}`)
	syscall.Sync()
	ms := medians(300, b.timer(headless), empty.timer(headless))
	ratio("Dispatch with 100,000 rows, a 100 MB ledger and a 10 MB `~/.claude.json` ÷ with none", ms[0], ms[1], 1.15)
	first := b.time("chokepoint ps")
	ms = medians(9, b.timer("chokepoint ps"), b.timer("chokepoint report"), b.timer("chokepoint report --since 200d"))
	row("`ps` with those rows", ms[0], " ms", 30, fmt.Sprintf("(%.2g s the first time)", first.Seconds()))
	row("A 24-hour report on them, which span 100 days", ms[1]/1000, " s", 1, fmt.Sprintf("(%.2g s for all of them)", ms[2]/1000))
}

func (b *bench) awaitQueue(n int) {
	for !strings.Contains(string(must(b.command("chokepoint ps").Output())), fmt.Sprintf("slots 1/1 · queued %d ", n)) {
		time.Sleep(50 * time.Millisecond)
	}
}

// cpu is the time that the threads of some processes have spent running.
func cpu(cmds []*exec.Cmd) (total time.Duration) {
	for _, cmd := range cmds {
		dir := fmt.Sprintf("/proc/%d/task/", cmd.Process.Pid)
		for _, task := range must(os.ReadDir(dir)) {
			total += time.Duration(must(strconv.ParseInt(strings.Fields(string(must(os.ReadFile(dir + task.Name() + "/schedstat"))))[0], 10, 64)))
		}
	}
	return total
}

func queue(b *bench) {
	const waiters, idle = 200, 20 * time.Second
	b = b.with("HIMMEL_DISPATCH_MAX_CONCURRENT=1")
	b.write("worker", trivial+"date +%s%N >>times\n")
	b.write("holder", strings.Replace(trivial, "\n", "\nuntil [ -e go ]; do sleep 0.2; done; date +%s%N >>times\n", 1))
	cmds := []*exec.Cmd{b.with("HIMMEL_CLAUDE_BIN=./holder").command(headless)}
	check(cmds[0].Start())
	b.awaitQueue(0)
	for range waiters {
		cmds = append(cmds, b.command(headless+" --wait 10m"))
		check(cmds[len(cmds)-1].Start())
	}
	b.awaitQueue(waiters)
	before := cpu(cmds[1:])
	time.Sleep(idle)
	used := cpu(cmds[1:]) - before
	b.write("go", "")
	for _, cmd := range cmds {
		check(cmd.Wait())
	}
	var gaps []float64
	times := strings.Fields(string(must(os.ReadFile(b.home + "/times"))))
	for i := range times[1:] {
		gaps = append(gaps, float64(must(strconv.ParseInt(times[i+1], 10, 64))-must(strconv.ParseInt(times[i], 10, 64)))/1e6)
	}
	slices.Sort(gaps)
	row("From one worker's last act to the next waiter's, with 200 in line", gaps[len(gaps)/2], " ms", 20, fmt.Sprintf("(99th percentile %.3g ms)", gaps[len(gaps)*99/100]))
	row("CPU of 200 waiters, as a share of one core", 100*used.Seconds()/idle.Seconds(), "%", 5, "")
}

// peak runs a command and returns its own peak resident memory in MB. The
// figure that wait gives would include ours, from before the exec.
func (b *bench) peak(line string) (mb float64, took time.Duration) {
	cmd, start := b.command(line), time.Now()
	check(cmd.Start())
	for status := fmt.Sprintf("/proc/%d/status", cmd.Process.Pid); ; time.Sleep(5 * time.Millisecond) {
		_, after, running := strings.Cut(string(must(os.ReadFile(status))), "VmHWM:")
		if !running {
			check(cmd.Wait())
			return mb, time.Since(start)
		}
		mb = must(strconv.ParseFloat(strings.Fields(after)[0], 64)) * 1024 / 1e6
	}
}

func memory(b *bench) {
	event := `{"type":"assistant","message":{"id":"m","content":[{"type":"text","text":"` + strings.Repeat("x", 10_000) + `"}]}}` + "\n"
	b.write("events", strings.Repeat(event, 2500)+`{"type":"user","text":"`+strings.Repeat("y", 50e6)+"\"}\n")
	b.write("worker", strings.Replace(trivial, "\n", "\ncat events events events events\n", 1))
	mb, took := b.peak(headless)
	row("Peak memory while a worker streams 300 MB, 50 MB lines included", mb, " MB", 30, fmt.Sprintf("(in %.2g s)", took.Seconds()))
}

func batch(b *bench) {
	b = b.with("HIMMEL_DISPATCH_MAX_CONCURRENT=8")
	var took [2]time.Duration
	var mb [2]float64
	for i, n := range []int{1000, 10_000} {
		b.write("tasks.json", "["+strings.Repeat(`{"task":"hi"},`, n)+"]")
		mb[i], took[i] = b.peak("chokepoint batch tasks.json --permission-mode plan")
	}
	row("A batch of 1,000 trivial tasks at cap 8", took[0].Seconds(), " s", 15, "")
	row("Its peak memory", mb[0], " MB", 60, fmt.Sprintf("(%.3g MB for 10,000)", mb[1]))
	row("10,000 tasks ÷ 1,000", took[1].Seconds()/took[0].Seconds(), "", 12, "")
}

func shared(b *bench) {
	const jobs, hosts, limit = 300, 3, 5
	if !needs("redis-server", "redis-server") {
		return
	}
	server := must(rig.StartRedis(5 * time.Second))
	defer server.Stop()
	b.write("shared.toml", fmt.Sprintf("[dispatch]\nmax_concurrent = %d\n[shared]\nurl = %q\nlease = \"5s\"\n", limit, server.URL))
	joined := b.with("CHOKEPOINT_CONFIG=" + b.home + "/shared.toml")
	joined.with("HIMMEL_CLAUDE_BIN=claude-stub").time("bank-preflight")
	ms := medians(300, joined.timer(headless), b.timer(headless))
	row("What `[shared]` adds to a dispatch, on loopback", ms[0]-ms[1], " ms", 5, "")

	b.write("worker", trivial+"echo + >>log; sleep 0.05; echo - >>log\n")
	b.write("tasks.json", "["+strings.Repeat(`{"task":"hi"},`, jobs)+"]")
	var wg sync.WaitGroup
	for i := range hosts {
		wg.Go(func() {
			joined.with(fmt.Sprintf("HIMMEL_REGISTRY_DIR=%s/host%d", b.home, i)).time(fmt.Sprintf("chokepoint batch tasks.json --permission-mode plan --shard %d/%d", i, hosts))
		})
	}
	wg.Wait()
	most, ran := rig.Concurrency(string(must(os.ReadFile(b.home + "/log"))))
	row("Most at once of 300 jobs over three hosts at cap 5", float64(most), "", limit, fmt.Sprintf("(%d ran)", ran))
	if ran != jobs {
		fmt.Println("| Jobs were lost or repeated | | | MISSED |")
	}
}
