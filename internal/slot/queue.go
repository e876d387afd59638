package slot

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// A waiter has a locked file that holds its claim, named to sort by arrival,
// and a FIFO through which whoever frees a slot wakes it. A holder that dies
// wakes nobody, so the first waiter also watches the holders' locks, and each
// other waiter the lock of the one before it.
const (
	waitSuffix = ".wait"
	bellSuffix = ".bell"
	// recheck catches what no lock announces, such as an expired reservation.
	recheck = 10 * time.Second
	// answerWait is how long a slot is kept for a waiter that does not answer its bell.
	answerWait = 2 * time.Second
)

func bellPath(waitPath string) string { return strings.TrimSuffix(waitPath, waitSuffix) + bellSuffix }

// waiting returns the claim of a live waiter, and clears away a dead one.
func waiting(path string) (Claim, bool) {
	if held, err := state.Held(path); err == nil && !held {
		_ = os.Remove(bellPath(path)) // whoever comes next tries again
		_ = os.Remove(path)
		return Claim{}, false
	}
	return readClaim(path)
}

// serve walks the queue up to stop, wakes each waiter that now fits, and
// returns the holders with those waiters added. One that does not fit, or is
// suspended, keeps its place and holds up nobody. The walk ends once mine is blocked, as it then stays so.
func (l *Local) serve(holders []Entry, queue []string, stop string, mine Claim) []Entry {
	holders = slices.Clone(holders)
	for _, path := range queue {
		if path == stop || Blocked(mine, holders) != nil {
			break
		}
		c, alive := waiting(path)
		if !alive || Blocked(c, holders) != nil {
			continue
		}
		if answers := ring(path); answers && !isStopped(c.PID) {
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
	if !slices.ContainsFunc(files, func(f os.DirEntry) bool { return strings.HasSuffix(f.Name(), waitSuffix) }) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = l.locked(ctx, func(holders []Entry, queue []string) error { // failing that, they recheck
		l.serve(holders, queue, "", Claim{})
		return nil
	})
}

type waiter struct {
	file, bell *os.File
	wake       chan struct{}
	watched    sync.Map // paths whose locks a goroutine is blocked on
}

func (w *waiter) path() string {
	if w.file == nil {
		return ""
	}
	return w.file.Name()
}

// join enters the queue unless already in it, and watches what is ahead.
func (w *waiter) join(l *Local, c Claim, holders []Entry, queue []string) error {
	place := slices.Index(queue, w.path())
	if place < 0 {
		w.leave() // its files were deleted, if it had any
		if err := w.enter(l, c, queue); err != nil {
			return err
		}
		place = len(queue)
	}
	for _, path := range slices.Backward(queue[:place]) {
		if _, ok := waiting(path); ok {
			w.watch(path)
			return nil
		}
	}
	for _, h := range holders {
		if h.Expires.IsZero() && !h.Orphan {
			w.watch(l.claimPath(h.ID))
		}
	}
	return nil
}

func (w *waiter) enter(l *Local, c Claim, queue []string) (err error) {
	// Numbered from the last in line, not by the clock, which can step.
	number := 0
	if len(queue) > 0 {
		digits, _, _ := strings.Cut(filepath.Base(queue[len(queue)-1]), "-")
		number, _ = strconv.Atoi(digits)
	}
	path := filepath.Join(l.Dir, fmt.Sprintf("%012d-%s%s", number+1, c.ID, waitSuffix))
	if w.file, err = hold(path, c); err != nil {
		return err
	}
	if err = syscall.Mkfifo(bellPath(path), state.FileMode); err != nil {
		return err
	}
	if w.bell, err = os.OpenFile(bellPath(path), os.O_RDWR, 0); err != nil {
		return err
	}
	if w.wake == nil {
		w.wake = make(chan struct{}, 1)
	}
	go func(bell *os.File) {
		for rings := make([]byte, 64); ; w.rouse() {
			if _, err := bell.Read(rings); err != nil {
				return
			}
		}
	}(w.bell)
	return nil
}

func (w *waiter) rouse() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *waiter) watch(path string) {
	if _, already := w.watched.LoadOrStore(path, true); !already {
		go func() {
			state.AwaitFree(path)
			w.watched.Delete(path)
			w.rouse()
		}()
	}
}

func (w *waiter) sleep(ctx context.Context, deadline time.Time) error {
	select {
	case <-w.wake:
	case <-time.After(min(recheck, time.Until(deadline))):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}

func (w *waiter) leave() {
	if w.file == nil {
		return
	}
	_ = os.Remove(bellPath(w.path())) // anyone who finds the wait file unlocked tries again
	if w.bell != nil {
		_ = w.bell.Close()
	}
	letGo(w.file)
	w.file, w.bell = nil, nil
}
