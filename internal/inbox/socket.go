package inbox

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

const (
	// StallLimit is how long a sender may take.
	StallLimit = 10 * time.Second
	// maxSocketPath is the shorter of Linux's and macOS's limits.
	maxSocketPath = 103
	// requestMark begins a Request. No message text can begin with it, since control characters are removed from text.
	requestMark = "\x00chokepoint\x00"
	// maxRequest allows for a body in which every byte is escaped.
	maxRequest = 7 * MaxBody
)

// SocketPath is where the run of that name listens.
func SocketPath(dirs state.Dirs, name string) (string, error) {
	path := filepath.Join(dirs.Runtime, "agents", name+".sock")
	if len(path) > maxSocketPath {
		const format = "the socket %s would be over the %d bytes that the system allows"
		return "", fault.New(fault.Usage, format, path, maxSocketPath).
			Try("choose a shorter name, or set XDG_RUNTIME_DIR").
			On("name")
	}
	return path, nil
}

// Listen makes a private socket, in place of one that a dead process left.
func Listen(path string) (net.Listener, error) {
	if err := os.MkdirAll(filepath.Dir(path), state.DirMode); err != nil {
		return nil, err
	}
	if err := os.Chmod(filepath.Dir(path), state.DirMode); err != nil {
		return nil, err
	}
	if !RemoveStale(path, 0) {
		return nil, fault.New(fault.Duplicate, "something already listens on %s", path).
			Try("stop it, or choose another name")
	}

	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, state.FileMode); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// RemoveStale removes a socket, or reports false if something listens on it. dead is a
// process that is known to have ended, or 0: the kernel may free its locks before its socket.
func RemoveStale(path string, dead int) bool {
	pid, listens := listenerOf(path)
	listenerIsDead := dead != 0 && pid == dead
	if listens && !listenerIsDead {
		return false
	}
	_ = os.Remove(path) // usually there is none
	return true
}

func listenerOf(path string) (pid int, listens bool) {
	conn, err := net.DialTimeout("unix", path, time.Second)
	if err != nil {
		return 0, false
	}
	defer conn.Close()
	if unix, ok := conn.(*net.UnixConn); ok {
		pid = peer(unix)
	}
	return pid, true
}

// peer is the process at the other end, or 0 if the system does not tell.
func peer(conn *net.UnixConn) (pid int) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { pid = proc.Peer(fd) })
	}
	return pid
}
