package shared

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

//go:embed pool.lua
var poolSource string

var poolScript = sync.OnceValue(func() *redis.Script { return redis.NewScript(4, poolSource) })

// The script's operations and answers.
const (
	opTry     = "try"
	opWait    = "wait"
	opRenew   = "renew"
	opRelease = "release"
	opList    = "list"

	granted  = "granted"
	starting = "starting"
	queued   = "queued"
)

// call runs one operation of the script.
func (c *Client) call(ctx context.Context, op string, claim slot.Claim) (reply []string, err error) {
	data, err := json.Marshal(claim)
	if err != nil {
		return nil, err
	}
	ttl := c.Lease
	if !claim.Expires.IsZero() {
		ttl = time.Until(claim.Expires)
	}

	keysAndArgs := []any{
		c.key("holders"), c.key("waiters"), c.key("queue"), c.key("claims"),
		op, claim.ID, data, c.Lease.Milliseconds(), ttl.Milliseconds(), c.key("bell:"),
	}
	err = c.run(ctx, func(ctx context.Context, conn redis.Conn) (err error) {
		reply, err = redis.Strings(poolScript().DoContext(ctx, conn, keysAndArgs...))
		return err
	})
	return reply, err
}

// Acquire implements slot.Pool.
func (c *Client) Acquire(ctx context.Context, claim slot.Claim, wait time.Duration) (slot.Ticket, error) {
	deadline := time.Now().Add(wait)
	var lastAnswered time.Time
	for {
		asked := time.Now()
		lastTry := !asked.Before(deadline)
		op := opWait
		if lastTry {
			op = opTry
		}

		reply, err := c.call(ctx, op, claim)
		switch {
		case err != nil:
			// A waiter outlasts an outage of up to a lease. A newcomer, never yet answered, is told at once.
			outOfTime := lastTry || time.Since(lastAnswered) > c.Lease
			if outOfTime && ctx.Err() == nil {
				return nil, err
			}
		case reply[0] == granted:
			return c.newLease(claim, asked), nil
		default:
			lastAnswered = asked
			err = c.refusal(claim, reply)
		}

		if lastTry || ctx.Err() != nil || isNested(err) {
			if wait > 0 {
				_ = c.Drop(claim.ID) // or its place in the queue lapses by itself
			}
			return nil, err
		}
		c.sleep(ctx, claim.ID, min(time.Until(deadline), c.Lease/leaseParts, time.Second))
	}
}

// isNested reports whether a claim was kept out by its own ancestors, so that no wait can help.
func isNested(err error) bool {
	full, ok := errors.AsType[*slot.Full](err)
	return ok && full.Nested
}

// refusal reads the reply "starting", or "full" with the index of the limit and then its holders.
func (c *Client) refusal(claim slot.Claim, reply []string) error {
	if reply[0] == starting {
		const format = "the shared server %s has just started, and admits nobody for one lease (%s)"
		return fault.New(fault.Cap, format, c.Address, text.Span(c.Lease)).Try("try again later, or use --wait")
	}

	i, _ := strconv.Atoi(reply[1])
	full := &slot.Full{Limit: claim.Limits[i], Holders: reply[2:]}
	full.MarkNested(claim.Ancestors)
	return full
}

// sleep waits to be woken by a release. A lapsed lease wakes nobody, hence the limit.
func (c *Client) sleep(ctx context.Context, id string, limit time.Duration) {
	limit = max(limit, 10*time.Millisecond) // 0 would mean for ever
	_, err := c.do(ctx, "BLPOP", c.key("bell:"+id), limit.Seconds())
	if err != nil && ctx.Err() == nil {
		time.Sleep(limit / 4) // do not spin while the server is down
	}
}

// List implements slot.Pool.
func (c *Client) List() ([]slot.Entry, error) {
	reply, err := c.call(context.Background(), opList, slot.Claim{})
	if err != nil {
		return nil, err
	}

	// The reply is pairs of a state and a claim.
	var entries []slot.Entry
	for i := 0; i+1 < len(reply); i += 2 {
		e := slot.Entry{Queued: reply[i] == queued}
		if json.Unmarshal([]byte(reply[i+1]), &e.Claim) == nil {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// Drop implements slot.Pool.
func (c *Client) Drop(id string) error {
	_, err := c.call(context.Background(), opRelease, slot.Claim{ID: id})
	return err
}
