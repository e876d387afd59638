package supervise

import "syscall"

func attributes(kind Kind) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Setsid:  kind == Detached,
		Setpgid: kind == Job || kind == Delegate,
	}
}

// macOS has no subreaper: an orphan goes to launchd, beyond our reach.
func becomeSubreaper() {}

// peekChildren reports none, since no orphan is ever adopted here.
func peekChildren() (hasChildren, hasZombie bool) { return false, false }
