package slot

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

func (l *Local) claimPath(id string) string { return filepath.Join(l.Dir, id+claimSuffix) }

// standing decides whether a claim still takes up its slots. held says whether
// a process has the lock on its file.
func standing(c Claim, held bool) (e Entry, stands bool) {
	if held || c.Expires.After(time.Now()) {
		return Entry{Claim: c}, true
	}
	if c.Durable {
		return Entry{Claim: c, Orphan: true}, true
	}
	return Entry{}, false
}

// judge reads a claim and clears it away if it no longer stands.
func (l *Local) judge(id string) (e Entry, stands bool, err error) {
	path := l.claimPath(id)
	c, _ := readClaim(path)
	c.ID = id
	held, err := state.Held(path)
	if err != nil {
		return Entry{}, false, err
	}

	e, stands = standing(c, held)
	if stands && !e.Orphan {
		return e, true, nil
	}

	// A holder that releases its claim removes the file first. One that died has left it.
	if _, err := os.Lstat(path); err != nil {
		return Entry{}, false, nil
	}
	if e.Orphan {
		return e, true, nil
	}
	return Entry{}, false, l.clear(c)
}

// clear removes a claim that has no holder. If Reap is not done with it, the
// file stays, so that the next admission tries again.
func (l *Local) clear(c Claim) error {
	if l.Reap != nil && !c.isReservation() {
		if done := l.Reap(c); !done {
			return nil
		}
	}

	l.reaped.Store(true)
	return removeIfPresent(l.claimPath(c.ID))
}

// readClaim errs towards a full cap: a claim that cannot be read counts against both caps.
func readClaim(path string) (c Claim, readable bool) {
	data, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(data, &c) != nil {
		return Claim{Holds: []Key{Dispatch, Fleet}}, false
	}
	return c, true
}

// createLocked writes a claim to a new file and locks it. It does not use
// gofrs/flock, which hides the descriptor that the worker must inherit.
func createLocked(path string, c Claim) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_RDWR, state.FileMode)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX); err != nil {
		removeAndUnlock(f)
		return nil, err
	}
	if err := json.NewEncoder(f).Encode(c); err != nil {
		removeAndUnlock(f)
		return nil, err
	}
	return f, nil
}

// removeAndUnlock undoes createLocked. If the file cannot be removed, the next
// admission finds it unlocked and clears it.
func removeAndUnlock(f *os.File) {
	_ = os.Remove(f.Name())
	unlock(f)
}

// unlock does not rely on Close, since a stray process may have inherited the file.
func unlock(f *os.File) {
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN)
	_ = f.Close()
}

func removeIfPresent(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
