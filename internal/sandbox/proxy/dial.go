package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const dialLimit = 30 * time.Second

// upstreamOf returns the user's own proxy for a URL, or nil. As in Claude Code, lower case wins.
func upstreamOf(env envvar.Env) func(*url.URL) (*url.URL, error) {
	get := func(name string) string { return cmp.Or(env[strings.ToLower(name)], env[name]) }
	config := httpproxy.Config{HTTPSProxy: get("HTTPS_PROXY"), HTTPProxy: get("HTTP_PROXY"), NoProxy: get("NO_PROXY")}
	return config.ProxyFunc()
}

// dial goes to a host directly. A name that a wildcard allows may be anybody's, so none
// may lead to this machine, or to a cloud's metadata service, unless that was plainly meant.
func (p *Proxy) dial(ctx context.Context, to Host) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialLimit}
	if _, err := netip.ParseAddr(to.Name); err != nil && !to.IsLoopback() && !p.isOurs(to) {
		dialer.Control = func(_, resolved string, _ syscall.RawConn) error { return checkResolved(resolved) }
	}
	return dialer.DialContext(ctx, "tcp", to.address())
}

// isOurs reports whether the config or the user's environment names a host: the provider, or a proxy.
func (p *Proxy) isOurs(h Host) bool {
	if p.Provider != nil && strings.EqualFold(p.Provider.URL.Hostname(), h.Name) {
		return true
	}
	return slices.ContainsFunc([]string{"http", "https"}, func(scheme string) bool {
		via, _ := p.upstream(&url.URL{Scheme: scheme, Host: "example.invalid"})
		return via != nil && strings.EqualFold(via.Hostname(), h.Name)
	})
}

// checkResolved sees the very address that is about to be dialled.
func checkResolved(resolved string) error {
	address, err := netip.ParseAddrPort(resolved)
	ip := address.Addr().Unmap()
	if err != nil || ip.IsLoopback() || ip.IsLinkLocalUnicast() || ip.IsUnspecified() {
		return errors.New("the name leads to loopback or a link-local address")
	}
	return nil
}

// connect opens a tunnel to a host, through the user's own proxy if that is for it.
func (p *Proxy) connect(ctx context.Context, to Host) (net.Conn, error) {
	via, err := p.upstream(&url.URL{Scheme: "https", Host: to.address()})
	hasOtherScheme := via != nil && via.Scheme != "http" && via.Scheme != "https"
	switch {
	case err != nil || hasOtherScheme:
		return nil, errors.New("HTTPS_PROXY is not an http or https URL")
	case via == nil:
		return p.dial(ctx, to)
	}

	dialer := net.Dialer{Timeout: dialLimit}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), via.Scheme)))
	if err != nil {
		return nil, err
	}
	if via.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: via.Hostname(), RootCAs: p.roots()})
	}

	if err := askForTunnel(conn, via, to); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the proxy at %s gave no tunnel: %w", via.Host, err)
	}
	return conn, nil
}

func askForTunnel(conn net.Conn, via *url.URL, to Host) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Host: to.address()}, Header: http.Header{}}
	if via.User != nil {
		password, _ := via.User.Password()
		login := base64.StdEncoding.EncodeToString([]byte(via.User.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+login)
	}

	_ = conn.SetDeadline(time.Now().Add(dialLimit))
	if err := request.Write(conn); err != nil {
		return err
	}
	// A byte at a time, since what follows the answer is the tunnel's.
	response, err := http.ReadResponse(bufio.NewReader(byteReader{conn}), request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d", response.StatusCode)
	}
	return conn.SetDeadline(time.Time{})
}

type byteReader struct{ from io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.from.Read(p[:min(1, len(p))]) }

// newTransport is for the requests that we make ourselves. Its connections end with ctx.
func (p *Proxy) newTransport(ctx context.Context) *http.Transport {
	t := &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) { return p.upstream(r.URL) },
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			to, err := ParseHost(address)
			if err != nil {
				return nil, err
			}
			return p.dial(ctx, to)
		},
		TLSClientConfig:     &tls.Config{RootCAs: p.roots()},
		TLSHandshakeTimeout: dialLimit,
		ForceAttemptHTTP2:   true,
	}
	context.AfterFunc(ctx, t.CloseIdleConnections)
	return t
}

// roots adds to the system's the CAs that Claude Code would trust. nil stands for the system's alone.
func (p *Proxy) roots() *x509.CertPool {
	extra, err := text.ReadFound(p.Outside["NODE_EXTRA_CA_CERTS"], 16*text.MiB)
	if err != nil {
		return nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM(extra)
	return pool
}
