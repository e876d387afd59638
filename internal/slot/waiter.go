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

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// waiter is this process's place in the queue. The zero value is not in it.
type waiter struct {
	file    *os.File
	bell    *os.File
	wake    chan struct{}
	watched sync.Map // paths whose locks a goroutine is blocked on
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
		if _, alive := liveWaiter(path); alive {
			w.watch(path)
			return nil
		}
	}

	// Nobody is ahead, so it is for us to notice a holder's death.
	for _, h := range holders {
		if h.hasProcess() {
			w.watch(l.claimPath(h.ID))
		}
	}
	return nil
}

// enter makes the waiter's file and bell. After an error, leave removes what was made.
func (w *waiter) enter(l *Local, c Claim, queue []string) (err error) {
	path := filepath.Join(l.Dir, fmt.Sprintf("%012d-%s%s", nextNumber(queue), c.ID, waitSuffix))
	w.file, err = createLocked(path, c)
	if err != nil {
		return err
	}

	if err := syscall.Mkfifo(bellPath(path), state.FileMode); err != nil {
		return err
	}
	w.bell, err = os.OpenFile(bellPath(path), os.O_RDWR, 0)
	if err != nil {
		return err
	}

	if w.wake == nil {
		w.wake = make(chan struct{}, 1)
	}
	go w.listen(w.bell)
	return nil
}

// nextNumber counts on from the last in line. The clock would not do, as it can step back.
func nextNumber(queue []string) int {
	if len(queue) == 0 {
		return 1
	}
	digits, _, _ := strings.Cut(filepath.Base(queue[len(queue)-1]), "-")
	last, _ := strconv.Atoi(digits)
	return last + 1
}

// listen passes on each ring, until the bell is closed.
func (w *waiter) listen(bell *os.File) {
	rings := make([]byte, 64)
	for {
		if _, err := bell.Read(rings); err != nil {
			return
		}
		w.notify()
	}
}

// notify ends the current sleep, or else the next one.
func (w *waiter) notify() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// watch notifies the waiter when the lock on path is freed.
func (w *waiter) watch(path string) {
	_, already := w.watched.LoadOrStore(path, true)
	if already {
		return
	}

	go func() {
		state.AwaitFree(path)
		w.watched.Delete(path)
		w.notify()
	}()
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
	removeAndUnlock(w.file)
	w.file = nil
	w.bell = nil
}
