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
	if _, err = p.file.WriteAt(data, 0); err == nil {
		err = p.file.Chmod(FileMode)
	}
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func privateDir() string {
	const inMemory = "/dev/shm"
	if unix.Access(inMemory, unix.W_OK) == nil {
		return inMemory
	}
	return os.TempDir()
}
