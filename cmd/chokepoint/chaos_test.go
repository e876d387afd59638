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
	callers, each := 20, 8
	if *chaosLong {
		callers, each = 200, 10
	}
	home, err := os.MkdirTemp("/tmp", "chaos") // short, for the sockets
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(home)
	for name, content := range map[string]string{
		"worker": chaosWorker, "pids/.keep": "", "out/.keep": "", "c.toml": fmt.Sprintf("dispatch.max_concurrent = %d\nlanes.native.bank = 'none'", chaosCap),
	} {
		_ = os.MkdirAll(filepath.Dir(home+"/"+name), 0o700)
		if err := os.WriteFile(home+"/"+name, []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	c := chaos{T: t, home: home, env: append(baseEnv(home), "HIMMEL_CLAUDE_BIN="+home+"/worker", "CHOKEPOINT_CONFIG="+home+"/c.toml")}
	codes := make([]int, callers*each)
	var wg sync.WaitGroup
	for caller := range callers {
		wg.Go(func() {
			r := rand.New(rand.NewPCG(*chaosSeed, uint64(caller)))
			for job := caller * each; job < (caller+1)*each; job++ {
				codes[job] = c.dispatch(job, r)
			}
		})
	}
	wg.Wait()
	c.audit(codes)
}

type chaos struct {
	*testing.T
	home string
	env  []string
}

func (c chaos) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binDir+"/chokepoint", args...)
	cmd.Env, cmd.Dir = c.env, c.home
	return cmd
}

func (c chaos) lines(name string) []string {
	data, _ := os.ReadFile(filepath.Join(c.home, name))
	return strings.Fields(string(data))
}

func (c chaos) dispatch(job int, r *rand.Rand) int {
	id, kind := strconv.Itoa(job), []string{"good", "good", "good", "junk", "lazy"}[r.IntN(5)]
	cmd := c.command("claude-headless", "--permission-mode=plan", "--wait=9m", "--ticket="+id, "--artifact=out/"+id, "--name="+[]string{"", "n" + id}[r.IntN(2)])
	cmd.Stdin, cmd.Env = strings.NewReader("hi"), append(slices.Clone(c.env), "JOB="+id, "KIND="+kind)
	if err := cmd.Start(); err != nil {
		c.Error(err)
		return -1
	}
	sig := []syscall.Signal{0, 0, 0, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM, syscall.SIGSTOP}[r.IntN(7)]
	target, delay := r.IntN(3), time.Duration(r.IntN(60))*time.Millisecond
	done := make(chan struct{})
	go func() { _ = cmd.Wait(); close(done) }()
	victim := cmd.Process // as a waiter, unless the worker is awaited first
	for waiting := sig != 0 && target > 0; waiting; {
		select {
		case <-done:
			waiting = false
		case <-time.After(10 * time.Millisecond):
			if pid := c.lines("pids/" + id); len(pid) > 0 {
				n, _ := strconv.Atoi(pid[0])
				if waiting = false; target == 2 && proc.Descends(n, cmd.Process.Pid) {
					victim, _ = os.FindProcess(n)
				}
			}
		}
	}
	time.Sleep(delay)
	if _ = victim.Signal(sig); sig == syscall.SIGSTOP {
		time.Sleep(delay)
		_ = victim.Signal(syscall.SIGCONT)
	}
	<-done
	if code := cmd.ProcessState.ExitCode(); (sig == 0 || sig == syscall.SIGSTOP) && (code == 0) != (kind != "lazy") {
		c.Errorf("job %d (%s) was unharmed, and exited %d", job, kind, code)
	}
	return cmd.ProcessState.ExitCode()
}

func (c chaos) audit(codes []int) {
	c.awaitQuiet()
	if over := c.lines("exceeded"); len(over) > 0 {
		c.Errorf("jobs %v ran past the cap", over)
	}
	reg := registry.Registry(c.home + "/.himmel/registry")
	briefs, err := reg.Briefs(time.Time{}, func(*registry.Row) bool { return true })
	rows := slices.Collect(reg.Rows(briefs))
	if files, _ := os.ReadDir(c.home + "/.himmel/registry/live"); err != nil || len(files) != len(rows) {
		c.Errorf("%d files hold %d rows: %v", len(files), len(rows), err)
	}
	byJob, statuses := map[string][]registry.Status{}, map[registry.Status]int{}
	for _, row := range rows {
		byJob[row.Ticket] = append(byJob[row.Ticket], row.Status)
		if statuses[row.Status]++; !row.Status.Ended() || row.TerminalAt == nil {
			c.Errorf("job %s is left %s", row.Ticket, row.Status)
		}
	}
	c.Logf("%d dispatches: %v", len(codes), statuses)
	for _, job := range c.lines("launched") {
		if len(byJob[job]) != 1 {
			c.Errorf("job %s has rows %v", job, byJob[job])
		}
	}
	finished := c.lines("finished")
	for job, code := range codes {
		id := strconv.Itoa(job)
		if code == 0 && (len(c.lines("out/"+id)) == 0 || !slices.Contains(finished, id) || !slices.Equal(byJob[id], []registry.Status{registry.Completed})) {
			c.Errorf("job %d exited 0 unproven: %v", job, byJob[id])
		}
	}
	_ = filepath.WalkDir(c.home+"/.himmel", func(path string, _ fs.DirEntry, _ error) error {
		if slices.Contains([]string{".tmp", ".sock", ".claim", ".wait", ".bell"}, filepath.Ext(path)) {
			c.Errorf("%s was left behind", path)
		}
		if data, _ := os.ReadFile(path); filepath.Dir(path) == c.home+"/.himmel" {
			for line := range strings.Lines(string(data)) {
				if !json.Valid([]byte(line)) || !strings.HasSuffix(line, "\n") {
					c.Errorf("%s has a broken line: %q", path, line)
				}
			}
		}
		return nil
	})
}

// awaitQuiet waits until no process is left in the scratch folder and nothing is listed.
func (c chaos) awaitQuiet() {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		left := slices.DeleteFunc(proc.List(), func(s proc.Stat) bool {
			cwd, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", s.PID))
			return s.Zombie || !proc.Descends(s.PID, os.Getpid()) || cwd != c.home
		})
		listed, err := c.command("ps", "--json").Output()
		if len(left) == 0 && string(listed) == "[]\n" {
			return
		} else if time.Now().After(deadline) {
			c.Fatalf("still running: %+v; listed: %s %v", left, listed, err)
		}
	}
}
