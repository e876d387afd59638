package supervise

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func attributes(kind Kind) *syscall.SysProcAttr {
	if kind == Detached {
		return &syscall.SysProcAttr{Setsid: true}
	}
	if kind == Confined {
		return confined()
	}
	return &syscall.SysProcAttr{
		Setpgid:   kind != Foreground,
		Pdeathsig: syscall.SIGTERM,
	}
}

// confined keeps the user's own ids. The capabilities count only in the new namespaces, and are for setting those up.
func confined() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_SETPCAP, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_NET_RAW,
			unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, // an overlay works with the rights of whoever mounted it
		},
		Setsid:    true,
		Pdeathsig: syscall.SIGKILL,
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
