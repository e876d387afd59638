package admit

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

const (
	// blindPause is the sleep for a bank that did not say when it resets.
	blindPause = time.Minute
	// resetMargin allows for a reset time that is in whole seconds.
	resetMargin = time.Second
	// Patience stands in for waiting without limit.
	Patience = 365 * 24 * time.Hour
)

// IsSpent reports whether a problem, which may be nil, ends when the bank resets.
func IsSpent(problem *fault.Error) bool {
	return problem != nil && slices.Contains([]fault.Reason{fault.Bank, fault.UsageLimit, fault.Overage}, problem.Reason)
}

// LiftsAt is when a refusal ends by the wall clock, or a guess if it did not say.
func LiftsAt(problem *fault.Error) time.Time {
	if problem.RetryAt.Add(resetMargin).After(time.Now()) {
		return problem.RetryAt
	}
	return time.Now().Add(blindPause - resetMargin).Round(0)
}

// ResetOf is when to try again.
func ResetOf(problem *fault.Error) time.Time { return LiftsAt(problem).Add(resetMargin) }

// resetWithin reports whether err is a spent bank, or a server that is down, and worth waiting for.
func resetWithin(err error, until time.Time) (reset time.Time, waits bool) {
	problem, isFault := errors.AsType[*fault.Error](err)
	willPass := isFault && (IsSpent(problem) || problem.Transient)
	if !willPass {
		return reset, false
	}

	reset = ResetOf(problem)
	return reset, !reset.After(until)
}

// sleepToReset returns nil once it is time to ask again, and refusal itself if that would be too late.
func (a Admitter) sleepToReset(ctx context.Context, refusal error, until time.Time) error {
	reset, waits := resetWithin(refusal, until)
	if !waits {
		return refusal
	}
	a.warn(refusal.Error() + "; sleeping until " + string(state.At(reset)))

	// In steps, since the wall clock also runs while a laptop sleeps, and a timer does not.
	for time.Now().Before(reset) {
		select {
		case <-ctx.Done():
			return fault.Of(ctx)
		case <-time.After(min(time.Until(reset), time.Minute)):
		}
	}
	return nil
}

// MayAwait reports whether a limit that a run has met ends within its --until.
func (g *Grant) MayAwait(limit *fault.Error) bool {
	if !IsSpent(limit) {
		return false
	}
	_, waits := resetWithin(limit, g.until)
	return waits
}

// Await sleeps to the end of such a limit, and has the run admitted again. Meanwhile the run
// keeps its name, branch and files, but no slot.
func (g *Grant) Await(ctx context.Context, spec vet.Spec, limit *fault.Error) error {
	a := g.admitter
	claim, _, err := a.Slots.claimFor(ctx, spec)
	if err != nil {
		return err
	}
	claim.Replaces = claim.ID

	for refusal := error(limit); refusal != nil; {
		if err := g.replace(a.Slots.runs.Claims.Acquire(ctx, withoutCaps(claim), 0)); err != nil {
			return err
		}
		if err := a.sleepToReset(ctx, refusal, g.until); err != nil {
			return err
		}
		if err := g.replace(a.Slots.acquireAsFarAsPossible(ctx, claim, Patience)); err != nil {
			return err
		}

		refusal = nil
		if g.reserved == nil { // a budget that is reserved stays so
			_, refusal = a.Banks.fund(ctx, spec, 0)
		}
	}
	return nil
}

func withoutCaps(c slot.Claim) slot.Claim {
	c.Limits = nil
	c.Holds = slices.DeleteFunc(slices.Clone(c.Holds), slot.Key.Counted)
	return c
}

// replace takes a ticket whose claim has taken the place of ours. It does so even with an
// error: a run without a claim would be taken for dead while it writes its record.
func (g *Grant) replace(ticket slot.Ticket, err error) error {
	if ticket == nil {
		return err
	}

	if both, isShared := g.ticket.(bothTickets); isShared {
		both.leased.Release()
		g.ticket = both.Ticket
	}
	g.ticket.Leave() // Release would remove the new claim's file
	g.hold(ticket)
	return err
}
