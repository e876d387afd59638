package slot

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

const (
	admissionLock = ".lock"
	claimSuffix   = ".claim"
)

// Local is the pool of one machine. Each holder and waiter keeps a kernel
// lock on a file of its own in Dir, so nothing goes stale and no decision
// reads history. Files are made and judged only under the admission lock.
type Local struct {
	Dir string
	// Reap is told of each claim whose holder died, until it returns true.
	Reap func(Claim) (done bool)

	// reaped is set when a claim is cleared away, until the waiters have been told.
	reaped atomic.Bool
}

// locked runs f under the admission lock, with the current holders and the
// paths of the waiters' files, in order.
func (l *Local) locked(ctx context.Context, f func(holders []Entry, queue []string) error) error {
	release, err := state.LockBriefly(ctx, filepath.Join(l.Dir, admissionLock))
	if err != nil {
		return err
	}
	defer release()

	files, err := os.ReadDir(l.Dir)
	if err != nil {
		return err
	}

	var holders []Entry
	var queue []string
	for _, file := range files {
		if isWaitFile(file) {
			queue = append(queue, filepath.Join(l.Dir, file.Name()))
			continue
		}
		id, isClaim := strings.CutSuffix(file.Name(), claimSuffix)
		if !isClaim {
			continue
		}

		entry, stands, err := l.judge(id)
		if err != nil {
			return err
		}
		if stands {
			holders = append(holders, entry)
		}
	}
	return f(holders, queue)
}

// Acquire implements Pool.
func (l *Local) Acquire(ctx context.Context, c Claim, wait time.Duration) (Ticket, error) {
	deadline := time.Now().Add(wait)
	var me waiter
	defer me.leave()

	for {
		ticket, err := l.admitOrQueue(ctx, c, &me, deadline)
		if ticket != nil || err != nil {
			return ticket, err
		}

		if l.reaped.Swap(false) {
			l.advance() // the dead holder's slot may suit a waiter behind us
		}
		if err := me.sleep(ctx, deadline); err != nil {
			return nil, err
		}
	}
}

// admitOrQueue makes one attempt. With neither a ticket nor an error, me is in the queue.
func (l *Local) admitOrQueue(ctx context.Context, c Claim, me *waiter, deadline time.Time) (Ticket, error) {
	var ticket Ticket
	err := l.locked(ctx, func(holders []Entry, queue []string) (err error) {
		ahead := wakeWaiters(holders, queue, me.path(), c)
		if full := Blocked(c, ahead); full != nil {
			if full.Nested || !time.Now().Before(deadline) {
				return full
			}
			return me.join(l, c, holders, queue)
		}

		ticket, err = l.grant(c)
		if err != nil {
			return err
		}
		me.leave() // under the lock, or the claim would be counted twice
		return nil
	})
	return ticket, err
}

func (l *Local) grant(c Claim) (Ticket, error) {
	if c.Replaces != "" {
		if err := removeIfPresent(l.claimPath(c.Replaces)); err != nil {
			return nil, err
		}
	}

	f, err := createLocked(l.claimPath(c.ID), c)
	if err != nil {
		return nil, err
	}
	if c.isReservation() {
		return &localTicket{pool: l}, f.Close()
	}
	return &localTicket{pool: l, file: f}, nil
}

// Rename moves a held claim to another name, unless that one is taken.
func (l *Local) Rename(id, name string) error {
	return l.locked(context.Background(), func(holders []Entry, _ []string) error {
		newKey := NamePrefix + Key(name)
		wanted := Claim{Replaces: id}
		wanted.Take(newKey, 1)
		if full := Blocked(wanted, holders); full != nil {
			return full
		}

		c, readable := readClaim(l.claimPath(id))
		if !readable {
			return fs.ErrNotExist
		}
		oldKey := NamePrefix + Key(c.Name)
		c.Holds = slices.DeleteFunc(c.Holds, func(k Key) bool { return k == oldKey })
		c.Holds = append(c.Holds, newKey)
		c.Name = name

		data, err := json.Marshal(c)
		if err != nil {
			return err
		}
		// In place: the lock belongs to this very file.
		return os.WriteFile(l.claimPath(id), data, state.FileMode)
	})
}

// List implements Pool. It makes no folder where nothing has run yet.
func (l *Local) List() (entries []Entry, err error) {
	if _, err := os.Stat(l.Dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}

	err = l.locked(context.Background(), func(holders []Entry, queue []string) error {
		entries = holders
		for _, path := range queue {
			if c, ok := liveWaiter(path); ok {
				entries = append(entries, Entry{Claim: c, Queued: true})
			}
		}
		return nil
	})
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return l.peek()
	}
	return entries, err
}

// peek lists a folder that we may read but not write. It takes no admission
// lock and clears nothing away, so it is good for showing and not for deciding.
func (l *Local) peek() ([]Entry, error) {
	files, err := os.ReadDir(l.Dir)
	if err != nil {
		return nil, err
	}

	var holders, waiters []Entry
	for _, file := range files {
		path := filepath.Join(l.Dir, file.Name())
		isWaiter := isWaitFile(file)
		if !isWaiter && !strings.HasSuffix(path, claimSuffix) {
			continue
		}

		c, readable := readClaim(path)
		held, _ := state.Held(path)
		if !readable {
			continue
		}

		if isWaiter {
			if held {
				waiters = append(waiters, Entry{Claim: c, Queued: true})
			}
			continue
		}
		if entry, stands := standing(c, held); stands {
			holders = append(holders, entry)
		}
	}
	return append(holders, waiters...), nil
}

// Drop implements Pool.
func (l *Local) Drop(id string) error {
	err := l.locked(context.Background(), func(holders []Entry, _ []string) error {
		for _, h := range holders {
			if h.ID == id && !h.hasProcess() {
				return l.clear(h.Claim)
			}
		}
		return nil
	})
	l.advance()
	return err
}

// Await blocks until the holder of a claim has released it or died.
func (l *Local) Await(id string) { state.AwaitFree(l.claimPath(id)) }

type localTicket struct {
	pool *Local
	file *os.File // nil for a reservation
}

func (t *localTicket) File() *os.File             { return t.file }
func (t *localTicket) Lost() <-chan time.Duration { return nil }

func (t *localTicket) Release() { t.end(removeAndUnlock) }
func (t *localTicket) Leave()   { t.end(unlock) }

// end gives up the file, once, and wakes the waiters.
func (t *localTicket) end(giveUp func(*os.File)) {
	if t.file == nil {
		return
	}
	giveUp(t.file)
	t.file = nil
	t.pool.advance()
}
