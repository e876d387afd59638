// Package shared keeps slots and bank documents on a Redis or Valkey server,
// for all the machines that use one account.
package shared

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

const (
	defaultLease = 30 * time.Second
	// answerWait bounds one exchange, connecting included.
	answerWait = 2 * time.Second
)

// Config is the [shared] table.
type Config struct {
	URL       string          `toml:"url"`
	URLEnv    string          `toml:"url_env"`
	Namespace string          `toml:"namespace"`
	Lease     config.Duration `toml:"lease"`
}

// Validate checks the table.
func (c *Config) Validate() error {
	switch {
	case (c.URL == "") == (c.URLEnv == ""):
		return errors.New("shared: give one of url and url_env")
	case c.URLEnv != "" && !envvar.ValidName(c.URLEnv):
		return errors.New("shared.url_env: must be the name of a variable, not the URL")
	case c.Lease != 0 && time.Duration(c.Lease) < time.Second:
		return errors.New("shared.lease: must be at least 1s")
	case strings.ContainsAny(c.Namespace, "{}"):
		return errors.New("shared.namespace: cannot hold braces")
	}
	return nil
}

// Client talks to the server. It is a slot.Pool and a preflight.Store.
type Client struct {
	// Address is the server's host and port, fit for a message.
	Address   string
	Namespace string
	Lease     time.Duration
	Password  string
	pool      *redis.Pool
	// demoted is when the server last said that it is a replica, in Unix nanoseconds.
	demoted atomic.Int64
}

// Open prepares a client; it connects when first used.
func (c *Config) Open(env envvar.Env) (*Client, error) {
	raw := strings.TrimSpace(cmp.Or(c.URL, env[c.URLEnv]))
	if raw == "" {
		return nil, fault.New(fault.Config, "shared.url_env names %s, which is not set; export the server's URL in it", c.URLEnv)
	}
	// The parser's own errors quote the URL, password and all.
	u, err := url.Parse(raw)
	if err != nil || !slices.Contains([]string{"redis", "rediss", "valkey", "valkeys"}, u.Scheme) || u.Host == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, fault.New(fault.Config, "the [shared] URL is not of the form redis://[user:password@]host:port/db or rediss://, valkey:// or valkeys://; percent-encode a password's punctuation")
	}
	client := &Client{Address: u.Host, Namespace: cmp.Or(c.Namespace, "default"), Lease: cmp.Or(time.Duration(c.Lease), defaultLease)}
	if client.Password, _ = u.User.Password(); client.Password == "" {
		client.Password = u.User.Username() // redis://secret@host
	}

	u.Scheme = strings.Replace(u.Scheme, "valkey", "redis", 1)
	dial := func(ctx context.Context) (redis.Conn, error) {
		return redis.DialURLContext(ctx, u.String(),
			redis.DialReadTimeout(answerWait), redis.DialWriteTimeout(answerWait), redis.DialTLSHandshakeTimeout(answerWait))
	}
	client.pool = &redis.Pool{MaxIdle: 2, IdleTimeout: time.Minute, DialContext: dial, TestOnBorrow: client.checkIdle}
	return client, nil
}

// checkIdle drops each connection from before a failover. It still leads to the
// old primary, while a new one follows the name to the new.
func (c *Client) checkIdle(_ redis.Conn, lastUsed time.Time) error {
	if lastUsed.UnixNano() <= c.demoted.Load() {
		return errors.New("the server has become a replica")
	}
	return nil
}

// try runs an exchange, and once more on a new connection if a replica turned it down.
func (c *Client) try(ctx context.Context, exchange func(context.Context, redis.Conn) error) error {
	once := func() error {
		conn, err := c.pool.GetContext(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		return exchange(ctx, conn)
	}

	err := once()
	if answer, ok := errors.AsType[redis.Error](err); ok && strings.Contains(string(answer), "READONLY") {
		c.demoted.Store(time.Now().UnixNano())
		return once()
	}
	return err
}

func (c *Client) key(name string) string { return "chokepoint:{" + c.Namespace + "}:" + name }

// with runs one exchange. Its error is a refusal: there is no local fallback.
func (c *Client) with(ctx context.Context, wait time.Duration, exchange func(context.Context, redis.Conn) error) error {
	limited, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	err := c.try(limited, exchange)
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var secrets secret.Set
	secrets.AddCredential(c.Password)
	cause := secrets.Mask(err.Error())
	passing := []string{"LOADING", "BUSY", "READONLY", "MASTERDOWN", "NOREPLICAS", "CLUSTERDOWN", "TRYAGAIN", "OOM", "max number of clients"}
	if _, answered := errors.AsType[redis.Error](err); answered && !slices.ContainsFunc(passing, func(s string) bool { return strings.Contains(cause, s) }) {
		return fault.New(fault.Config, "the shared server %s refused us: %s; check the [shared] URL, and that its user may run scripts and INFO", c.Address, cause)
	}
	unreachable := fault.New(fault.Cap, "the shared server %s is unreachable: %s; try again later", c.Address, cause)
	unreachable.Transient = true
	return unreachable
}

func (c *Client) do(ctx context.Context, command string, args ...any) (reply any, err error) {
	err = c.with(ctx, answerWait, func(ctx context.Context, conn redis.Conn) (err error) {
		reply, err = redis.DoContext(conn, ctx, command, args...)
		return err
	})
	return reply, err
}

// Ping checks all that a dispatch needs of the server, and returns its
// eviction policy if its memory is limited.
func (c *Client) Ping(ctx context.Context) (eviction string, err error) {
	if _, err := c.List(); err != nil {
		return "", err
	}
	info, err := redis.String(c.do(ctx, "INFO"))
	if err != nil {
		return "", err
	}
	if strings.Contains(info, "\nrole:slave\r") || strings.Contains(info, "\nrole:replica\r") {
		return "", fault.New(fault.Config, "the shared server %s is a replica, and can give no slot; name the primary in the [shared] URL", c.Address)
	}
	if strings.Contains(info, "\nmaxmemory:0\r") {
		return "", nil
	}

	_, policy, _ := strings.Cut(info, "maxmemory_policy:")
	_, err = fmt.Sscan(policy, &eviction)
	return eviction, err
}
