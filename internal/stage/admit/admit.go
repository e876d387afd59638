// Package admit decides whether a run may start now.
//
// It takes a slot, and then asks the bank, so that the bank's answer is fresh at the
// launch even after a long wait or a rehearsal. The [Grant] releases whatever was taken.
package admit

import (
	"context"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
)

// Admitter admits the runs of one machine.
type Admitter struct {
	Slots Slots
	Banks Banks
}

// New returns the admitter for a config. warn takes a line for the user.
func New(config *policy.Config, warn func(string)) Admitter {
	slots := Slots{config: config, runs: runs.Track(config)}
	return Admitter{Slots: slots, Banks: Banks{config: config, slots: slots, warn: warn}}
}

// Seat waits for a slot, within --wait. After an error nothing is held.
func (a Admitter) Seat(ctx context.Context, spec vet.Spec) (*Grant, error) {
	asked := time.Now()
	ticket, queued, err := a.Slots.take(ctx, spec)
	if err != nil {
		return nil, stopOr(ctx, err)
	}

	grant := newGrant(ticket)
	grant.Waited = time.Since(asked)
	grant.Queued = queued
	if ctx = grant.Bind(ctx); ctx.Err() != nil {
		grant.Release()
		return nil, fault.Of(ctx)
	}
	return grant, nil
}

// Fund asks the bank for a seated run, and waits for the budget within what is left of --wait. After an
// error only the slot is held.
func (a Admitter) Fund(ctx context.Context, spec vet.Spec, grant *Grant) error {
	ctx = grant.Bind(ctx)
	funds, err := a.Banks.fund(ctx, spec, spec.Wait-grant.Waited)
	grant.Funds = funds
	grant.Waited += funds.waited
	grant.Queued = grant.Queued || funds.waited > 0
	if err := stopOr(ctx, err); err != nil {
		grant.Refund()
		return err
	}
	return nil
}

// AskBank returns the bank's refusal of a run that has been funded, or nil. A daily ceiling is not asked, since it
// still holds the run's budget.
func (a Admitter) AskBank(ctx context.Context, spec vet.Spec) error {
	return a.Banks.conclude(spec, a.Banks.Current(accountOf(spec)).Check(ctx))
}

// stopOr prefers the cause of ctx's end to the error that it led to.
func stopOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fault.Of(ctx)
	}
	return err
}
