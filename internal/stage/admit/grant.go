package admit

import (
	"context"
	"os"
	"sync/atomic"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

// Grant is what an admitted run holds. Release must be called, and last of all:
// the slot comes free only once the run's record is written.
type Grant struct {
	Funds
	// Queued is true if the run had to wait at all. Waited is how long its admission took.
	Queued bool
	Waited time.Duration

	ticket slot.Ticket
	// lease ends if the slot can no longer be kept, or is released.
	lease    context.Context
	endLease context.CancelCauseFunc
	// grace is a time.Duration, which a lost lease shortens.
	grace atomic.Int64
}

func newGrant(ticket slot.Ticket) *Grant {
	g := &Grant{}
	g.grace.Store(int64(supervise.Grace))
	g.lease, g.endLease = context.WithCancelCause(context.Background())
	g.hold(ticket)
	return g
}

func (g *Grant) hold(ticket slot.Ticket) {
	g.ticket = ticket
	if lost := ticket.Lost(); lost != nil {
		go g.watchLease(lost)
	}
}

func (g *Grant) watchLease(lost <-chan time.Duration) {
	select {
	case <-g.lease.Done():
	case left := <-lost:
		g.grace.Store(int64(min(left, supervise.Grace)))
		g.endLease(fault.New(fault.Lease,
			"the slot's lease could not be renewed, so the run was stopped before another host could take it").
			Try("check the shared server"))
	}
}

// Bind returns a context that also ends when the slot is lost.
func (g *Grant) Bind(ctx context.Context) context.Context {
	if g.ticket.Lost() == nil {
		return ctx
	}

	bound, cancel := context.WithCancelCause(ctx)
	if g.lease.Err() != nil {
		cancel(context.Cause(g.lease))
	}
	context.AfterFunc(g.lease, func() { cancel(context.Cause(g.lease)) })
	return bound
}

// Slot returns the slot's file, or nil. The slot stays taken for as long as any process has the file open.
func (g *Grant) Slot() *os.File { return g.ticket.File() }

// Grace is how long the run's program may take to stop.
func (g *Grant) Grace() time.Duration { return time.Duration(g.grace.Load()) }

// Leave gives up the slot as if this process had died, so that a later command closes the run's record.
func (g *Grant) Leave() { g.ticket.Leave() }

// Release frees the slot.
func (g *Grant) Release() {
	g.endLease(nil)
	g.ticket.Release()
}

// Funds is the bank's part of a grant.
type Funds struct {
	// BudgetUSD is the most that the run may cost, or 0 for no limit.
	BudgetUSD float64
	// Subscription is nil unless a subscription pays for the run.
	Subscription *preflight.Subscription

	// reserved is nil unless the lane has a daily ceiling.
	reserved *preflight.Grant
	waited   time.Duration
}

// ReservedUSD is what a daily ceiling holds for the run, or 0.
func (f Funds) ReservedUSD() float64 {
	if f.reserved == nil {
		return 0
	}
	return f.reserved.USD
}

// Settle tells a daily ceiling what the run really cost. Until then the whole reservation counts as spent.
func (f Funds) Settle(costUSD float64) error {
	if f.reserved == nil {
		return nil
	}
	return f.reserved.Settle(costUSD)
}

// Refund is Settle for a run that never started.
func (f Funds) Refund() {
	_ = f.Settle(0) // on failure the whole reservation counts as spent, which is the safe side
}
