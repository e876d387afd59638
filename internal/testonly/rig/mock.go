// Package rig is what the tests and the benchmark stand the product on: a mock
// of the Messages API, a scratch login for the real CLI, and a Redis server.
package rig

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
)

// Mock answers as the Messages API on loopback. As an HTTPS proxy it forwards
// nothing, and answers as api.anthropic.com itself.
type Mock struct {
	URL string
	// CA is a PEM file that makes a client trust it.
	CA string

	server      *http.Server
	certificate tls.Certificate

	logPath string
	logMu   sync.Mutex
}

// StartMock logs each request to dir/name.log: its path, credentials and
// other headers of interest on one line, and its body on the next.
func StartMock(dir, name string) (*Mock, error) {
	m := &Mock{
		CA:      filepath.Join(dir, name+".pem"),
		logPath: filepath.Join(dir, name+".log"),
	}
	if err := m.makeCertificate(); err != nil {
		return nil, err
	}
	if err := os.WriteFile(m.logPath, nil, 0o600); err != nil {
		return nil, err
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	m.URL = "http://" + listener.Addr().String()
	m.server = &http.Server{Handler: m, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = m.server.Serve(listener) }()
	return m, nil
}

// Close stops the mock.
func (m *Mock) Close() { _ = m.server.Close() }

func (m *Mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := peekBody(r)
	m.logRequest(r, body)

	switch {
	case r.Method == http.MethodConnect:
		m.tunnel(w)
	case r.URL.Path == "/v1/messages":
		Strict(http.HandlerFunc(answer)).ServeHTTP(w, r)
	case r.URL.Path == "/v1/oauth/token":
		_, _ = io.WriteString(w, renewedLogin)
	case r.URL.Path == "/v1/key": // OpenRouter's report of a key's credit
		_, _ = io.WriteString(w, `{"data":{"limit":10,"limit_remaining":7.5}}`)
	default:
		fail(w, http.StatusForbidden, "permission_error", "not mocked")
	}
}

func (m *Mock) logRequest(r *http.Request, body []byte) {
	m.logMu.Lock()
	defer m.logMu.Unlock()

	file, err := os.OpenFile(m.logPath, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return // the test that reads the log will notice
	}
	defer file.Close()

	header := func(name string) string { return cmp.Or(r.Header.Get(name), "-") }
	_, _ = fmt.Fprintf(file, "%s %s%s auth=%s key=%s extra=%s\n%s\n",
		r.Method, r.Host, r.URL.Path, header("Authorization"), header("X-Api-Key"), header("X-Extra"), body)
}
