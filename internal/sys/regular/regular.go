// Package regular opens regular files with fewer system calls than package os makes for any kind.
package regular

import (
	"io"
	"os"
	"syscall"
)

// NoPoll is a flag for opening a regular file. It changes nothing for that, and
// spares the four system calls with which package os finds out that it cannot be polled.
const NoPoll = syscall.O_NONBLOCK

// Read is os.ReadFile with NoPoll, for a small file of our own or of the kernel's.
func Read(path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|NoPoll, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}
