package proc

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// SSTOP and SZOMB of sys/proc.h.
const (
	stoppedState = 4
	zombieState  = 5
)

// Find reads one process.
func Find(pid int) (Stat, error) {
	k, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Stat{}, err
	}
	return fromKinfo(k), nil
}

// List reads every process.
func List() []Stat {
	table, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	all := make([]Stat, len(table))
	for i := range table {
		all[i] = fromKinfo(&table[i])
	}
	return all
}

func fromKinfo(k *unix.KinfoProc) Stat {
	return Stat{
		PID:     int(k.Proc.P_pid),
		Parent:  int(k.Eproc.Ppid),
		Comm:    unix.ByteSliceToString(k.Proc.P_comm[:]),
		Zombie:  k.Proc.P_stat == zombieState,
		Stopped: k.Proc.P_stat == stoppedState,
		start:   uint64(k.Proc.P_starttime.Sec),
	}
}

func (s Stat) started() time.Time { return time.Unix(int64(s.start), 0) }

// Peer is the pid at the other end of a Unix socket, or 0.
func Peer(fd uintptr) int {
	pid, _ := unix.GetsockoptInt(int(fd), unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return max(pid, 0)
}

// PathOf is the path of one of our descriptors, or "".
func PathOf(fd uintptr) string {
	var path [unix.PathMax]byte
	_, _, errno := syscall.Syscall(syscall.SYS_FCNTL, fd, syscall.F_GETPATH, uintptr(unsafe.Pointer(&path)))
	if errno != 0 {
		return ""
	}
	return unix.ByteSliceToString(path[:])
}
