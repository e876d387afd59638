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

	reaped atomic.Bool
}

func (l *Local) claimPath(id string) string { return filepath.Join(l.Dir, id+claimSuffix) }

// locked runs f under the admission lock, with the current holders and the
// names in the queue.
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
		if strings.HasSuffix(file.Name(), waitSuffix) {
			queue = append(queue, filepath.Join(l.Dir, file.Name()))
		}
		if id, ok := strings.CutSuffix(file.Name(), claimSuffix); ok {
			entry, stands, err := l.judge(id)
			if err != nil {
				return err
			}
			if stands {
				holders = append(holders, entry)
			}
		}
	}
	return f(holders, queue)
}

// judge reads a claim and clears it away if it no longer stands.
func (l *Local) judge(id string) (e Entry, stands bool, err error) {
	path := l.claimPath(id)
	e.Claim, _ = readClaim(path)
	e.ID = id
	held, err := state.Held(path)
	if err != nil || held || e.Expires.After(time.Now()) {
		return e, true, err
	}
	if _, err := os.Lstat(path); err != nil {
		return e, false, nil // its holder has just released it
	}
	if e.Durable {
		e.Orphan = true
		return e, true, nil
	}
	return e, false, l.clear(e.Claim)
}

func (l *Local) clear(c Claim) error {
	if l.Reap != nil && c.Expires.IsZero() && !l.Reap(c) {
		return nil
	}
	l.reaped.Store(true)
	return removeIfPresent(l.claimPath(c.ID))
}

// readClaim errs towards a full cap: a claim that cannot be read holds both.
func readClaim(path string) (Claim, bool) {
	var c Claim
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &c) != nil {
		return Claim{Holds: []Key{Dispatch, Fleet}}, false
	}
	return c, true
}

func removeIfPresent(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// hold writes a claim to a new file and locks it. gofrs/flock does not expose
// its descriptor, which the worker must inherit.
func hold(path string, c Claim) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_RDWR, state.FileMode)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX); err == nil {
		err = json.NewEncoder(f).Encode(c)
	}
	if err != nil {
		letGo(f)
		return nil, err
	}
	return f, nil
}

// letGo unlocks explicitly, since a stray process may have inherited the file.
// A file that stays behind is unlocked, and the next admission clears it.
func letGo(f *os.File) {
	_ = os.Remove(f.Name())
	unlock(f)
}

func unlock(f *os.File) {
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN)
	_ = f.Close()
}

// Acquire implements Pool.
func (l *Local) Acquire(ctx context.Context, c Claim, wait time.Duration) (Ticket, error) {
	deadline := time.Now().Add(wait)
	var me waiter
	defer me.leave()
	for {
		var ticket Ticket
		err := l.locked(ctx, func(holders []Entry, queue []string) error {
			ahead := l.serve(holders, queue, me.path(), c)
			full := Blocked(c, ahead)
			if full == nil {
				var err error
				if ticket, err = l.grant(c); err == nil {
					me.leave()
				}
				return err
			}
			if full.Nested || !time.Now().Before(deadline) {
				return full
			}
			return me.join(l, c, holders, queue)
		})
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

func (l *Local) grant(c Claim) (Ticket, error) {
	if c.Replaces != "" {
		if err := removeIfPresent(l.claimPath(c.Replaces)); err != nil {
			return nil, err
		}
	}
	f, err := hold(l.claimPath(c.ID), c)
	if err != nil {
		return nil, err
	}
	t := &localTicket{pool: l, file: f}
	if !c.Expires.IsZero() {
		t.file, err = nil, f.Close()
	}
	return t, err
}

// Rename moves a held claim to another name, unless that one is taken.
func (l *Local) Rename(id, name string) error {
	return l.locked(context.Background(), func(holders []Entry, _ []string) error {
		key := NamePrefix + Key(name)
		if full := Blocked(Claim{Replaces: id, Limits: []Limit{{key, 1}}}, holders); full != nil {
			return full
		}
		c, ok := readClaim(l.claimPath(id))
		if !ok {
			return fs.ErrNotExist
		}
		c.Holds = append(slices.DeleteFunc(c.Holds, func(k Key) bool { return k == NamePrefix+Key(c.Name) }), key)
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
			if c, ok := waiting(path); ok {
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
		isWaiter := strings.HasSuffix(path, waitSuffix)
		if !isWaiter && !strings.HasSuffix(path, claimSuffix) {
			continue
		}

		c, readable := readClaim(path)
		held, _ := state.Held(path)
		switch {
		case !readable:
		case isWaiter && held:
			waiters = append(waiters, Entry{Claim: c, Queued: true})
		case isWaiter:
		case held || c.Expires.After(time.Now()):
			holders = append(holders, Entry{Claim: c})
		case c.Durable:
			holders = append(holders, Entry{Claim: c, Orphan: true})
		}
	}
	return append(holders, waiters...), nil
}

// Drop implements Pool.
func (l *Local) Drop(id string) error {
	err := l.locked(context.Background(), func(holders []Entry, _ []string) error {
		for _, h := range holders {
			if h.ID == id && (h.Orphan || !h.Expires.IsZero()) {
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

func (t *localTicket) Release() { t.end(letGo) }
func (t *localTicket) Leave()   { t.end(unlock) }

func (t *localTicket) end(how func(*os.File)) {
	if t.file != nil {
		how(t.file)
		t.file = nil
		t.pool.advance()
	}
}
