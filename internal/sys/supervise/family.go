package supervise

import (
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
)

const (
	reapInterval = 500 * time.Millisecond
	sweepPoll    = 5 * time.Millisecond
)

// tracker is what this process knows of its children.
type tracker struct {
	mu sync.Mutex
	// started holds the children that a Process waits for; true marks a job.
	started map[int]bool
	// adopting is set by Adopt, and reaping once the reaper has been started.
	adopting bool
	reaping  bool
	// inherited were running before we began. Some may be our children, as after
	// `server & exec chokepoint` or with `2> >(tee log)`, but they are not the run's.
	inherited []proc.Stat
	spare     func(pid int) bool
}

// family is the only tracker, because adopting orphans is a property of a whole process.
var family = tracker{started: map[int]bool{}}

// Adopt makes orphaned descendants children of this process, so that Stop can
// find them, and reaps them as init would. A descendant for which spare is
// true is left running, with everything below it.
func Adopt(spare func(pid int) bool) {
	family.mu.Lock()
	defer family.mu.Unlock()
	if family.adopting {
		return
	}

	family.adopting = true
	family.spare = spare
	if hasChildren, _ := peekChildren(); hasChildren {
		family.inherited = proc.List()
	}
	becomeSubreaper()
}

// reapForever starts with the first child, so that a process in the queue never wakes.
func (t *tracker) reapForever() {
	for range time.Tick(reapInterval) {
		if _, hasZombie := peekChildren(); hasZombie {
			t.reapAndListOrphans()
		}
	}
}

// start forks directly. os/exec would first fork once more, to probe for pidfds.
func (t *tracker) start(spec Spec, files []*os.File) (int, error) {
	argv := append([]string{spec.Path}, spec.Args...)
	attr := &syscall.ProcAttr{
		Dir: spec.Dir,
		Env: spec.Env,
		Sys: attributes(spec.Kind),
	}
	for _, f := range files {
		attr.Files = append(attr.Files, f.Fd())
	}

	// The lock spans the fork, or the reaper could take the new child for an orphan.
	t.mu.Lock()
	defer t.mu.Unlock()
	pid, err := syscall.ForkExec(spec.Path, argv, attr)
	runtime.KeepAlive(files)
	if err == nil {
		t.started[pid] = spec.Kind.isJob()
	}

	if t.adopting && !t.reaping {
		t.reaping = true
		go t.reapForever()
	}
	return pid, err
}

func (t *tracker) forget(pid int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.started, pid)
}

// below lists pid's descendants, less those that are exempt.
func (t *tracker) below(pid int) []proc.Stat {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.descendants(processesByParent(), pid)
}

func processesByParent() map[int][]proc.Stat {
	byParent := map[int][]proc.Stat{}
	for _, s := range proc.List() {
		byParent[s.Parent] = append(byParent[s.Parent], s)
	}
	return byParent
}

// descendants uses up byParent as it goes. The caller holds t.mu.
func (t *tracker) descendants(byParent map[int][]proc.Stat, pid int) []proc.Stat {
	children := byParent[pid]
	delete(byParent, pid) // the table is no snapshot, and could hold a cycle

	var found []proc.Stat
	for _, child := range children {
		if t.isExempt(child) {
			continue
		}
		found = append(found, child)
		found = append(found, t.descendants(byParent, child.PID)...)
	}
	return found
}

// isExempt reports whether a sweep must leave a process and its descendants
// alone. The caller holds t.mu.
func (t *tracker) isExempt(s proc.Stat) bool {
	if _, waitedFor := t.started[s.PID]; waitedFor {
		return true
	}
	if slices.ContainsFunc(t.inherited, s.Same) {
		return true
	}
	return t.spare != nil && t.spare(s.PID)
}

// reapAndListOrphans reaps the adopted children that have ended, and lists the rest
// with their descendants. While a job runs it lists none: they may be that job's.
func (t *tracker) reapAndListOrphans() []proc.Stat {
	t.mu.Lock()
	defer t.mu.Unlock()
	hasChildren, hasZombie := peekChildren()
	if !t.adopting || !hasChildren {
		return nil
	}
	if t.hasJob() && !hasZombie { // reading the process table is costly
		return nil
	}

	byParent := processesByParent()
	for _, child := range byParent[os.Getpid()] {
		_, waitedFor := t.started[child.PID]
		if child.Zombie && !waitedFor {
			_, _ = syscall.Wait4(child.PID, nil, syscall.WNOHANG, nil)
		}
	}

	if t.hasJob() {
		return nil
	}
	return t.descendants(byParent, os.Getpid())
}

// hasJob reports whether one is running. The caller holds t.mu.
func (t *tracker) hasJob() bool { return slices.Contains(slices.Collect(maps.Values(t.started)), true) }

// sweep ends the known descendants and every orphan, by force after grace.
// It goes round until none is left, since a dying process may fork.
func (t *tracker) sweep(known []proc.Stat, grace time.Duration) {
	asked := map[int]bool{}
	start := time.Now()
	for time.Since(start) < grace+sweepKill {
		known = slices.DeleteFunc(known, hasEnded)
		left := append(t.reapAndListOrphans(), known...)
		if len(left) == 0 {
			return
		}

		// Errors are ignored: each process may end before its signal arrives.
		for _, s := range left {
			switch {
			case time.Since(start) >= grace:
				_ = syscall.Kill(s.PID, syscall.SIGKILL)
			case !asked[s.PID]:
				asked[s.PID] = true
				_ = syscall.Kill(s.PID, syscall.SIGTERM)
				_ = syscall.Kill(s.PID, syscall.SIGCONT)
			}
		}
		time.Sleep(sweepPoll)
	}
}

// hasEnded is also true if the pid now belongs to another process.
func hasEnded(s proc.Stat) bool {
	now, err := proc.Find(s.PID)
	return err != nil || now.Zombie || !now.Same(s)
}
