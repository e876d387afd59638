package inbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	// StallLimit is how long a sender may take.
	StallLimit = 10 * time.Second
	// maxSocketPath is the shorter of Linux's and macOS's limits.
	maxSocketPath = 103
	// requestMark begins a Request. No text can: control characters are removed from it.
	requestMark = "\x00chokepoint\x00"
	// maxRequest allows for a body in which every byte is escaped.
	maxRequest = 7 * MaxBody
)

// Request is what chokepoint's own commands send. Other clients send a body.
type Request struct {
	Text      string `json:"text,omitempty"`
	Label     string `json:"label,omitempty"`
	Interrupt bool   `json:"interrupt,omitempty"`
	Rename    string `json:"rename,omitempty"`
}

// SocketPath is where the run of that name listens.
func SocketPath(dirs state.Dirs, name string) (string, error) {
	path := filepath.Join(dirs.Runtime, "agents", name+".sock")
	if len(path) > maxSocketPath {
		return "", fault.New(fault.Usage, "the socket %s would be over the %d bytes that the system allows; choose a shorter name, or set XDG_RUNTIME_DIR",
			path, maxSocketPath).On("name")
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
		return nil, fault.New(fault.Duplicate, "something already listens on %s; stop it, or choose another name", path)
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

// RemoveStale removes a socket unless something listens on it. dead is a process
// that is known to have ended, or 0: the kernel may free its locks before its socket.
func RemoveStale(path string, dead int) bool {
	if pid, listens := listenerOf(path); listens && (dead == 0 || pid != dead) {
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

// Open starts serving a run's socket.
func Open(dirs state.Dirs, name string, run Run) (*Box, error) {
	b := &Box{run: run, dirs: dirs}
	return b, b.listen(name)
}

// listen moves the box to the socket for name.
func (b *Box) listen(name string) error {
	path, err := SocketPath(b.dirs, name)
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return ErrEnded
	}
	listener, err := Listen(path)
	if err != nil {
		return err
	}
	if b.listener != nil {
		_ = b.listener.Close() // the old name is given up either way
	}
	b.name, b.listener = name, listener
	go func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(10 * time.Millisecond) // out of descriptors, until a sender leaves
				continue
			}
			go b.serve(conn.(*net.UnixConn))
		}
	}()
	return nil
}

func (b *Box) serve(conn *net.UnixConn) {
	defer conn.Close()
	own := b.run.Owns(peer(conn)) // in doubt it is an outsider
	req, err := receive(conn)
	b.mu.Lock()
	if b.closed {
		err = ErrEnded
	} else {
		b.answering.Add(1)
		defer b.answering.Done()
	}
	b.mu.Unlock()
	var reply Reply
	if err == nil {
		reply, err = b.handle(req, own)
	}
	if err != nil {
		reply = Refusal(err)
	}
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	_ = json.NewEncoder(conn).Encode(reply) // a sender need not wait for it
}

func receive(conn net.Conn) (req Request, err error) {
	_ = conn.SetReadDeadline(time.Now().Add(StallLimit))
	data, err := io.ReadAll(io.LimitReader(conn, maxRequest))
	if err != nil {
		return req, fmt.Errorf("the message did not end within %s; close or half-close the connection after writing", StallLimit)
	}
	if encoded, ok := bytes.CutPrefix(data, []byte(requestMark)); ok {
		return req, json.Unmarshal(encoded, &req)
	}
	if len(data) > MaxBody {
		// Closing on unread data would reset the connection and lose the reply.
		_, _ = io.CopyN(io.Discard, conn, 64*text.MiB)
		return req, ErrTooLarge
	}
	req.Text, req.Label = Unwrap(data)
	return req, nil
}

func (b *Box) handle(req Request, own bool) (reply Reply, err error) {
	if req.Rename != "" {
		if err := registry.CheckName(req.Rename); err != nil {
			return reply, err
		}
		return Reply{OK: true, Target: req.Rename}, b.run.Rename(req.Rename, func() error { return b.listen(req.Rename) })
	}
	m, err := Clean(req.Text, req.Label)
	if err != nil {
		return reply, err
	}
	accept := func() (err error) {
		reply, err = b.accept(m, own)
		return err
	}
	if req.Interrupt {
		err = b.run.Interrupt(accept)
	} else {
		err = accept()
	}
	return reply, err
}

// Send delivers a request to a run's socket.
func Send(path string, req Request) Reply {
	conn, err := net.DialTimeout("unix", path, StallLimit)
	if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED) {
		return Refusal(errors.New("no run of that name is listening; see chokepoint ps"))
	} else if err != nil {
		return Refusal(fmt.Errorf("cannot reach the run: %w; see chokepoint show", err))
	}
	defer conn.Close()
	var reply Reply
	data, _ := json.Marshal(req) // strings always encode
	_ = conn.SetDeadline(time.Now().Add(3 * StallLimit))
	if _, err = conn.Write(append([]byte(requestMark), data...)); err == nil {
		err = conn.(*net.UnixConn).CloseWrite()
	}
	if err == nil {
		err = json.NewDecoder(conn).Decode(&reply)
	}
	if err != nil {
		return Refusal(fmt.Errorf("the run did not answer: %w; see chokepoint show", err))
	}
	return reply
}
