// Package shared keeps slots and bank documents on a Redis or Valkey server,
// for all the machines that use one account.
package shared

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// answerWait bounds one exchange, connecting included.
const answerWait = 2 * time.Second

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

func (c *Client) newPool(server *url.URL) *redis.Pool {
	dial := func(ctx context.Context) (redis.Conn, error) {
		return redis.DialURLContext(ctx, server.String(),
			redis.DialReadTimeout(answerWait),
			redis.DialWriteTimeout(answerWait),
			redis.DialTLSHandshakeTimeout(answerWait),
		)
	}
	return &redis.Pool{
		MaxIdle:      2,
		IdleTimeout:  time.Minute,
		DialContext:  dial,
		TestOnBorrow: c.checkIdle,
	}
}

// checkIdle drops each connection from before a failover. It still leads to the
// old primary, while a new one follows the name to the new.
func (c *Client) checkIdle(_ redis.Conn, lastUsed time.Time) error {
	if lastUsed.UnixNano() <= c.demoted.Load() {
		return errors.New("the server has become a replica")
	}
	return nil
}

// exchange is a request and the reading of its answer.
type exchange func(context.Context, redis.Conn) error

// withFailover runs an exchange, and once more on a new connection if a replica turned it down.
func (c *Client) withFailover(ctx context.Context, talk exchange) error {
	once := func() error {
		conn, err := c.pool.GetContext(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		return talk(ctx, conn)
	}

	err := once()
	answer, answered := errors.AsType[redis.Error](err)
	if answered && strings.Contains(string(answer), "READONLY") {
		c.demoted.Store(time.Now().UnixNano())
		return once()
	}
	return err
}

func (c *Client) key(name string) string { return "chokepoint:{" + c.Namespace + "}:" + name }

// run carries out one exchange within answerWait. Its error is a refusal: there is no local fallback.
func (c *Client) run(ctx context.Context, talk exchange) error {
	limited, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()

	err := c.withFailover(limited, talk)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return c.explain(err)
}

// explain turns a failed exchange into a refusal. It takes only the masked text
// of err and does not wrap it, since a server may quote the password.
func (c *Client) explain(err error) *fault.Error {
	var secrets secret.Set
	secrets.AddCredential(c.Password)
	cause := secrets.Mask(err.Error())

	_, answered := errors.AsType[redis.Error](err)
	if answered && !isTemporary(cause) {
		return fault.New(fault.Config, "the shared server %s refused us: %s", c.Address, cause).
			Try("check the [shared] URL, and that its user may run scripts and INFO")
	}

	unreachable := fault.New(fault.Cap, "the shared server %s is unreachable: %s", c.Address, cause).
		Try("try again later")
	unreachable.Transient = true
	return unreachable
}

// isTemporary reports whether a server's error is about its own state, and not our
// request. The protocol has no types for errors, only these words.
func isTemporary(answer string) bool {
	signs := []string{
		"LOADING", "BUSY", "READONLY", "MASTERDOWN", "NOREPLICAS", "CLUSTERDOWN", "TRYAGAIN", "OOM",
		"max number of clients",
	}
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(answer, sign) })
}

// do sends one command.
func (c *Client) do(ctx context.Context, command string, args ...any) (reply any, err error) {
	err = c.run(ctx, func(ctx context.Context, conn redis.Conn) (err error) {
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
		return "", fault.New(fault.Config, "the shared server %s is a replica, and can give no slot", c.Address).
			Try("name the primary in the [shared] URL")
	}
	if strings.Contains(info, "\nmaxmemory:0\r") {
		return "", nil
	}

	_, policy, _ := strings.Cut(info, "maxmemory_policy:")
	_, err = fmt.Sscan(policy, &eviction)
	return eviction, err
}
