package execute

import (
	"context"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
)

// paidCheck costs a dollar.
type paidCheck struct{ problem *fault.Error }

func (paidCheck) Before(context.Context) error { return nil }

func (c paidCheck) After(context.Context, backend.State) evidence.Result {
	return evidence.Result{Problem: c.problem, Spending: meter.Spending{ReportedUSD: 1}}
}

func TestChecksCountInTheRunsCostAndNotInTheConversations(t *testing.T) {
	var outcome Outcome
	outcome.End.Spending.ReportedUSD = 10
	failing := paidCheck{problem: fault.New(fault.Verify, "no")}
	outcome.check(t.Context(), []evidence.Check{paidCheck{}, failing, paidCheck{}})
	outcome.check(t.Context(), []evidence.Check{paidCheck{}})

	total := Total{}.Plus(outcome).Plus(outcome)
	if outcome.Spending().USD() != 13 || total.Spending.USD() != 26 || total.conversation.USD() != 20 {
		t.Errorf("the attempt cost $%g, and two come to %+v", outcome.Spending().USD(), total)
	}
}
