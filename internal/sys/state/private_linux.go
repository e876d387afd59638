package state

import (
	"os"

	"golang.org/x/sys/unix"
)

// NewSealed keeps data in sealed memory: it is on no disk, no crash leaves it
// behind, and the child cannot rewrite it.
func NewSealed(data []byte) (*Private, error) {
	fd, err := unix.MemfdCreate("chokepoint", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}

	p := &Private{file: os.NewFile(uintptr(fd), "private")}
	if err := fillAndSeal(p.file, data); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func fillAndSeal(f *os.File, data []byte) error {
	if _, err := f.WriteAt(data, 0); err != nil {
		return err
	}
	if err := f.Chmod(FileMode); err != nil {
		return err
	}
	_, err := unix.FcntlInt(f.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK)
	return err
}

func privateDir() string {
	const inMemory = "/dev/shm"
	if unix.Access(inMemory, unix.W_OK) == nil {
		return inMemory
	}
	return os.TempDir()
}
