package slot

import (
	"context"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// A waiter has a locked file that holds its claim, named to sort by arrival,
// and a FIFO, its bell, through which whoever frees a slot wakes it. A holder
// that dies wakes nobody, so the first waiter also watches the holders' locks,
// and each other waiter the lock of the one before it.
const (
	waitSuffix = ".wait"
	bellSuffix = ".bell"
	// recheck catches what no lock announces, such as an expired reservation.
	recheck = 10 * time.Second
	// answerWait is how long a slot is kept for a waiter that does not answer its bell.
	answerWait = 2 * time.Second
)

func bellPath(waitPath string) string { return strings.TrimSuffix(waitPath, waitSuffix) + bellSuffix }

func isWaitFile(file os.DirEntry) bool { return strings.HasSuffix(file.Name(), waitSuffix) }

// liveWaiter returns the claim of a live waiter, and clears away a dead one.
func liveWaiter(path string) (Claim, bool) {
	held, err := state.Held(path)
	if err == nil && !held {
		_ = os.Remove(bellPath(path)) // whoever comes next tries again
		_ = os.Remove(path)
		return Claim{}, false
	}
	return readClaim(path)
}

// wakeWaiters wakes each waiter ahead of myPath that now fits, and returns the
// holders with those waiters added. One that does not fit, or is suspended,
// keeps its place and holds up nobody.
//
// It stops early once mine is blocked, since more holders cannot unblock it.
// An empty myPath and mine wake the whole queue.
func wakeWaiters(holders []Entry, queue []string, myPath string, mine Claim) []Entry {
	holders = slices.Clone(holders)
	for _, path := range queue {
		if path == myPath || Blocked(mine, holders) != nil {
			break
		}
		c, alive := liveWaiter(path)
		if !alive || Blocked(c, holders) != nil {
			continue
		}

		answers := ring(path)
		if answers && !isStopped(c.PID) {
			holders = append(holders, Entry{Claim: c, Queued: true})
		}
	}
	return holders
}

// ring wakes a waiter. It reports false if an earlier ring has lain unread for
// answerWait, as in a paused container, whose processes do not show as stopped.
func ring(waitPath string) (answers bool) {
	bell, err := os.OpenFile(bellPath(waitPath), os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return true // it will look by itself
	}
	defer bell.Close()

	if !text.HasUnread(bell) {
		_, _ = bell.Write([]byte{0}) // it may have just left
		return true
	}
	info, err := bell.Stat()
	return err != nil || time.Since(info.ModTime()) < answerWait
}

func isStopped(pid int) bool {
	process, err := proc.Find(pid)
	return err == nil && process.Stopped
}

// advance wakes the waiters that a freed slot lets in.
func (l *Local) advance() {
	files, _ := os.ReadDir(l.Dir)
	if !slices.ContainsFunc(files, isWaitFile) {
		return
	}

	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// If the lock cannot be had, the waiters find the slot at their next recheck.
	_ = l.locked(ctx, func(holders []Entry, queue []string) error {
		wakeWaiters(holders, queue, "", Claim{})
		return nil
	})
}
