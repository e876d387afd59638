package supervise

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func attributes(kind Kind) *syscall.SysProcAttr {
	if kind == Detached {
		return &syscall.SysProcAttr{Setsid: true}
	}
	return &syscall.SysProcAttr{
		Setpgid:   kind != Foreground,
		Pdeathsig: syscall.SIGTERM,
	}
}

func becomeSubreaper() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // present since Linux 3.4
}

// peekChildren tells, without reading the process table or reaping, whether this
// process has children and whether one of them has ended.
func peekChildren() (hasChildren, hasZombie bool) {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return err == nil, info.Signo != 0
}
