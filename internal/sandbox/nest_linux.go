package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// Nest runs a command in user and mount namespaces of its own, where the vault is empty. From there the command
// cannot look into the processes outside either. Nest returns the command's exit code.
func Nest(command []string) int {
	// Claude Code's own sandbox allows no further namespace, and has covered the vault because of its deny rule.
	if _, err := os.Lstat(vaultMarker); errors.Is(err, fs.ErrNotExist) {
		return cannotNest(syscall.Exec(command[0], command, os.Environ()))
	}

	self, _ := os.Executable() // without it, the start fails
	runtime.LockOSThread()     // Pdeathsig follows the thread
	signals := catchSignals()
	child, err := syscall.ForkExec(self, append([]string{self, CoverCommand}, command...), &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{0, 1, 2},
		Sys: &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
			AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SETPCAP},
			Pdeathsig:   syscall.SIGKILL,
		},
	})
	if err != nil {
		return cannotNest(err)
	}
	return await(child, child, signals)
}

// Cover is the second half of Nest, inside the new namespaces. It returns only if it fails.
func Cover(command []string) int {
	runtime.LockOSThread() // capabilities belong to a thread
	if err := mountMemory(Vault); err != nil {
		return cannotNest(err)
	}
	err := cmp.Or(dropCapabilities(false), unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL), 0, 0, 0))
	if err != nil {
		return cannotNest(err)
	}
	return cannotNest(syscall.Exec(command[0], command, os.Environ()))
}

func cannotNest(err error) int {
	const blocksATool = 2 // after any other code, Claude Code runs the tool that a hook guards
	fmt.Fprintln(os.Stderr, "chokepoint: cannot start the command apart from the login:", err)
	return blocksATool
}
