package tool

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/blocking"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

const (
	startLimit = 30 * time.Second
	// exitWait is how long a server has to end by itself, and then again after TERM.
	exitWait = 500 * time.Millisecond
	// protocolVersion is the last that begins with initialize. The SDK would first send server/discover, at which
	// many servers exit or fall silent.
	protocolVersion = "2025-11-25"
)

// The transports, as an MCP server's type names them.
const (
	Stdio = "stdio"
	SSE   = "sse"
)

// Transports are all that we speak.
var Transports = []string{Stdio, "http", "streamable-http", SSE}

// server is a connection to one MCP server, and the server's process if we started it.
type server struct {
	name    string
	session *mcp.ClientSession
	tools   []*mcp.Tool

	process *supervise.Process
	stderr  *supervise.Tail
	// cancel ends the connection.
	cancel context.CancelCauseFunc
}

// Servers are the MCP servers of one run.
type Servers struct {
	toolbox *Toolbox
	all     []*server
	// failure is the error of the first server that did not start, or nil.
	failure error
}

// StartServers starts the servers in parallel, and lists their tools. [Servers.Tools] reports any failure.
func (w *Toolbox) StartServers(ctx context.Context, described map[string]claude.MCPServer) *Servers {
	servers := &Servers{toolbox: w}
	failures := make([]error, len(described))

	var starting sync.WaitGroup
	for i, name := range slices.Sorted(maps.Keys(described)) {
		s := &server{name: name, stderr: supervise.NewTail(w.Secrets)}
		servers.all = append(servers.all, s)
		starting.Go(func() {
			if err := s.start(ctx, w, described[name]); err != nil {
				failures[i] = s.explain(err, w.Secrets)
			}
		})
	}
	starting.Wait()
	servers.failure = cmp.Or(failures...)
	return servers
}

func (s *server) start(ctx context.Context, w *Toolbox, described claude.MCPServer) error {
	// The context lasts as long as the connection, so only a slow start may end it.
	ctx, s.cancel = context.WithCancelCause(ctx)
	late := time.AfterFunc(startLimit, func() { s.cancel(fmt.Errorf("no answer within %s", text.Span(startLimit))) })
	defer late.Stop()

	transport, err := s.transport(w, described)
	if err != nil {
		return err
	}

	// With no capabilities the client offers no roots, which a server would take in place of its own limits.
	options := &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}}
	client := mcp.NewClient(&mcp.Implementation{Name: "chokepoint", Version: "1"}, options)
	s.session, err = client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: protocolVersion})
	if err == nil {
		err = s.listTools(ctx)
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (s *server) listTools(ctx context.Context) error {
	if c := s.session.InitializeResult().Capabilities; c != nil && c.Tools == nil {
		return nil
	}

	for t, err := range s.session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		if len(s.tools) == maxServerTools {
			return fmt.Errorf("it has over %d tools", maxServerTools)
		}
		s.tools = append(s.tools, t)
	}
	return nil
}

func (s *server) transport(w *Toolbox, described claude.MCPServer) (mcp.Transport, error) {
	client := &http.Client{Transport: withHeaders{described.URL, described.Headers}, CheckRedirect: model.StayPut}
	switch cmp.Or(described.Type, Stdio) {
	case Stdio:
		return s.spawn(w, described)
	case SSE:
		return &mcp.SSEClientTransport{Endpoint: described.URL, HTTPClient: client}, nil
	}
	return &mcp.StreamableClientTransport{Endpoint: described.URL, HTTPClient: client, DisableStandaloneSSE: true}, nil
}

// spawn starts a stdio server in a new process group. The SDK's CommandTransport would end only
// the server's first process.
func (s *server) spawn(w *Toolbox, described claude.MCPServer) (mcp.Transport, error) {
	env := maps.Clone(w.Env)
	maps.Copy(env, described.Env)
	command := described.Command
	if strings.Contains(command, "/") {
		command = w.at(command).Path
	}
	program, found := supervise.LookPath(command, env.Get(envvar.Path))
	if !found {
		return nil, fmt.Errorf("%s is not on PATH, or is no program; its arguments belong in args", described.Command)
	}

	stdin, toServer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	fromServer, stdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdout.Close()

	s.process, err = supervise.Start(supervise.Spec{
		Path:   program,
		Args:   described.Args,
		Env:    env.List(),
		Dir:    w.Guard.Cwd,
		Stdin:  stdin,
		Stdout: stdout,
		Stderr: s.stderr,
	})
	return &mcp.IOTransport{Reader: onlyMessages(fromServer), Writer: toServer}, err
}

// onlyMessages skips the lines that are no JSON-RPC, such as a banner or a log. At those the SDK would end the connection.
func onlyMessages(stdout io.ReadCloser) io.ReadCloser {
	messages, pipe := io.Pipe()
	go func() {
		defer stdout.Close()
		lines := bufio.NewScanner(stdout)
		lines.Buffer(nil, mcp.DefaultMaxLineLength)
		for lines.Scan() {
			line := lines.Bytes()
			if !json.Valid(line) || !gjson.GetBytes(line, "jsonrpc").Exists() {
				continue
			}
			if _, err := fmt.Fprintf(pipe, "%s\n", line); err != nil {
				return
			}
		}
		_ = pipe.CloseWithError(lines.Err())
	}()
	return messages
}

// withHeaders adds a server's headers to the requests that go to that server's host, and refuses any other request.
type withHeaders struct {
	url     string
	headers map[string]string
}

func (t withHeaders) RoundTrip(r *http.Request) (*http.Response, error) {
	if own, err := url.Parse(t.url); err != nil || own.Host != r.URL.Host || own.Scheme != r.URL.Scheme {
		return nil, errors.New("the server named another host")
	}

	r = r.Clone(r.Context())
	for name, value := range t.headers {
		r.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(r)
}

// explain returns the error for a server that did not start. It ends the server first, so that its stderr is complete.
func (s *server) explain(err error, secrets secret.Set) error {
	s.close()
	cause := cmp.Or(s.stderr.LastLine(), secrets.Line(err.Error(), 300))
	return fault.New(fault.MCP, "MCP server %q did not start: %s", text.Line(s.name, 64), cause).
		Try("try it by hand to see why")
}

// Close ends all the servers.
func (servers *Servers) Close() {
	var closing sync.WaitGroup
	for _, s := range servers.all {
		closing.Go(s.close)
	}
	closing.Wait()
}

// close may be called twice.
func (s *server) close() {
	ctx, cancel := context.WithTimeout(context.Background(), exitWait)
	defer cancel()
	if session := s.session; session != nil {
		_, _ = blocking.Call(ctx, func() (struct{}, error) { return struct{}{}, session.Close() })
	}
	s.cancel(nil)
	if s.process == nil {
		return
	}

	select {
	case <-s.process.Exited():
	case <-ctx.Done():
	}
	s.process.Stop(exitWait)
	s.process = nil
}
