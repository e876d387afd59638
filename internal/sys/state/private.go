package state

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

const (
	privatePattern = "chokepoint-*.private"
	readOnlyMode   = 0o400
)

// Private is a file for one child to read, which may hold secrets.
type Private struct {
	file  *os.File
	named bool
}

// NewNamed keeps data in a read-only file, in memory where the system has such a
// folder. It is for a child that cannot read a nameless one. The file is locked
// while we or the child live, so that after a crash or an exec it can be swept up.
func NewNamed(data []byte) (*Private, error) {
	SweepPrivate()
	f, err := os.CreateTemp(privateDir(), privatePattern)
	if err != nil {
		return nil, err
	}

	p := &Private{file: f, named: true}
	if err := lockAndFill(f, data); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// lockAndFill locks first: SweepPrivate removes a file that has content and no lock.
func lockAndFill(f *os.File, data []byte) error {
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	if _, err := f.Write(data); err != nil {
		return err
	}
	return f.Chmod(readOnlyMode)
}

// SweepPrivate removes the named files that nobody uses any more.
func SweepPrivate() {
	paths, _ := filepath.Glob(filepath.Join(privateDir(), privatePattern))
	for _, path := range paths {
		info, err := os.Lstat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		if info.Size() == 0 {
			continue // its maker may be about to lock it
		}

		if held, err := Held(path); err == nil && !held {
			_ = os.Remove(path) // the next sweep tries again
		}
	}
}

// File is the descriptor that the child must inherit.
func (p *Private) File() *os.File { return p.file }

// Path is what a child that holds File as descriptor fd should open.
func (p *Private) Path(fd int) string {
	if p.named {
		return p.file.Name()
	}
	return "/proc/self/fd/" + strconv.Itoa(fd)
}

// Close discards the file.
func (p *Private) Close() {
	if p.named {
		_ = os.Remove(p.file.Name())
	}
	_ = p.file.Close() // it is being thrown away
}
