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

// watch makes sure that the child ends if this process is killed, even if it
// ignores the parent-death signal or the system has none. The returned
// function calls the watch off.
func (p *Process) watch() (callOff func()) {
	if p.kind > Foreground {
		return func() {}
	}
	off, gone := make(chan struct{}), make(chan struct{})
	timer := time.AfterFunc(watchdogDelay, func() {
		defer close(gone)
		r, w, err := os.Pipe()
		if err != nil {
			return
		}
		defer closeAll([]*os.File{r, w})
		dog, err := Start(Spec{
			Path: "/bin/sh", Args: []string{"-c", watchdogScript, "chokepoint-watchdog", strconv.Itoa(p.target())},
			Env: []string{"PATH=/usr/bin:/bin"}, Dir: "/", Stdin: r, Kind: Detached,
		})
		if err != nil {
			return // the parent-death signal remains
		}
		<-off
		dog.Signal(syscall.SIGKILL)
		<-dog.Exited()
	})
	return func() {
		if close(off); !timer.Stop() {
			<-gone
		}
	}
}
