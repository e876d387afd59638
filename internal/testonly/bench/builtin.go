package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
)

const builtinJob = "claude-headless --backend builtin --preset mock --permission-mode acceptEdits"

// builtin measures the built-in backend.
func builtin(b *bench) {
	model := &scriptedModel{}
	server := httptest.NewServer(model)
	defer server.Close()

	const config = ".config/chokepoint/"
	b.write(config+"presets/mock.json", fmt.Sprintf(`{"description": {"summary": "A mock"}, "manifest": {"llm":
		{"provider": "mock", "model": "m", "api_compat": "anthropic", "base_url": %q}}}`, server.URL))
	b.write(config+"egress.toml", `corpus = [{ name = "work", roots = ["~/work"] }]
		rule = [{ corpus = "work", provider = "mock", purpose = "*", verdict = "allow" }]`)
	b.write("work/page", strings.Repeat(strings.Repeat("x", 79)+"\n", 100))

	writesAFile(b, model)
	manyTurns(b, model)
	manyJobs(b, model)
}

func writesAFile(b *bench, model *scriptedModel) {
	const job = builtinJob + " --cwd work --artifact work/out"
	model.set(1, "Write", `{"file_path": "out", "content": "x"}`, nil)
	if program := os.Getenv(rig.ClaudeVar); available(program, rig.ClaudeVar) {
		cli, stop := b.loggedIn(program)
		defer stop()
		ms := medians(61, b.without("work/out", job), cli.without("out", program+bareCLI))
		ratio("A built-in job that writes a file, dispatch included ÷ the bare CLI", ms[0], ms[1], 0.1)
	}

	var memory footprint
	model.set(1, "Write", `{"file_path": "out", "content": "x"}`, func() { memory = descendants() })
	took := b.without("work/out", job)()
	memory.row("Its peak memory, over all its processes", 25, took)
}

func manyTurns(b *bench, model *scriptedModel) {
	var memory footprint
	model.set(500, "Read", `{"file_path": "page"}`, func() { memory = descendants() })
	took := b.run(builtinJob + " --cwd work --max-turns 600 --max-total-tokens 1000000000")
	memory.row("The same for 500 turns that each read 8 kB", 40, took)
}

func manyJobs(b *bench, model *scriptedModel) {
	const jobs = 100
	task := `{"task": "Read", "tools": ["file"]}`
	b.write("work/tasks.json", "["+strings.Repeat(task+",", jobs-1)+task+"]")

	// No job ends before all have come to their last request.
	var arrived sync.WaitGroup
	arrived.Add(jobs)
	measure := sync.OnceValue(descendants)
	model.set(1, "Read", `{"file_path": "page"}`, func() {
		arrived.Done()
		arrived.Wait()
		measure()
	})

	took := b.with(fmt.Sprint("CHOKEPOINT_DISPATCH_MAX_CONCURRENT=", jobs)).
		run("chokepoint batch work/tasks.json --backend builtin --preset mock --cwd work --timeout 1m")
	measure().row("The same for a batch of 100 at once", 3072, took)
}

// footprint is the peak memory of some processes, in MiB.
type footprint struct {
	// real counts the binary's pages, which they share, once. summed counts them for each process.
	real, summed float64
}

// descendants measures all that this process has started and that still runs.
func descendants() (f footprint) {
	shared := 0.0
	for _, p := range proc.List() {
		if p.PID == os.Getpid() || !proc.Descends(p.PID, os.Getpid()) {
			continue
		}
		peak, _ := statusKiB(p.PID, "VmHWM")
		mapped, _ := statusKiB(p.PID, "RssFile")
		f.summed += peak / 1024
		f.real += (peak - mapped) / 1024
		shared = max(shared, mapped/1024)
	}

	f.real += shared
	return f
}

func (f footprint) row(what string, limit float64, took time.Duration) {
	row(what, f.real, " MiB", limit, fmt.Sprintf("(%.0f MiB as a sum of RSS; in %.2g s)", f.summed, took.Seconds()))
}

// scriptedModel speaks Messages. It makes one call again and again, then calls finish, and then answers.
type scriptedModel struct {
	mu          sync.Mutex
	calls       int
	tool, input string
	// beforeLast, if not nil, runs before the answer.
	beforeLast func()
}

func (m *scriptedModel) set(calls int, tool, input string, beforeLast func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls = calls
	m.tool = tool
	m.input = input
	m.beforeLast = beforeLast
}

func (m *scriptedModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	calls, tool, input, beforeLast := m.calls, m.tool, m.input, m.beforeLast
	m.mu.Unlock()

	// The id of each call is its number, which outlasts a compaction.
	body := must(io.ReadAll(r.Body))
	made := 0
	if at := bytes.LastIndex(body, []byte(`"tool_use_id":"`)); at >= 0 {
		_, _ = fmt.Sscanf(string(body[at:min(at+30, len(body))]), `"tool_use_id":"%d"`, &made)
	}

	block := `{"type":"text","text":"Done."}`
	const call = `{"type":"tool_use","id":"%d","name":%q,"input":%s}`
	switch {
	case !bytes.Contains(body, []byte(`"tools":`)): // it asks for a summary
	case made < calls:
		block = fmt.Sprintf(call, made+1, tool, input)
	case made == calls:
		block = fmt.Sprintf(call, made+1, "finish", `{"status":"done"}`)
	case beforeLast != nil:
		beforeLast()
	}

	_, _ = fmt.Fprintf(w, "data: {\"type\":\"content_block_start\",\"content_block\":%s}\n\n", block)
	_, _ = io.WriteString(w, "data: {\"type\":\"message_stop\"}\n\n")
}
