// Package serve takes callbacks over HTTP, and passes each to its run's socket.
package serve

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const shutdownWait = 5 * time.Second

// Options say where to listen.
type Options struct {
	Bind string
	// AllowRemote permits an address that is not loopback, given TLS too.
	AllowRemote bool
	CertFile    string
	KeyFile     string
}

// Status is what a server says of itself.
type Status struct {
	Listening bool        `json:"listening"`
	URL       string      `json:"url,omitempty"`
	PID       int         `json:"pid,omitempty"`
	Since     state.Stamp `json:"since,omitempty"`
	inbox.Counters
}

// Run serves until ctx ends. It calls listening once it is.
func Run(ctx context.Context, config *policy.Config, o Options, listening func(url string)) error {
	listener, url, err := o.listen()
	if err != nil {
		return err
	}
	defer listener.Close()

	statusListener, err := inbox.Listen(statusSocket(config.Dirs))
	if err != nil {
		return state.Explain(err)
	}
	defer statusListener.Close()

	gateway := &inbox.Gateway{Tokens: inbox.TokensIn(config.Dirs), Socket: runs.Track(config).SocketOf}
	go tellStatus(statusListener, gateway, Status{Listening: true, URL: url, PID: os.Getpid(), Since: state.Now()})

	server := &http.Server{
		Handler:        gateway,
		ReadTimeout:    inbox.StallLimit,
		WriteTimeout:   5 * inbox.StallLimit,
		IdleTimeout:    time.Minute,
		MaxHeaderBytes: 8 * text.KiB,
		ErrorLog:       log.New(io.Discard, "", 0),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	listening(url)

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	grace, cancel := context.WithTimeout(context.Background(), shutdownWait)
	defer cancel()
	_ = server.Shutdown(grace) // a sender who is still stalling gets no answer
	return nil
}

func (o Options) listen() (listener net.Listener, url string, err error) {
	address, err := net.ResolveTCPAddr("tcp", o.Bind)
	if err != nil {
		return nil, "", fmt.Errorf("--bind: %w; give HOST:PORT", err)
	}
	secure, err := o.tlsConfig(address)
	if err != nil {
		return nil, "", err
	}

	listener, err = net.ListenTCP("tcp", address)
	if err != nil {
		return nil, "", fmt.Errorf("%w; choose another --bind", err)
	}
	if secure == nil {
		return listener, "http://" + listener.Addr().String(), nil
	}
	return tls.NewListener(listener, secure), "https://" + listener.Addr().String(), nil
}

// tlsConfig is nil for plain HTTP, which only loopback may have.
func (o Options) tlsConfig(address *net.TCPAddr) (*tls.Config, error) {
	wantsTLS := o.CertFile != "" || o.KeyFile != ""
	mayBeRemote := o.AllowRemote && wantsTLS
	if !address.IP.IsLoopback() && !mayBeRemote {
		return nil, fault.New(fault.Policy,
			"%s is not loopback, so it needs --allow-remote, --tls-cert and --tls-key; an SSH tunnel needs none",
			o.Bind)
	}
	if !wantsTLS {
		return nil, nil
	}

	certificate, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}}, nil
}

func statusSocket(dirs state.Dirs) string { return filepath.Join(dirs.Runtime, "serve.sock") }

func tellStatus(listener net.Listener, gateway *inbox.Gateway, status Status) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}

		status.Counters = gateway.Counters()
		_ = json.NewEncoder(conn).Encode(status) // the asker may have gone
		_ = conn.Close()
	}
}

// AskStatus asks the server of this machine. One that does not answer is not listening.
func AskStatus(dirs state.Dirs) Status {
	var status Status
	conn, err := net.DialTimeout("unix", statusSocket(dirs), time.Second)
	if err != nil {
		return status
	}
	defer conn.Close()

	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_ = json.NewDecoder(conn).Decode(&status)
	return status
}
