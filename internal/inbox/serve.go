package inbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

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
	b.name = name
	b.listener = listener
	go b.serveAll(listener)
	return nil
}

// serveAll serves each sender, until the listener is closed.
func (b *Box) serveAll(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors, until a sender leaves
			continue
		}
		go b.serve(conn.(*net.UnixConn))
	}
}

// serve reads one request and answers it.
func (b *Box) serve(conn *net.UnixConn) {
	defer conn.Close()
	own := b.run.Owns(peer(conn)) // an unknown sender counts as an outsider
	req, receiveErr := receive(conn)

	// Close waits for our answer only from here on, so a stalled sender cannot hold it up.
	if !b.beginAnswer() {
		answer(conn, Refusal(ErrEnded))
		return
	}
	defer b.answering.Done()

	if receiveErr != nil {
		answer(conn, Refusal(receiveErr))
		return
	}
	reply, err := b.handle(req, own)
	if err != nil {
		reply = Refusal(err)
	}
	answer(conn, reply)
}

// beginAnswer adds a sender to b.answering, unless the box is closed.
func (b *Box) beginAnswer() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return false
	}
	b.answering.Add(1)
	return true
}

func answer(conn net.Conn, reply Reply) {
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	_ = json.NewEncoder(conn).Encode(reply) // a sender need not wait for the reply
}

// receive reads either a Request from chokepoint's own commands or another client's bare body.
func receive(conn net.Conn) (req Request, err error) {
	_ = conn.SetReadDeadline(time.Now().Add(StallLimit))
	data, err := io.ReadAll(io.LimitReader(conn, maxRequest))
	if err != nil {
		const format = "the message did not end within %s; close or half-close the connection after writing"
		return req, fmt.Errorf(format, StallLimit)
	}

	if encoded, ok := bytes.CutPrefix(data, []byte(requestMark)); ok {
		err = json.Unmarshal(encoded, &req)
		return req, err
	}

	if len(data) > MaxBody {
		// Closing on unread data would reset the connection and lose the reply.
		_, _ = io.CopyN(io.Discard, conn, 64*text.MiB)
		return req, ErrTooLarge
	}
	req.Text, req.Label = Unwrap(data)
	return req, nil
}

func (b *Box) handle(req Request, own bool) (Reply, error) {
	if req.Rename != "" {
		return b.rename(req.Rename)
	}

	m, err := Clean(req.Text, req.Label)
	if err != nil {
		return Reply{}, err
	}
	if !req.Interrupt {
		return b.accept(m, own)
	}

	var reply Reply
	err = b.run.Interrupt(func() (err error) {
		reply, err = b.accept(m, own)
		return err
	})
	return reply, err
}

func (b *Box) rename(name string) (Reply, error) {
	if err := registry.CheckName(name); err != nil {
		return Reply{}, err
	}
	move := func() error { return b.listen(name) }
	if err := b.run.Rename(name, move); err != nil {
		return Reply{}, err
	}
	return Reply{OK: true, Target: name}, nil
}
