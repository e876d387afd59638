// Package rig is what the tests and the benchmark stand the product on: a mock
// of the Messages API, a scratch login for the real CLI, and a Redis server.
package rig

import (
	"bufio"
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// Mock answers as the Messages API on loopback. As an HTTPS proxy it forwards
// nothing, and answers as api.anthropic.com itself.
type Mock struct {
	URL string
	// CA is a PEM file that makes a client trust it.
	CA string

	log         string
	mu          sync.Mutex
	server      *http.Server
	certificate tls.Certificate
}

// StartMock logs each request to dir/name.log: its path, credentials and
// other headers of interest on one line, and its body on the next.
func StartMock(dir, name string) (*Mock, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	m := &Mock{URL: "http://" + listener.Addr().String(), CA: filepath.Join(dir, name+".pem"), log: filepath.Join(dir, name+".log")}
	m.server = &http.Server{Handler: m, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = m.server.Serve(listener) }()
	return m, errors.Join(m.certify(), os.WriteFile(m.log, nil, 0o600))
}

// Close stops the mock.
func (m *Mock) Close() { _ = m.server.Close() }

func (m *Mock) certify() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "mock"}, DNSNames: []string{"api.anthropic.com"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	m.certificate = tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	return os.WriteFile(m.CA, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600)
}

func (m *Mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m.mu.Lock()
	if f, err := os.OpenFile(m.log, os.O_WRONLY|os.O_APPEND, 0); err == nil {
		_, _ = fmt.Fprintf(f, "%s %s%s auth=%s key=%s extra=%s\n%s\n", r.Method, r.Host, r.URL.Path,
			cmp.Or(r.Header.Get("Authorization"), "-"), cmp.Or(r.Header.Get("X-Api-Key"), "-"), cmp.Or(r.Header.Get("X-Extra"), "-"), body)
		_ = f.Close()
	}
	m.mu.Unlock()
	switch {
	case r.Method == http.MethodConnect:
		m.tunnel(w)
	case r.URL.Path == "/v1/messages":
		answer(w, r, body)
	case r.URL.Path == "/v1/key":
		_, _ = io.WriteString(w, `{"data":{"limit":10,"limit_remaining":7.5}}`)
	default:
		fail(w, http.StatusForbidden, "permission_error", "not mocked")
	}
}

func (m *Mock) tunnel(w http.ResponseWriter) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
	secured := tls.Server(bufferedConn{conn, buffered.Reader}, &tls.Config{Certificates: []tls.Certificate{m.certificate}})
	_ = m.server.Serve(&once{secured})
}

type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// once is a listener with a single connection to give.
type once struct{ conn net.Conn }

func (l *once) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}
func (l *once) Close() error   { return nil }
func (l *once) Addr() net.Addr { return &net.TCPAddr{} }

// LoginToken is the access token of the login that LogIn makes up.
const LoginToken = "sk-ant-oat01-login"

// LogIn gives home a made-up subscription that trusts the folder work, and
// returns the variables that keep the real CLI on the mock.
func (m *Mock) LogIn(home, work string) ([]string, error) {
	trusted, _ := json.Marshal(work)
	credentials := fmt.Sprintf(`{"claudeAiOauth":{"accessToken":%q,"refreshToken":"sk-ant-ort01-login","expiresAt":4102444800000,`+
		`"scopes":["user:inference","user:profile"],"subscriptionType":"max"}}`, LoginToken)
	global := fmt.Sprintf(`{"hasCompletedOnboarding":true,"oauthAccount":{"accountUuid":"7e57"},"projects":{%s:{"hasTrustDialogAccepted":true}}}`, trusted)
	return []string{"HTTPS_PROXY=" + m.URL, "NODE_EXTRA_CA_CERTS=" + m.CA, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_MAX_RETRIES=0"},
		errors.Join(os.MkdirAll(home+"/.claude", 0o700), os.WriteFile(home+"/.claude/.credentials.json", []byte(credentials), 0o600),
			os.WriteFile(home+"/.claude.json", []byte(global), 0o600))
}
