package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/runs/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

type serveStatus struct {
	Listening bool        `json:"listening"`
	URL       string      `json:"url,omitempty"`
	PID       int         `json:"pid,omitempty"`
	Since     state.Stamp `json:"since,omitempty"`
	inbox.Counters
}

type serveFlags struct {
	bind, cert, key string
	remote, status  bool
}

func (a *app) serve() *command {
	f := serveFlags{bind: "127.0.0.1:8585"}
	return &command{
		name: "serve", summary: "take callbacks over HTTP: POST /callback/NICK with X-Api-Token", example: "chokepoint serve --bind 127.0.0.1:8585",
		options: []*option{
			word("bind", "ADDRESS", "where to listen (default 127.0.0.1:8585)", &f.bind),
			toggle("allow-remote", "permit an address that is not loopback; it needs TLS too", &f.remote),
			word("tls-cert", "FILE", "serve HTTPS with this certificate", &f.cert), word("tls-key", "FILE", "and this key", &f.key),
			toggle("status", "tell whether a server listens, and its counters", &f.status), a.jsonOption(),
		},
		run: func([]string) error {
			statusSocket := filepath.Join(state.Locate(a.env).Runtime, "serve.sock")
			if f.status {
				return a.serveStatus(statusSocket)
			}
			h, err := a.guardedHost()
			if err != nil {
				return err
			}
			listener, url, err := f.listen()
			if err != nil {
				return err
			}
			defer listener.Close()
			return a.runGateway(h, listener, url, statusSocket)
		},
	}
}

func (f serveFlags) listen() (net.Listener, string, error) {
	addr, err := net.ResolveTCPAddr("tcp", f.bind)
	secure := f.cert != "" || f.key != ""
	if err != nil {
		return nil, "", fmt.Errorf("--bind: %w; give HOST:PORT", err)
	} else if !addr.IP.IsLoopback() && (!f.remote || !secure) {
		return nil, "", fault.New(fault.Policy, "%s is not loopback, so it needs --allow-remote, --tls-cert and --tls-key; an SSH tunnel needs none", f.bind)
	}
	var certificate tls.Certificate
	if secure {
		if certificate, err = tls.LoadX509KeyPair(f.cert, f.key); err != nil {
			return nil, "", fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, "", fmt.Errorf("%w; choose another --bind", err)
	} else if secure {
		return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}}), "https://" + listener.Addr().String(), nil
	}
	return listener, "http://" + listener.Addr().String(), nil
}

func (a *app) runGateway(h *host.Host, listener net.Listener, url, statusSocket string) error {
	ctx := a.interruptible()
	gateway := &inbox.Gateway{Tokens: inbox.TokensIn(h.Dirs), Socket: h.SocketOf}
	asker, err := inbox.Listen(statusSocket)
	if err != nil {
		return host.StateError(err)
	}
	defer asker.Close()
	go func(since state.Stamp) {
		for conn, err := asker.Accept(); err == nil; conn, err = asker.Accept() {
			_ = json.NewEncoder(conn).Encode(serveStatus{true, url, os.Getpid(), since, gateway.Counters()}) // the asker may have gone
			_ = conn.Close()
		}
	}(state.Now())
	server := &http.Server{
		Handler: gateway, ReadTimeout: inbox.StallLimit, WriteTimeout: 5 * inbox.StallLimit, IdleTimeout: time.Minute,
		MaxHeaderBytes: 8 * text.KiB, ErrorLog: log.New(io.Discard, "", 0),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	a.say("listening on " + url)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_ = server.Shutdown(grace) // a sender who is still stalling gets no answer
	return nil
}

func (a *app) serveStatus(socket string) error {
	var s serveStatus
	if conn, err := net.DialTimeout("unix", socket, time.Second); err == nil {
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(time.Second))
		_ = json.NewDecoder(conn).Decode(&s) // one that does not answer is not listening
	}
	if !s.Listening {
		return cmp.Or(a.answer(s, ""), errors.New("nothing is listening; start chokepoint serve"))
	}
	return a.answer(s, "listening on %s (pid %d) since %s\naccepted=%d refused=%d unauthorized=%d\n", s.URL, s.PID, s.Since, s.Accepted, s.Refused, s.Unauthorized)
}
