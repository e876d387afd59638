package proxy

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// DummyKey is what a sandbox has in place of the provider's key.
const DummyKey = "confined-run-has-no-key"

const (
	// maxRequest is twice what Anthropic takes.
	maxRequest = 64 * text.MiB
	maxError   = 64 * text.KiB
)

// Provider is a keyed lane's endpoint. The sandbox speaks plain HTTP to the proxy, which adds the key.
type Provider struct {
	// URL is the endpoint's base, and Paths are all that may be asked for below it.
	URL   *url.URL
	Paths []string
	Key   string

	// Admit, before each request, returns why it must not be made, or nil.
	Admit func() error
	// Watch returns where a copy of a response goes. It is closed at its end. model is the one that was asked for.
	Watch func(model, contentType string) io.WriteCloser
}

// BaseURL is the endpoint as the sandbox sees it.
func (p *Provider) BaseURL() string { return URL + strings.TrimRight(p.URL.Path, "/") }

func (p *Proxy) toProvider(w http.ResponseWriter, r *http.Request) {
	provider := p.Provider
	path, isBelow := strings.CutPrefix(r.URL.EscapedPath(), strings.TrimRight(provider.URL.EscapedPath(), "/"))
	if r.Method != http.MethodPost || !isBelow || !slices.Contains(provider.Paths, path) {
		refuse(w, http.StatusNotFound, "a confined run may ask its provider only for messages")
		return
	}
	if err := provider.Admit(); err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}

	// Unless the body has been read whole, the server may cut a response that has begun.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		refuse(w, http.StatusRequestEntityTooLarge, "the request is over the limit of "+text.Size(maxRequest))
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	r.ContentLength = int64(len(body))
	r.TransferEncoding = nil

	forwarder := p.forwarder(provider.rewrite)
	model := gjson.GetBytes(body, "model").Str
	forwarder.ModifyResponse = func(response *http.Response) error { return provider.inspect(model, response) }
	forwarder.ServeHTTP(w, r)
}

func (p *Provider) rewrite(r *httputil.ProxyRequest) {
	out := r.Out
	out.URL.Scheme = p.URL.Scheme
	out.URL.Host = p.URL.Host
	out.URL.RawQuery = cmp.Or(p.URL.RawQuery, out.URL.RawQuery)
	out.Host = ""
	out.Header.Del("Accept-Encoding") // the transport then asks and unpacks by itself, and Watch gets plain text

	// Whatever credential came, only the lane's own goes. Another account's could carry data off.
	for header, prefix := range map[string]string{"Authorization": "Bearer ", "X-Api-Key": ""} {
		given := out.Header.Get(header) != ""
		out.Header.Del(header)
		if given && p.Key != "" {
			out.Header.Set(header, prefix+p.Key)
		}
	}
}

// inspect has a response counted, and takes the key out of an error that quotes it.
func (p *Provider) inspect(model string, response *http.Response) error {
	body := response.Body
	if response.StatusCode == http.StatusOK {
		watcher := p.Watch(model, response.Header.Get("Content-Type"))
		response.Body = watched{io.TeeReader(body, watcher), []io.Closer{watcher, body}}
		return nil
	}

	said, err := io.ReadAll(io.LimitReader(body, maxError))
	var key secret.Set
	key.AddCredential(p.Key)
	response.Body = watched{strings.NewReader(key.Mask(string(said))), []io.Closer{body}}
	response.Header.Del("Content-Length")
	return err
}

type watched struct {
	io.Reader
	closers []io.Closer
}

func (w watched) Close() (err error) {
	for _, c := range w.closers {
		err = errors.Join(err, c.Close())
	}
	return err
}
