// Package proxy is a sandbox's one way out. It runs in the supervisor, which so can keep the provider's key.
package proxy

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/netutil"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

// Port is the proxy's, on the sandbox's own loopback.
const Port = 3128

// URL is the proxy as the sandbox sees it.
const URL = "http://127.0.0.1:3128"

// Variables lead a program in the sandbox to the proxy, for all but its own servers.
func Variables() envvar.Env {
	env := envvar.Env{"NODE_USE_ENV_PROXY": "1", "CLAUDE_CODE_HTTPS_PROXY": "", "CLAUDE_CODE_HTTP_PROXY": ""}
	for name, value := range map[string]string{
		"HTTPS_PROXY": URL, "HTTP_PROXY": URL, "ALL_PROXY": "", "NO_PROXY": "localhost,127.0.0.1,::1",
	} {
		env[name] = value
		env[strings.ToLower(name)] = value
	}
	return env
}

// JavaOptions do for Java what Variables do for other programs. The last is for Maven from 3.9 on.
const JavaOptions = "-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=3128 -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=3128 " +
	"-Daether.connector.http.useSystemProperties=true"

// Proxy serves one sandbox.
type Proxy struct {
	Hosts []Host
	// Provider may be nil.
	Provider *Provider
	// Outside has the user's own proxy and CAs.
	Outside envvar.Env
	// Blocked is told of each host that is refused. It is called concurrently.
	Blocked func(Host)

	upstream  func(*url.URL) (*url.URL, error)
	transport func() *http.Transport
}

// Ports are those that the sandbox must listen on: the proxy's, and each allowed one of this
// machine. Programs go to loopback directly, whatever their proxy.
func (p *Proxy) Ports() []int {
	ports := []int{Port}
	for _, h := range p.Hosts {
		if h.IsLoopback() && !slices.Contains(ports, h.Port) {
			ports = append(ports, h.Port)
		}
	}
	return ports
}

// Serve takes a listener for each of Ports. It returns at once, and serves until ctx ends.
func (p *Proxy) Serve(ctx context.Context, listeners []net.Listener) {
	p.upstream = upstreamOf(p.Outside)
	p.transport = sync.OnceValue(func() *http.Transport { return p.newTransport(ctx) })

	server := &http.Server{
		Handler:     p,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    log.New(io.Discard, "", 0),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(netutil.LimitListener(listeners[0], maxConnections)) }()

	for i, port := range p.Ports()[1:] {
		at := slices.IndexFunc(p.Hosts, func(h Host) bool { return h.IsLoopback() && h.Port == port })
		go p.relay(ctx, netutil.LimitListener(listeners[i+1], maxConnections), p.Hosts[at])
	}
}

// maxConnections keeps a sandbox from using up the supervisor's descriptors. More wait their turn.
const maxConnections = 256

func (p *Proxy) relay(ctx context.Context, listener net.Listener, to Host) {
	for {
		inner, err := listener.Accept()
		if err != nil {
			return
		}

		go func() {
			defer inner.Close()
			if outer, err := p.dial(ctx, to); err == nil {
				join(ctx, inner, inner, outer)
			}
		}()
	}
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodConnect:
		if host, allowed := p.admit(w, r.URL.Host); allowed {
			p.tunnel(w, r, host)
		}
	case r.URL.Scheme == "http":
		if _, allowed := p.admit(w, net.JoinHostPort(r.URL.Hostname(), cmp.Or(r.URL.Port(), "80"))); allowed {
			p.forwarder(func(*httputil.ProxyRequest) {}).ServeHTTP(w, r)
		}
	case p.Provider != nil && !r.URL.IsAbs():
		p.toProvider(w, r)
	default:
		http.Error(w, "chokepoint: this is the proxy of a confined run", http.StatusNotFound)
	}
}

// admit answers a request for a host that is not allowed.
func (p *Proxy) admit(w http.ResponseWriter, address string) (host Host, allowed bool) {
	host, err := ParseHost(address)
	if err != nil || strings.HasPrefix(host.Name, "*") {
		http.Error(w, "chokepoint: that is no host", http.StatusBadRequest)
		return host, false
	}
	if slices.ContainsFunc(p.Hosts, func(h Host) bool { return h.Covers(host) }) {
		return host, true
	}

	p.Blocked(host)
	http.Error(w, "chokepoint: this run is confined, and may not reach "+host.String(), http.StatusForbidden)
	return host, false
}

func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request, to Host) {
	outer, err := p.connect(r.Context(), to)
	if err != nil {
		http.Error(w, "chokepoint: "+err.Error(), http.StatusBadGateway)
		return
	}
	inner, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = outer.Close()
		return
	}

	_, _ = io.WriteString(inner, "HTTP/1.1 200 OK\r\n\r\n") // if it has gone, join ends at once
	join(r.Context(), io.MultiReader(io.LimitReader(buffered, int64(buffered.Reader.Buffered())), inner), inner, outer)
}

// join copies both ways until the outer side ends, or ctx. from reads the inner side.
func join(ctx context.Context, from io.Reader, inner, outer net.Conn) {
	defer inner.Close()
	defer outer.Close()
	forget := context.AfterFunc(ctx, func() { _ = outer.Close() })
	defer forget()

	go func() {
		_, _ = io.Copy(outer, from)
		if half, can := outer.(interface{ CloseWrite() error }); can {
			_ = half.CloseWrite() // its answer may be still to come
		}
	}()
	_, _ = io.Copy(inner, outer)
}

// forwarder passes a request on, and its response back as that comes.
func (p *Proxy) forwarder(rewrite func(*httputil.ProxyRequest)) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite:       rewrite,
		Transport:     p.transport(),
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			refuse(w, http.StatusBadGateway, err.Error())
		},
	}
}

// refuse answers in the form that each protocol's clients show.
func refuse(w http.ResponseWriter, status int, message string) {
	quoted, _ := json.Marshal("chokepoint: " + message) // a string always encodes
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"type":"error","error":{"type":"proxy_error","message":%s}}`, quoted)
}
