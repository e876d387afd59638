package supervise

import (
	"net"
	"os"
	"syscall"
)

// SocketPair returns our end of a connection, and the file that a child gets as the other.
func SocketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	// Under the fork lock, or a sibling started meanwhile would inherit the pair.
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}

	own := os.NewFile(uintptr(pair[0]), "our end")
	defer own.Close() // the connection has its own
	theirs = os.NewFile(uintptr(pair[1]), "the child's end")
	conn, err := net.FileConn(own)
	if err != nil {
		_ = theirs.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), theirs, nil
}
