package shared

import (
	"context"
	_ "embed"
	"os"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/slot"
)

// A lease is cut into sixths. It is renewed after each; four without a renewal
// lose it; the fifth is for stopping the work and the last is margin.
const (
	leaseParts     = 6
	partsUntilLost = 4
)

// lease is a slot on the server, which lapses unless it is renewed.
type lease struct {
	client *Client
	// id is the claim to drop on release, or "" if there is none.
	id   string
	lost chan time.Duration
	// stop ends the renewals, and done is closed once they have ended.
	stop context.CancelFunc
	done chan struct{}
}

// newLease starts renewing a claim that was granted. Time runs from when the request
// was sent, which is never later than when the server started counting.
func (c *Client) newLease(claim slot.Claim, asked time.Time) slot.Ticket {
	ctx, stop := context.WithCancel(context.Background())
	l := &lease{
		client: c,
		lost:   make(chan time.Duration, 1),
		stop:   stop,
		done:   make(chan struct{}),
	}
	if !claim.Expires.IsZero() { // a reservation needs no renewal, and outlives its ticket
		close(l.done)
		return l
	}

	l.id = claim.ID
	go l.keepRenewing(ctx, claim, asked)
	return l
}

// keepRenewing returns when ctx ends or the slot is lost.
func (l *lease) keepRenewing(ctx context.Context, claim slot.Claim, renewed time.Time) {
	defer close(l.done)

	part := l.client.Lease / leaseParts
	pause := part
	for {
		deadline := renewed.Add(partsUntilLost * part)
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(pause, time.Until(deadline))):
		}

		asked := time.Now()
		bounded, cancel := context.WithDeadline(ctx, deadline)
		reply, err := l.client.call(bounded, opRenew, claim)
		cancel()

		switch {
		case err == nil && reply[0] == granted:
			renewed = asked
			pause = part
		case err != nil && time.Now().Before(deadline):
			pause = part / 4 // the server may be back soon
		default:
			l.lost <- part / 2 // half a part to stop the worker, and half for its descendants
			return
		}
	}
}

func (l *lease) File() *os.File { return nil }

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
