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
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/command/announce"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

const (
	// stopWait covers a supervisor's shutdown and its record.
	stopWait = 10 * time.Second
	// socketFD is where a child finds its end of the socket.
	socketFD = 3
)

// Order is what a supervisor is to do.
type Order struct {
	Environ    []string
	Dir        string
	Request    job.Request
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
	Warning string            `json:",omitempty"`
	Launch  *backend.Launch   `json:",omitempty"`
	Outcome *announce.Outcome `json:",omitempty"`
}

// Launcher starts supervisors.
type Launcher struct {
	// Self is the chokepoint binary.
	Self string
	Warn func(string)
}

// NewOrder is for a request of this process's. The marks of an enclosing session stay
// behind: the supervisor may be outside that session's tree, and the seam guard has run here.
func NewOrder(env envvar.Env, req job.Request, streams ...any) (Order, error) {
	dir, err := os.Getwd()
	return Order{
		Environ: claude.WithoutSession(env).List(),
		Dir:     dir,
		Request: req,
		Outputs: files.Behind(streams...),
	}, err
}

// Run has the order carried out to its end. Ending ctx stops the run. Closing
// callOff refuses it unless it has launched, which the supervisor alone can tell.
func (l Launcher) Run(
	ctx context.Context, order Order, callOff <-chan struct{}, launched func(backend.Launch),
) announce.Outcome {
	conn, supervisor, err := l.start(order, supervise.Delegate, runs.DetachedArgs[:1])
	if err != nil {
		return announce.Of(registry.Row{}, err)
	}
	defer conn.Close()
	forget := context.AfterFunc(ctx, func() { supervisor.Signal(syscall.SIGTERM) })
	defer forget()

	var atLaunch registry.Row
	outcome, answered := l.converse(conn, order, callOff, func(launch backend.Launch) bool {
		atLaunch = launch.Record
		launched(launch)
		return true
	})

	select {
	case <-supervisor.Exited():
	case <-time.After(stopWait):
	}
	exit := supervisor.Stop(stopWait)
	if answered {
		return outcome
	}

	if atLaunch.ID != "" {
		atLaunch.Status = registry.Interrupted
	}
	return announce.Of(atLaunch, lost(fmt.Sprintf("exited %d", exit.Code)))
}

// lost is the problem of a run whose supervisor has died.
func lost(how string) error {
	return fault.New(fault.Signal, "the run's supervisor ended without a verdict: it %s", how).
		Try("see chokepoint ps --all")
}

// Detach returns once the session is up, and leaves its supervisor running. If
// it never came up, the Launch is nil and the Outcome says why. A non-empty
// terminal is the command that opens one for the supervisor to run in.
func (l Launcher) Detach(
	ctx context.Context, order Order, terminal []string, dirs state.Dirs,
) (*backend.Launch, announce.Outcome) {
	var conn net.Conn
	var err error
	if len(terminal) > 0 {
		conn, err = l.startInTerminal(ctx, order, terminal, dirs)
	} else {
		conn, _, err = l.start(order, supervise.Detached, runs.DetachedArgs)
	}
	if err != nil {
		return nil, announce.Of(registry.Row{}, err)
	}

	defer conn.Close() // before the launch, this calls it off
	forget := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer forget()

	var launch *backend.Launch
	outcome, answered := l.converse(conn, order, nil, func(up backend.Launch) bool {
		launch = &up
		return false
	})

	switch {
	case launch == nil && ctx.Err() != nil:
		return nil, announce.Of(registry.Row{}, context.Cause(ctx))
	case !answered:
		return nil, announce.Of(registry.Row{}, lost("hung up"))
	}
	return launch, outcome
}

// start runs a supervisor as our child, and returns our end of its socket.
func (l Launcher) start(order Order, kind supervise.Kind, args []string) (net.Conn, *supervise.Process, error) {
	conn, theirs, err := supervise.SocketPair()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close()

	supervisor, err := supervise.Start(supervise.Spec{
		Path:  l.Self,
		Args:  args,
		Env:   order.Environ,
		Files: []*os.File{theirs},
		Kind:  kind,
	})
	if err != nil {
		_ = conn.Close()
		return nil, nil, fmt.Errorf("cannot start a supervisor: %w", err)
	}
	return conn, supervisor, nil
}

// converse sends the order and follows the notices, until the outcome or
// until launched returns false. answered is false if the supervisor has gone before that.
func (l Launcher) converse(
	conn net.Conn, order Order, callOff <-chan struct{}, launched func(backend.Launch) bool,
) (outcome announce.Outcome, answered bool) {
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
		err = notices.Decode(&n)
		switch {
		case n.Warning != "":
			l.Warn(n.Warning)
		case n.Outcome != nil:
			return *n.Outcome, true
		case n.Launch != nil && !launched(*n.Launch):
			return announce.Outcome{Row: n.Launch.Record}, true
		}
	}
	return announce.Outcome{}, false
}
