package shared

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"os"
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

// A lease is cut into sixths. It is renewed after each; four without a renewal
// lose it; the fifth is for stopping the work and the last is margin.
const (
	leaseParts = 6
	giveUpPart = 4
)

func (c *Client) call(ctx context.Context, op string, claim slot.Claim) (reply []string, err error) {
	data, err := json.Marshal(claim)
	if err != nil {
		return nil, err
	}
	ttl := c.Lease
	if !claim.Expires.IsZero() {
		ttl = time.Until(claim.Expires)
	}
	err = c.with(ctx, answerWait, func(ctx context.Context, conn redis.Conn) (err error) {
		reply, err = redis.Strings(poolScript().DoContext(ctx, conn, c.key("holders"), c.key("waiters"), c.key("queue"), c.key("claims"),
			op, claim.ID, data, c.Lease.Milliseconds(), ttl.Milliseconds(), c.key("bell:")))
		return err
	})
	return reply, err
}

// Acquire implements slot.Pool.
func (c *Client) Acquire(ctx context.Context, claim slot.Claim, wait time.Duration) (slot.Ticket, error) {
	deadline := time.Now().Add(wait)
	var answered time.Time
	for {
		op, asked := opTry, time.Now()
		if asked.Before(deadline) {
			op = opWait
		}
		reply, err := c.call(ctx, op, claim)
		if err == nil && reply[0] == granted {
			return c.keep(claim, asked), nil
		}
		if err != nil && (ctx.Err() == nil && (op == opTry || time.Since(answered) > c.Lease)) {
			return nil, err // a waiter outlasts a brief outage, and a newcomer is told at once
		}
		if err == nil {
			answered, err = asked, c.refusal(claim, reply)
		}
		if full, ok := errors.AsType[*slot.Full](err); op == opTry || ctx.Err() != nil || ok && full.Nested {
			if wait > 0 {
				_ = c.Drop(claim.ID) // or its place in the queue lapses by itself
			}
			return nil, err
		}
		c.sleep(ctx, claim.ID, min(time.Until(deadline), c.Lease/leaseParts, time.Second))
	}
}

func (c *Client) refusal(claim slot.Claim, reply []string) error {
	if reply[0] == starting {
		return fault.New(fault.Cap, "the shared server %s has just started, and admits nobody for one lease (%s); try again later, or use --wait",
			c.Address, text.Span(c.Lease))
	}
	i, _ := strconv.Atoi(reply[1])
	full := &slot.Full{Limit: claim.Limits[i], Holders: reply[2:]}
	full.MarkNested(claim.Ancestors)
	return full
}

// sleep waits to be woken by a release. A lapsed lease wakes nobody, hence the limit.
func (c *Client) sleep(ctx context.Context, id string, limit time.Duration) {
	limit = max(limit, 10*time.Millisecond) // 0 would mean for ever
	if _, err := c.do(ctx, "BLPOP", c.key("bell:"+id), limit.Seconds()); err != nil && ctx.Err() == nil {
		time.Sleep(limit / 4)
	}
}

// List implements slot.Pool.
func (c *Client) List() ([]slot.Entry, error) {
	reply, err := c.call(context.Background(), opList, slot.Claim{})
	var entries []slot.Entry
	for i := 0; i+1 < len(reply); i += 2 {
		e := slot.Entry{Queued: reply[i] == queued}
		if json.Unmarshal([]byte(reply[i+1]), &e.Claim) == nil {
			entries = append(entries, e)
		}
	}
	return entries, err
}

// Drop implements slot.Pool.
func (c *Client) Drop(id string) error {
	_, err := c.call(context.Background(), opRelease, slot.Claim{ID: id})
	return err
}

type lease struct {
	client *Client
	id     string
	lost   chan time.Duration
	stop   context.CancelFunc
	done   chan struct{}
}

// keep renews the lease in the background. Time runs from when a request was
// sent, which is never later than when the server started counting.
func (c *Client) keep(claim slot.Claim, renewed time.Time) slot.Ticket {
	ctx, stop := context.WithCancel(context.Background())
	l := &lease{client: c, id: claim.ID, lost: make(chan time.Duration, 1), stop: stop, done: make(chan struct{})}
	if !claim.Expires.IsZero() {
		l.id = "" // a reservation outlives its ticket
		close(l.done)
		return l
	}
	part := c.Lease / leaseParts
	go func() {
		defer close(l.done)
		for pause := part; ; {
			giveUp := renewed.Add(giveUpPart * part)
			select {
			case <-ctx.Done():
				return
			case <-time.After(min(pause, time.Until(giveUp))):
			}
			asked := time.Now()
			bounded, cancel := context.WithDeadline(ctx, giveUp)
			reply, err := c.call(bounded, opRenew, claim)
			cancel()
			switch {
			case err == nil && reply[0] == granted:
				renewed, pause = asked, part
			case err == nil || !time.Now().Before(giveUp):
				l.lost <- part / 2 // for the worker, and again for its descendants
				return
			default:
				pause = part / 4
			}
		}
	}()
	return l
}

func (l *lease) File() *os.File             { return nil }
func (l *lease) Lost() <-chan time.Duration { return l.lost }

// Leave need not wait for the lease to lapse.
func (l *lease) Leave() { l.Release() }

func (l *lease) Release() {
	l.stop()
	<-l.done
	if l.id != "" {
		_ = l.client.Drop(l.id) // or it lapses by itself
		l.id = ""
	}
}
