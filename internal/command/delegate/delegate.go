// Package delegate hands a request to a supervisor in a process of its own:
// a batch's task, a background worker, or a worker in a new terminal.
//
// The supervisor runs the whole pipeline, seam guard included, so being one
// skips no gate. The order goes over a socket, and so stays out of argv and
// off the disk.
package delegate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs/announce"
	"github.com/chokepoint-cli/chokepoint/internal/runs/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	terminalWait = 20 * time.Second
	// stopWait covers a supervisor's shutdown and its record.
	stopWait = 10 * time.Second
	// socketFD is where a child finds its end of the socket.
	socketFD = 3
)

// Order is what a supervisor is to do.
type Order struct {
	Environ    []string
	Dir        string
	Request    chokepoint.Request
	MetricsDir string
	// Outputs are the files that the launcher's own streams go to.
	Outputs []string
}

// request is what a launcher may say after the order.
type request struct {
	CallOff bool
}

// Notice is a supervisor's report. One field is set.
type Notice struct {
	Warning string             `json:",omitempty"`
	Launch  *chokepoint.Launch `json:",omitempty"`
	Outcome *announce.Outcome  `json:",omitempty"`
}

// Launcher starts supervisors.
type Launcher struct {
	// Self is the chokepoint binary.
	Self string
	Warn func(string)
}

// Run has the order carried out to its end. Ending ctx stops the run. Closing
// callOff refuses it unless it has launched, which the supervisor alone can tell.
func (l Launcher) Run(ctx context.Context, order Order, callOff <-chan struct{}, launched func(chokepoint.Launch)) announce.Outcome {
	conn, p, err := l.child(order, supervise.Launcher, host.DetachedArgs[:1])
	if err != nil {
		return announce.Of(chokepoint.Record{}, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { p.Signal(syscall.SIGTERM) })()
	var row chokepoint.Record
	outcome := l.converse(conn, order, callOff, func(launch chokepoint.Launch) bool {
		row = launch.Record
		launched(launch)
		return true
	})
	select {
	case <-p.Exited():
	case <-time.After(stopWait):
	}
	p.Stop(stopWait)
	if outcome.Row.ID == "" && row.ID != "" {
		outcome.Row = row
		outcome.Row.Status = registry.Interrupted
	}
	return outcome
}

// Detach returns once the session is up, and leaves its supervisor running. If
// it never came up, the Launch is nil and the Outcome says why. A non-empty
// terminal is the command that opens one for the supervisor to run in.
func (l Launcher) Detach(ctx context.Context, order Order, terminal []string, dirs state.Dirs) (*chokepoint.Launch, announce.Outcome) {
	var conn net.Conn
	var err error
	if len(terminal) > 0 {
		conn, err = l.inTerminal(ctx, order, terminal, dirs)
	} else {
		conn, _, err = l.child(order, supervise.Detached, host.DetachedArgs)
	}
	if err != nil {
		return nil, announce.Of(chokepoint.Record{}, err)
	}
	defer conn.Close() // before the launch, this calls it off
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var launch *chokepoint.Launch
	outcome := l.converse(conn, order, nil, func(up chokepoint.Launch) bool {
		launch = &up
		return false
	})
	if launch == nil && ctx.Err() != nil {
		outcome = announce.Of(chokepoint.Record{}, context.Cause(ctx))
	}
	return launch, outcome
}

func (l Launcher) child(order Order, kind supervise.Kind, args []string) (net.Conn, *supervise.Process, error) {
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
	ours, theirs := os.NewFile(uintptr(pair[0]), "supervisor"), os.NewFile(uintptr(pair[1]), "launcher")
	defer ours.Close()
	defer theirs.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, err
	}
	p, err := supervise.Start(supervise.Spec{Path: l.Self, Args: args, Env: order.Environ, Files: []*os.File{theirs}, Kind: kind})
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("cannot start a supervisor: %w", err), conn.Close())
	}
	return conn, p, nil
}

// inTerminal waits for the supervisor to call back: a terminal such as tmux
// runs it under a server, with neither our descriptors nor our environment.
func (l Launcher) inTerminal(ctx context.Context, order Order, terminal []string, dirs state.Dirs) (net.Conn, error) {
	path := filepath.Join(dirs.Runtime, "launch-"+strconv.Itoa(os.Getpid())+".sock")
	listener, err := inbox.Listen(path)
	if err != nil {
		return nil, host.StateError(err)
	}
	defer listener.Close()
	args := slices.Concat(terminal[1:], []string{l.Self}, host.DetachedArgs, []string{path})
	// A file, not a pipe: the terminal goes on writing after we have gone.
	stderr, err := os.CreateTemp(dirs.Runtime, "terminal")
	if err != nil {
		return nil, host.StateError(err)
	}
	defer stderr.Close()
	_ = os.Remove(stderr.Name()) // it is read through the descriptor
	p, err := supervise.Start(supervise.Spec{Path: terminal[0], Args: args, Env: order.Environ, Stderr: stderr, Kind: supervise.Detached})
	if err != nil {
		return nil, fmt.Errorf("cannot start the terminal: %w", err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	go func() {
		select {
		case <-p.Exited():
			if code := p.Stop(0).Code; code != 0 {
				said, _ := io.ReadAll(io.NewSectionReader(stderr, 0, text.KiB))
				cancel(fault.New(fault.Unconfirmed, "UNCONFIRMED: %s exited %d: %s; check worker.terminal", text.Quote(terminal...), code, text.Line(string(said), 300)))
			}
		case <-ctx.Done():
		}
	}()
	defer time.AfterFunc(terminalWait, func() {
		cancel(fault.New(fault.Unconfirmed, "UNCONFIRMED: the terminal did not start the worker within %s; check worker.terminal", terminalWait))
	}).Stop()
	conn, err := listener.Accept()
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return conn, err
}

// converse sends the order and follows the notices, until the outcome or
// until launched returns false.
func (l Launcher) converse(conn net.Conn, order Order, callOff <-chan struct{}, launched func(chokepoint.Launch) bool) announce.Outcome {
	err := json.NewEncoder(conn).Encode(mapStrings(order, escapeBytes))

	over := make(chan struct{})
	defer close(over)
	go func() {
		select {
		case <-callOff:
			_ = json.NewEncoder(conn).Encode(request{CallOff: true}) // it may have just ended
		case <-over:
		}
	}()

	notices := json.NewDecoder(conn)
	for err == nil {
		var n Notice
		switch err = notices.Decode(&n); {
		case n.Warning != "":
			l.Warn(n.Warning)
		case n.Outcome != nil:
			return *n.Outcome
		case n.Launch != nil && !launched(*n.Launch):
			return announce.Outcome{Row: n.Launch.Record}
		}
	}
	return announce.Of(chokepoint.Record{}, fault.New(fault.Signal, "the run's supervisor ended without a verdict; see chokepoint ps --all"))
}
