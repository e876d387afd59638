package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// briefWait bounds the wait for a lock that its holders keep for moments. Only
// a suspended process makes it run out.
const briefWait = 30 * time.Second

// ErrBusy means that a lock was not freed in time.
var ErrBusy = errors.New("is held by a process that seems to be suspended")

// Lock takes an exclusive lock on path, waiting until ctx ends. The lock file
// is never deleted: that would let in a second holder.
func Lock(ctx context.Context, path string) (release func(), err error) {
	lock := flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR|syscall.O_NOFOLLOW))

	taken, err := lock.TryLock()
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(path), DirMode); err != nil {
			return nil, err
		}
		taken, err = lock.TryLock()
	}
	if !taken && err == nil {
		err = await(ctx, lock)
	}
	if err != nil {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil // closing the descriptor frees it in any case
}

// await blocks in the kernel, since polling would be slow or costly. That cannot
// be cancelled, so a lock that comes too late is handed straight back.
func await(ctx context.Context, lock *flock.Flock) error {
	locked := make(chan error)
	go func() {
		err := lock.Lock()
		select {
		case locked <- err:
		case <-ctx.Done():
			_ = lock.Unlock()
		}
	}()

	select {
	case err := <-locked:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// LockBriefly is Lock for a short critical section.
func LockBriefly(ctx context.Context, path string) (release func(), err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, briefWait, fmt.Errorf("%s %w", path, ErrBusy))
	defer cancel()
	return Lock(ctx, path)
}

// Update replaces a file with what change makes of it, under a lock. change
// gets nil for a missing file, and returns nil to leave the file alone.
func Update(path string, d Durability, change func(old []byte) ([]byte, error)) error {
	release, err := LockBriefly(context.Background(), path+".lock")
	if err != nil {
		return err
	}
	defer release()

	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	data, err := change(old)
	if err != nil || data == nil {
		return err
	}
	return Replace(path, data, d)
}

// observer opens a lock file only to look at it, and never creates one.
func observer(path string) *flock.Flock {
	return flock.New(path, flock.SetFlag(os.O_RDONLY|syscall.O_NOFOLLOW))
}

// Held reports whether some process holds the exclusive lock on path. Its
// own lock is shared, so observers never mistake each other for a holder.
func Held(path string) (bool, error) {
	lock := observer(path)
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free, errors.Join(err, lock.Close())
}

// AwaitFree blocks until nobody holds the exclusive lock on path.
func AwaitFree(path string) {
	lock := observer(path)
	if lock.RLock() == nil {
		_ = lock.Close() // nothing was written
	}
}
