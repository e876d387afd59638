package supervise

import (
	"os"
	"strconv"
	"syscall"
	"time"
)

// watchdogDelay spares short-lived children the cost of a watchdog.
const watchdogDelay = 20 * time.Millisecond

// watchdogScript waits on a pipe that only this process can write. End of
// file means that this process was killed. TERM comes first, so
// that Claude Code ends its tools, which run in sessions of their own.
const watchdogScript = `read -r _
kill -s TERM -- "$1"; kill -s CONT -- "$1"
for _ in 1 2 3 4 5 6 7 8 9 10; do kill -s 0 -- "$1" || exit; sleep 0.1; done
kill -s KILL -- "$1"`

// startWatchdog makes sure that the child ends if this process is killed, even
// if it ignores the parent-death signal or the system has none. stop returns
// once the watchdog is gone.
func (p *Process) startWatchdog() (stop func()) {
	if !p.kind.isJob() {
		return func() {}
	}

	stopping := make(chan struct{})
	stopped := make(chan struct{})
	timer := time.AfterFunc(watchdogDelay, func() {
		defer close(stopped)
		runWatchdog(p.target(), stopping)
	})

	return func() {
		close(stopping)
		neverRan := timer.Stop()
		if !neverRan {
			<-stopped
		}
	}
}

// runWatchdog keeps watchdogScript running until stopping is closed. If it
// cannot be started, the parent-death signal is the only protection.
func runWatchdog(target int, stopping <-chan struct{}) {
	r, w, err := os.Pipe()
	if err != nil {
		return
	}
	// Closing the pipe sets the script off, so it must be dead by then.
	defer closeAll([]*os.File{r, w})

	watchdog, err := Start(Spec{
		Path:  "/bin/sh",
		Args:  []string{"-c", watchdogScript, "chokepoint-watchdog", strconv.Itoa(target)},
		Env:   []string{"PATH=/usr/bin:/bin"},
		Dir:   "/",
		Stdin: r,
		Kind:  Detached,
	})
	if err != nil {
		return
	}

	<-stopping
	watchdog.Signal(syscall.SIGKILL)
	<-watchdog.Exited()
}
