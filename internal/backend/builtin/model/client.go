package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/lane"
)

const (
	// maxResponse is far above any one message, even with an event for each token.
	maxResponse = 128 * text.MiB
	maxError    = 64 * text.KiB
	// drainWait is how long the end of a response is waited for, so that the connection can be reused.
	drainWait = 100 * time.Millisecond
)

// protocol is what differs between the three wire protocols.
type protocol interface {
	path() string
	// encode returns the request's body, for json.Marshal.
	encode(e *Endpoint, r Request) any
	newParser() parser
	// adaptTo reports whether later requests will be encoded differently, so as to avoid the refusal.
	adaptTo(r *refusal) bool
	// withoutThinking returns a message's raw parts, less the thinking that Claude has bound to the conversation.
	withoutThinking(raw []json.RawMessage) []json.RawMessage
}

// parser gathers one response's events.
type parser interface {
	// add takes an event's data, which is JSON. It reports whether the event closes the response.
	add(data []byte) (closed bool, err error)
	// reply returns the message. Even with an error it has the Bill so far.
	reply() (Reply, error)
}

// Client talks to one endpoint. It repeats a request only in a form that the provider has asked for: the caller does
// any other retrying.
type Client struct {
	// Heard is called whenever a part of a response arrives, on the goroutine that asked.
	Heard func()

	endpoint Endpoint
	protocol protocol
	http     *http.Client
	secrets  secret.Set
}

// New returns a client whose errors show none of the secrets.
func New(endpoint Endpoint, secrets secret.Set) *Client {
	return &Client{
		Heard:    func() {},
		endpoint: endpoint,
		protocol: protocolOf(endpoint.Wire),
		http:     &http.Client{CheckRedirect: StayPut},
		secrets:  secrets,
	}
}

func protocolOf(wire lane.WireAPI) protocol {
	switch wire {
	case lane.WireChat:
		return &chat{}
	case lane.WireResponses:
		return &responses{}
	default:
		return messages{}
	}
}

// Paths returns every path that a client requests below its BaseURL.
func Paths(wire lane.WireAPI) []string {
	paths := []string{protocolOf(wire).path()}
	if wire == lane.WireResponses {
		paths = append(paths, compactPath)
	}
	return paths
}

// StayPut is an http.Client's CheckRedirect. A redirect would take the key and the
// data to a host that nobody has allowed.
func StayPut(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// Ask returns the model's next message, whole or not at all. Unless ctx has ended, an
// error is a *Failure, and the Reply then has the Bill as far as it is known.
func (c *Client) Ask(ctx context.Context, r Request) (Reply, error) {
	for {
		reply, err := c.ask(ctx, r)
		refused, isRefusal := errors.AsType[*refusal](err)
		if !isRefusal || refused.status != http.StatusBadRequest || !c.protocol.adaptTo(refused) {
			return reply, c.failure(ctx, err)
		}
	}
}

// WithoutThinking returns the entries less the model's signed thinking. Claude binds that to the system prompt, the
// tools and the messages before it, and refuses the thinking once any of those has changed.
func (c *Client) WithoutThinking(entries []Entry) []Entry {
	if c.endpoint.WantsReasoning {
		return entries
	}

	entries = slices.Clone(entries)
	for i, entry := range entries {
		entries[i].Raw = c.protocol.withoutThinking(slices.Clone(entry.Raw))
	}
	return entries
}

func (c *Client) ask(ctx context.Context, r Request) (Reply, error) {
	p := &countingParser{parser: c.protocol.newParser()}
	body := c.protocol.encode(&c.endpoint, r)
	begun := false
	err := c.post(ctx, c.protocol.path(), body, func(response io.Reader) error {
		begun = true
		return readEvents(response, p)
	})

	reply, replyErr := p.reply()
	reply.Bill.Begun = begun
	reply.Bill.Events = p.events
	if err == nil {
		err = replyErr
	}
	if err != nil {
		return Reply{Bill: reply.Bill}, err
	}
	reply.Role = Assistant
	return reply, nil
}

type countingParser struct {
	parser
	events int64
}

func (p *countingParser) add(data []byte) (bool, error) {
	p.events++
	return p.parser.add(data)
}

// post sends a request and, if the status is 200, passes the response's body to read.
func (c *Client) post(ctx context.Context, path string, body any, read func(io.Reader) error) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer func() {
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err) // or the error would only say that the connection was closed
		}
		cancel(nil)
	}()
	silence := time.AfterFunc(c.endpoint.Patience, func() {
		cancel(fmt.Errorf("it sent nothing for %s", text.Span(c.endpoint.Patience)))
	})
	defer silence.Stop()

	request, err := c.newRequest(ctx, path, body)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	if response.StatusCode != http.StatusOK {
		return refusalIn(response)
	}
	heard := func() {
		silence.Reset(c.endpoint.Patience)
		c.Heard()
	}
	if err := read(&watchedBody{from: response.Body, heard: heard}); err != nil {
		return err
	}

	silence.Reset(drainWait)
	_, _ = io.CopyN(io.Discard, response.Body, maxError)
	return nil
}

func (c *Client) newRequest(ctx context.Context, path string, body any) (*http.Request, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	base, query, hasQuery := strings.Cut(c.endpoint.BaseURL, "?")
	url := strings.TrimSuffix(base, "/") + path
	if hasQuery {
		url += "?" + query
	}

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "chokepoint")
	if c.endpoint.Wire == lane.WireMessages {
		request.Header.Set("Anthropic-Version", anthropicVersion)
	}

	switch key := c.endpoint.Key; {
	case key == "":
	case c.endpoint.KeyHeader == lane.HeaderAPIKey:
		request.Header.Set(lane.HeaderAPIKey, key)
	default:
		request.Header.Set(lane.HeaderBearer, "Bearer "+key)
	}
	return request, nil
}

var errTooLarge = errors.New("its response is over the limit of 128 MiB")

// watchedBody bounds a response, and calls heard after each read.
type watchedBody struct {
	from  io.Reader
	heard func()
	size  int
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	b.heard()

	b.size += n
	if b.size > maxResponse {
		return 0, errTooLarge
	}
	return n, err
}
