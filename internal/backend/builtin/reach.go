package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/policy/preset"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// reachLimit is LingTai's timeout for a connection. A proxy gets twice as long, since it makes a connection too.
const reachLimit = 2 * time.Second

// reach refuses a preset whose endpoint cannot be reached. It tries each preset only once.
func (b *Backend) reach(ctx context.Context, p *preset.Preset) error {
	err, known := b.reached[p.Path]
	if !known {
		err = Reach(ctx, p.Lane)
		b.reached[p.Path] = err
	}
	if err == nil {
		return nil
	}
	return fault.New(fault.Lane, "preset %s is unreachable: %v", p.Path, err).
		Try("start its server, or correct base_url").On("preset")
}

// Reach connects to a lane's endpoint as a request would, by way of the user's proxy. It sends nothing there.
func Reach(ctx context.Context, l *lane.Lane) error {
	request, err := http.NewRequest(http.MethodHead, baseURL(l), nil)
	if err != nil {
		return errors.New("base_url is not a URL")
	}
	proxy, err := http.ProxyFromEnvironment(request)
	switch {
	case err != nil:
		return errors.New("the proxy's address is not a URL")
	case proxy == nil:
		return connect(ctx, request.URL)
	case request.URL.Scheme == "https" && strings.HasPrefix(proxy.Scheme, "http"):
		return tunnel(ctx, request, proxy)
	}
	return connect(ctx, proxy) // only a CONNECT tunnel tells whether the proxy reaches the endpoint
}

func connect(ctx context.Context, u *url.URL) error {
	dialer := net.Dialer{Timeout: reachLimit}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme)))
	if err != nil {
		return err
	}
	return conn.Close()
}

// tunnel asks the proxy for a tunnel to the request's host, and stops once the proxy has answered CONNECT.
func tunnel(ctx context.Context, request *http.Request, proxy *url.URL) error {
	ctx, cancel := context.WithTimeout(ctx, 2*reachLimit)
	defer cancel()

	opened := errors.New("the tunnel is open")
	transport := &http.Transport{
		Proxy: http.ProxyURL(proxy),
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("status %d", response.StatusCode)
			}
			return opened
		},
	}

	_, err := transport.RoundTrip(request.WithContext(ctx))
	if errors.Is(err, opened) {
		return nil
	}
	return fmt.Errorf("the proxy at %s gave no tunnel to %s: %w", proxy.Host, request.URL.Host, err)
}
