package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
)

var (
	chaosLong = flag.Bool("chaos.long", false, "2,000 dispatches from 200 callers")
	chaosSeed = flag.Uint64("chaos.seed", 1, "the seed of the faults")
)

const chaosCap = 4

// The worker takes one of as many locks as the cap, apart from ours. Finding
// none free means that the cap was exceeded. The kernel frees them on any death.
const chaosWorker = `#!/bin/sh
job=$JOB kind=$KIND
[ "$KIND" = lazy ] || [ "$PWD" = "$SHARED" ] || echo x >changed
cd "$SHARED"
echo $$ >"pids/$job"
for n in 1 2 3 4 none; do
	[ $n = none ] && { echo "$job" >>exceeded; break; }
	exec 9>"seat$n"; flock -n 9; [ $? = 1 ] || break
done
echo "$job" >>launched
sleep 0.03 9>&-
case $kind in
lazy) ;;
junk) head -c 300000 /dev/urandom 9>&-; echo; echo x >"out/$job" ;;
*) echo x >"out/$job" ;;
esac
echo "$job" >>finished
echo '{"type":"result","is_error":false}'
`

// TestChaos kills and pauses wrappers, workers and waiters at random moments.
func TestChaos(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the guarantees under SIGKILL are Linux's")
	}
	callers := 20
	jobsEach := 8
	if *chaosLong {
		callers = 200
		jobsEach = 10
	}
	c := newChaos(t)

	ways := c.ways()
	jobs := make([]chaosJob, callers*jobsEach)
	codes := make([]int, len(jobs))
	var wg sync.WaitGroup
	for caller := range callers {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(*chaosSeed, uint64(caller)))
			for i := range jobsEach {
				job := caller*jobsEach + i
				jobs[job] = drawChaosJob(job, ways, random)
				codes[job] = c.dispatch(jobs[job])
			}
		})
	}
	wg.Wait()

	c.awaitQuiet()
	c.clearUp()
	c.checkCap()
	rows := c.checkRows(len(codes))
	c.checkSuccesses(codes, rows)
	c.checkBranches(jobs, rows)
	c.checkStateFolder()
}

// chaosTarget says which process gets a job's signal, and from when its delay counts.
type chaosTarget int

const (
	waitingWrapper chaosTarget = iota // from its start, so most likely in the queue
	runningWrapper                    // from its worker's start
	runningWorker                     // from its own start
	chaosTargets                      // how many there are
)

// chaosJob is one dispatch, and the harm that is done to it.
type chaosJob struct {
	id     string
	way    chaosWay
	kind   string         // what the worker does; see chaosWorker
	name   string         // empty for a run without a socket
	signal syscall.Signal // 0 for none
	target chaosTarget
	delay  time.Duration
}

func drawChaosJob(number int, ways []chaosWay, random *rand.Rand) chaosJob {
	id := strconv.Itoa(number)
	kinds := []string{"good", "good", "good", "junk", "lazy"}
	names := []string{"", "n" + id}
	signals := []syscall.Signal{0, 0, 0, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM, syscall.SIGSTOP}

	return chaosJob{
		id:     id,
		way:    ways[random.IntN(len(ways))],
		kind:   kinds[random.IntN(len(kinds))],
		name:   names[random.IntN(len(names))],
		signal: signals[random.IntN(len(signals))],
		target: chaosTarget(random.IntN(int(chaosTargets))),
		delay:  time.Duration(random.IntN(60)) * time.Millisecond,
	}
}

// chaos is a scratch user whose CLI is chaosWorker.
type chaos struct {
	*testing.T
	home string
	// shared is the folder in which the workers meet.
	shared string
	env    []string
}

func newChaos(t *testing.T) chaos {
	home := shortTempDir(t)
	files := map[string]string{
		"shared/worker":             chaosWorker,
		"shared/pids/.keep":         "",
		"shared/out/.keep":          "",
		"repo/README":               "",
		"config/c.toml":             fmt.Sprintf("dispatch.max_concurrent = %d\nlanes.native.bank = 'none'", chaosCap),
		"config/presets/chaos.json": startChaosModel(t),
		"config/egress.toml":        `default = "allow"` + "\n" + `corpus = [{name = "all", roots = ["~/shared"]}]`,
	}
	for name, content := range files {
		path := filepath.Join(home, name)
		_ = os.MkdirAll(filepath.Dir(path), 0o700) // the write will notice
		if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}

	c := chaos{T: t, home: home, shared: home + "/shared"}
	c.env = append(baseEnv(home),
		"SHARED="+c.shared, "CHOKEPOINT_CLAUDE_BIN="+c.shared+"/worker", "CHOKEPOINT_CONFIG="+home+"/config/c.toml")
	c.git("init", "-q")
	c.git("add", ".")
	c.git("-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "start")
	return c
}

func (c chaos) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binDir+"/chokepoint", args...)
	cmd.Env = c.env
	cmd.Dir = c.shared
	return cmd
}

// lines returns what the workers wrote to a file, or nothing if there is no such file.
func (c chaos) lines(name string) []string {
	data, _ := os.ReadFile(filepath.Join(c.shared, name))
	return strings.Fields(string(data))
}

// dispatch runs a job, harms it, and returns its exit code.
func (c chaos) dispatch(job chaosJob) int {
	cmd := c.command(job.args(c.shared)...)
	cmd.Env = append(slices.Clone(c.env), "JOB="+job.id, "KIND="+job.kind)
	if err := cmd.Start(); err != nil {
		c.Error(err)
		return -1
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()

	victim := c.awaitVictim(job, cmd.Process, exited)
	time.Sleep(job.delay)
	_ = victim.Signal(job.signal) // it may have ended already
	if job.signal == syscall.SIGSTOP {
		time.Sleep(job.delay)
		_ = victim.Signal(syscall.SIGCONT)
	}
	<-exited

	code := cmd.ProcessState.ExitCode()
	unharmed := job.signal == 0 || job.signal == syscall.SIGSTOP
	succeeded := code == 0
	shouldSucceed := job.kind != "lazy"
	if unharmed && succeeded != shouldSucceed {
		c.Errorf("job %s (%s, %s) was unharmed, and exited %d", job.id, job.way, job.kind, code)
	}
	return code
}

// awaitVictim returns the process to signal, once the job has come as far as
// its target asks. If the worker is gone by then, or its pid is a sandbox's, that is the wrapper.
func (c chaos) awaitVictim(job chaosJob, wrapper *os.Process, exited <-chan struct{}) *os.Process {
	if job.signal == 0 || job.target == waitingWrapper {
		return wrapper
	}

	pid, started := c.awaitWorker(job.id, exited)
	if !started || job.target == runningWrapper || job.way == confined || !proc.Descends(pid, wrapper.Pid) {
		return wrapper
	}
	worker, _ := os.FindProcess(pid) // never fails on Unix
	return worker
}

// awaitWorker returns the pid of a job's worker, unless the wrapper exits first.
func (c chaos) awaitWorker(id string, exited <-chan struct{}) (pid int, started bool) {
	for {
		select {
		case <-exited:
			return 0, false
		case <-time.After(10 * time.Millisecond):
		}

		if lines := c.lines("pids/" + id); len(lines) > 0 {
			pid, _ = strconv.Atoi(lines[0])
			return pid, true
		}
	}
}

// awaitQuiet waits until no process is left in the scratch folder and nothing is listed.
func (c chaos) awaitQuiet() {
	deadline := time.Now().Add(time.Minute)
	for {
		left := c.processes()
		listed, err := c.command("ps", "--json").Output()
		if len(left) == 0 && string(listed) == "[]\n" {
			return
		}
		if time.Now().After(deadline) {
			c.Fatalf("still running: %+v; listed: %s %v", left, listed, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// processes returns our live descendants that work in the scratch folder.
func (c chaos) processes() []proc.Stat {
	var found []proc.Stat
	for _, process := range proc.List() {
		cwd, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", process.PID))
		if !process.Zombie && proc.Descends(process.PID, os.Getpid()) && strings.HasPrefix(cwd, c.home+"/") {
			found = append(found, process)
		}
	}
	return found
}

func (c chaos) checkCap() {
	if over := c.lines("exceeded"); len(over) > 0 {
		c.Errorf("jobs %v ran past the cap", over)
	}
}

// checkRows checks that every row is whole and has ended, and that each job
// that launched has exactly one. It returns each job's rows.
func (c chaos) checkRows(dispatches int) map[string][]*registry.Row {
	reg := registry.Registry(c.home + "/.himmel/registry")
	briefs, err := reg.Briefs(time.Time{}, func(*registry.Row) bool { return true })
	rows := slices.Collect(reg.Rows(briefs))
	files, _ := os.ReadDir(c.home + "/.himmel/registry/live")
	if err != nil || len(files) != len(rows) {
		c.Errorf("%d files hold %d rows: %v", len(files), len(rows), err)
	}

	byJob := map[string][]*registry.Row{}
	counts := map[registry.Status]int{}
	for _, row := range rows {
		byJob[row.Ticket] = append(byJob[row.Ticket], row)
		counts[row.Status]++
		if !row.Status.Ended() || row.TerminalAt == nil {
			c.Errorf("job %s is left %s", row.Ticket, row.Status)
		}
	}
	c.Logf("%d dispatches: %v", dispatches, counts)

	for _, job := range c.lines("launched") {
		if len(byJob[job]) != 1 {
			c.Errorf("job %s has %d rows", job, len(byJob[job]))
		}
	}
	return byJob
}

// checkSuccesses checks that each job that exited 0 did its work, and is recorded as completed.
func (c chaos) checkSuccesses(codes []int, rows map[string][]*registry.Row) {
	finished := c.lines("finished")
	for job, code := range codes {
		if code != 0 {
			continue
		}

		id := strconv.Itoa(job)
		wrote := len(c.lines("out/"+id)) > 0
		completed := len(rows[id]) == 1 && rows[id][0].Status == registry.Completed
		if !wrote || !slices.Contains(finished, id) || !completed {
			c.Errorf("job %d exited 0 unproven", job)
		}
	}
}

// checkStateFolder checks that no file of a live run is left, and that the ledgers are whole.
func (c chaos) checkStateFolder() {
	state := c.home + "/.himmel"
	transient := []string{".tmp", ".sock", ".claim", ".wait", ".bell"}

	_ = filepath.WalkDir(state, func(path string, _ fs.DirEntry, _ error) error {
		if slices.Contains(transient, filepath.Ext(path)) {
			c.Errorf("%s was left behind", path)
		}
		if filepath.Dir(path) == state {
			c.checkLedger(path)
		}
		return nil
	})
}

func (c chaos) checkLedger(path string) {
	data, _ := os.ReadFile(path) // a folder has no lines
	for line := range strings.Lines(string(data)) {
		if !json.Valid([]byte(line)) || !strings.HasSuffix(line, "\n") {
			c.Errorf("%s has a broken line: %q", path, line)
		}
	}
}
