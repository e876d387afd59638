package admit

import (
	"context"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
)

// Patience stands in for waiting without limit.
const Patience = 365 * 24 * time.Hour

// Pause lets a run that must wait for a reset give up its slot, and take one again.
// Meanwhile the run keeps its name, branch and files.
type Pause struct {
	admitter Admitter
	grant    *Grant
	claim    slot.Claim
}

// NewPause prepares a pause. The run keeps its slot until GiveUpSlot.
func (a Admitter) NewPause(ctx context.Context, grant *Grant, spec vet.Spec) (Pause, error) {
	claim, _, err := a.Slots.claimFor(ctx, spec)
	claim.Replaces = claim.ID
	return Pause{admitter: a, grant: grant, claim: claim}, err
}

// GiveUpSlot replaces the run's claim by one that counts against no cap.
func (p Pause) GiveUpSlot(ctx context.Context) error {
	uncounted := p.claim
	uncounted.Limits = nil
	uncounted.Holds = slices.DeleteFunc(slices.Clone(uncounted.Holds), slot.Key.Counted)
	return p.grant.replace(p.admitter.Slots.runs.Claims.Acquire(ctx, uncounted, 0))
}

// RetakeSlot waits in line for as long as it takes.
func (p Pause) RetakeSlot(ctx context.Context) error {
	return p.grant.replace(p.admitter.Slots.acquireAsFarAsPossible(ctx, p.claim, Patience))
}

// replace swaps the grant's ticket for one whose claim has replaced the old claim. It does so
// even with an error: a run without a claim would be considered dead while it writes its record.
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
