package supervise

import "syscall"

func attributes(kind Kind) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: kind == Detached, Setpgid: kind == Job || kind == Launcher}
}

// macOS has no subreaper: an orphan goes to launchd, beyond our reach.
func becomeSubreaper() {}

func peek() (children, zombie bool) { return false, false }
