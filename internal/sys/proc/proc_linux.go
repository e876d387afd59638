package proc

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// ticksPerSecond is USER_HZ, which is 100 on every architecture Go supports.
const ticksPerSecond = 100

// Find reads one process.
func Find(pid int) (Stat, error) { return System.Stat(pid) }

// List reads every process that is ours to see.
func List() []Stat {
	entries, _ := os.ReadDir(string(System))

	var all []Stat
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue // not a process
		}
		s, err := Find(pid)
		if err != nil {
			continue // it has just ended, or is hidden from us
		}
		all = append(all, s)
	}
	return all
}

// started rounds as ps does: the boot time and the offset each to a second.
func (s Stat) started() time.Time {
	var up unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &up) // cannot fail for a valid clock
	boot := time.Now().Add(-time.Duration(up.Nano())).Unix()
	return time.Unix(boot+int64(s.start/ticksPerSecond), 0)
}

// Peer is the pid at the other end of a Unix socket, or 0.
func Peer(fd uintptr) int {
	cred, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0
	}
	return int(cred.Pid)
}

// PathOf is the path of one of our descriptors, or "".
func PathOf(fd uintptr) string {
	path, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(fd)))
	return path
}
