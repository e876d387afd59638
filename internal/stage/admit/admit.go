// Package admit is the second stage: may this run start now?
//
// It takes a slot, and then asks the bank, so that the bank's answer is fresh at the
// launch even after a long wait. What it takes, the [Grant] gives back.
package admit

import (
	"context"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// Admitter admits the runs of one machine.
type Admitter struct {
	Slots Slots
	Banks Banks
	warn  func(string)
}

// New returns the admitter for a config. warn takes a line for the user.
func New(config *policy.Config, warn func(string)) Admitter {
	slots := Slots{config: config, runs: runs.Track(config)}
	return Admitter{Slots: slots, Banks: Banks{config: config, slots: slots, warn: warn}, warn: warn}
}

// Admit waits for a slot and for the budget, within --wait, and for a spent bank within --until.
// After an error nothing is held.
func (a Admitter) Admit(ctx context.Context, spec vet.Spec) (*Grant, error) {
	asked := time.Now()
	until := asked.Add(spec.Until)

	for slept := false; ; slept = true {
		grant, err := a.admitOnce(ctx, spec)
		if err != nil {
			if err := a.sleepToReset(ctx, err, until); err != nil {
				return nil, err
			}
			continue
		}

		grant.admitter = a
		grant.until = until
		if slept {
			grant.Waited = time.Since(asked)
			grant.Queued = true
		}
		return grant, nil
	}
}

func (a Admitter) admitOnce(ctx context.Context, spec vet.Spec) (*Grant, error) {
	asked := time.Now()
	ticket, queued, err := a.Slots.take(ctx, spec)
	if err != nil {
		return nil, stopOr(ctx, err)
	}

	grant := newGrant(ticket)
	grant.Waited = time.Since(asked)
	ctx = grant.Bind(ctx)
	if ctx.Err() != nil {
		grant.Release()
		return nil, fault.Of(ctx)
	}

	funds, err := a.Banks.fund(ctx, spec, spec.Wait-grant.Waited)
	grant.Funds = funds
	grant.Waited += funds.waited
	grant.Queued = queued || funds.waited > 0
	if err := stopOr(ctx, err); err != nil {
		grant.Refund()
		grant.Release()
		return nil, err
	}
	return grant, nil
}

// Look adds to a report what Admit would say now, and takes nothing. It returns the
// budget that the run would get.
func (a Admitter) Look(ctx context.Context, spec vet.Spec, report *vet.Answers) (budgetUSD float64) {
	detail, err := a.Slots.look(ctx, spec)
	if !report.Add(ctx, "slot", detail, err) {
		return 0
	}

	budgetUSD, detail, err = a.Banks.look(ctx, spec)
	if reset, waits := resetWithin(err, time.Now().Add(spec.Until)); waits {
		detail = "it is spent, so the run would sleep until " + string(state.At(reset))
		err = nil
	}
	report.Add(ctx, "bank", detail, err)
	return budgetUSD
}

// stopOr prefers the cause of ctx's end to the error that it led to.
func stopOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fault.Of(ctx)
	}
	return err
}
