package supervise

import (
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

type victim = proc.Stat

// household is what this process knows of its children. There is one, because
// adopting orphans is a property of a whole process.
type household struct {
	mu sync.Mutex
	// started holds the children that a Process waits for; true marks a job.
	started           map[int]bool
	adopting, reaping bool
	// inherited were our children before we began, as after `server & exec
	// chokepoint` or with `2> >(tee log)`. They are not the run's.
	inherited []proc.Stat
	spare     func(pid int) bool
}

var family = household{started: map[int]bool{}}

// Adopt makes orphaned descendants children of this process, so that Stop can
// find them, and reaps them as init would. A descendant for which spare is
// true is left running, with everything below it.
func Adopt(spare func(pid int) bool) {
	h := &family
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.adopting {
		return
	}
	h.adopting, h.spare = true, spare
	if children, _ := peek(); children {
		h.inherited = proc.List()
	}
	becomeSubreaper()
}

// reap starts with the first child, so that a process in the queue never wakes.
func (h *household) reap() {
	for range time.Tick(reapInterval) {
		if _, zombie := peek(); zombie {
			h.orphans()
		}
	}
}

// start forks directly. os/exec would first fork once more, to probe for pidfds.
func (h *household) start(spec Spec, files []*os.File) (int, error) {
	attr := &syscall.ProcAttr{Dir: spec.Dir, Env: spec.Env, Sys: attributes(spec.Kind)}
	for _, f := range files {
		attr.Files = append(attr.Files, f.Fd())
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	pid, err := syscall.ForkExec(spec.Path, append([]string{spec.Path}, spec.Args...), attr)
	if runtime.KeepAlive(files); err == nil {
		h.started[pid] = spec.Kind <= Foreground
	}
	if h.adopting && !h.reaping {
		h.reaping = true
		go h.reap()
	}
	return pid, err
}

func (h *household) forget(pid int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.started, pid)
}

// below lists pid's descendants, less the spared.
func (h *household) below(pid int) []victim {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.descendants(byParent(), pid)
}

func byParent() map[int][]proc.Stat {
	children := map[int][]proc.Stat{}
	for _, s := range proc.List() {
		children[s.Parent] = append(children[s.Parent], s)
	}
	return children
}

func (h *household) descendants(children map[int][]proc.Stat, pid int) []victim {
	var found []victim
	mine := children[pid]
	delete(children, pid) // the table is no snapshot, and could hold a cycle
	for _, s := range mine {
		_, ours := h.started[s.PID]
		if ours || slices.ContainsFunc(h.inherited, s.Same) || h.spare != nil && h.spare(s.PID) {
			continue
		}
		found = append(append(found, s), h.descendants(children, s.PID)...)
	}
	return found
}

// orphans reaps the adopted children that have ended, and lists the rest with
// their descendants. While a job runs it lists none: they may be that job's.
func (h *household) orphans() []victim {
	h.mu.Lock()
	defer h.mu.Unlock()
	if children, _ := peek(); !h.adopting || !children {
		return nil
	}
	children := byParent()
	for _, s := range children[os.Getpid()] {
		if _, ours := h.started[s.PID]; s.Zombie && !ours {
			_, _ = syscall.Wait4(s.PID, nil, syscall.WNOHANG, nil)
		}
	}
	for _, job := range h.started {
		if job {
			return nil
		}
	}
	return h.descendants(children, os.Getpid())
}

// sweep ends the known descendants and every orphan, by force after grace.
// It goes round until none is left, since a dying process may fork.
func (h *household) sweep(known []victim, grace time.Duration) {
	asked := map[int]bool{}
	for start := time.Now(); time.Since(start) < grace+sweepKill; time.Sleep(sweepPoll) {
		known = slices.DeleteFunc(known, func(v victim) bool {
			now, err := proc.Find(v.PID)
			return err != nil || now.Zombie || !now.Same(v)
		})
		left := append(h.orphans(), known...)
		if len(left) == 0 {
			return
		}
		for _, v := range left { // each may end before its signal arrives
			if time.Since(start) >= grace {
				_ = syscall.Kill(v.PID, syscall.SIGKILL)
			} else if !asked[v.PID] {
				asked[v.PID] = true
				_ = syscall.Kill(v.PID, syscall.SIGTERM)
				_ = syscall.Kill(v.PID, syscall.SIGCONT)
			}
		}
	}
}
