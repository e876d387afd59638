package delegate

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/stage"
)

// Link is a supervisor's connection to its launcher.
type Link struct {
	Order    Order
	conn     net.Conn
	requests *json.Decoder
}

// terminalVariables describe the terminal that a supervisor finds itself in.
var terminalVariables = []string{"TERM", "COLORTERM", "TERM_PROGRAM", "TMUX", "TMUX_PANE"}

// Accept takes the order from the socket at path, or with none from the inherited one.
// It moves to the order's folder.
func Accept(path string) (*Link, error) {
	const misused = "this command is for chokepoint's own use: %w"
	conn, err := connect(path)
	if err != nil {
		return nil, fmt.Errorf(misused, err)
	}

	link := &Link{conn: conn, requests: json.NewDecoder(conn)}
	if err := link.requests.Decode(&link.Order); err != nil {
		return nil, fmt.Errorf(misused, err)
	}
	link.Order = mapStrings(link.Order, unescapeBytes)
	return link, os.Chdir(link.Order.Dir)
}

func connect(path string) (net.Conn, error) {
	if path != "" {
		return net.Dial("unix", path)
	}

	inherited := os.NewFile(socketFD, "launcher")
	conn, err := net.FileConn(inherited)
	if err != nil {
		return nil, err
	}
	return conn, inherited.Close()
}

// Environment is the launcher's, with the terminal that own describes.
func (l *Link) Environment(own envvar.Env) envvar.Env {
	env := envvar.Parse(l.Order.Environ)
	for _, name := range terminalVariables {
		delete(env, name)
		if own[name] != "" {
			env[name] = own[name]
		}
	}
	return env
}

// Tell sends a notice, if the launcher is still there.
func (l *Link) Tell(n Notice) { _ = json.NewEncoder(l.conn).Encode(n) }

// Serve joins a pipeline to the launcher: it reports the launch, and obeys a call-off.
// The returned context ends when the launcher has gone, unless the run has launched and
// is detached.
func (l *Link) Serve(ctx context.Context, p *stage.Pipeline, detached bool) context.Context {
	var launched atomic.Bool
	callOff := make(chan struct{})
	p.CallOff = callOff
	p.Outputs = l.Order.Outputs
	p.OnLaunch = func(launch backend.Launch) {
		launched.Store(true)
		l.Tell(Notice{Launch: &launch})
	}

	ctx, hangUp := context.WithCancelCause(ctx)
	go func() {
		l.listen(sync.OnceFunc(func() { close(callOff) }))
		if !detached || !launched.Load() {
			hangUp(fault.Interrupted(syscall.SIGHUP))
		}
	}()
	return ctx
}

// listen returns when the launcher has gone. It calls callOff if that asks for it.
func (l *Link) listen(callOff func()) {
	var r request
	for l.requests.Decode(&r) == nil {
		if r.CallOff {
			callOff()
		}
	}
}
