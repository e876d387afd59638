package admit

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

const (
	// budgetPoll paces the wait for budget that other runs hold.
	budgetPoll = 100 * time.Millisecond
	cent       = 0.01
)

func accountOf(spec vet.Spec) Account {
	return Account{Lane: spec.Invocation.Lane, Login: spec.Invocation.Login, Model: spec.Invocation.Model}
}

// fund asks a run's bank and, under a daily ceiling, reserves its budget within wait.
func (b Banks) fund(ctx context.Context, spec vet.Spec, wait time.Duration) (Funds, error) {
	funds := Funds{BudgetUSD: spec.MaxBudgetUSD}
	bank := b.Current(accountOf(spec))
	funds.Subscription, _ = bank.(*preflight.Subscription)

	isAtCeiling := false
	report := b.underCeiling(bank.Check(ctx), spec.Invocation.Lane, func(daily *preflight.Daily) (today preflight.Report) {
		funds.reserved, funds.waited, today = b.reserve(ctx, daily, spec, wait)
		funds.BudgetUSD = funds.ReservedUSD()
		isAtCeiling = today.Verdict == preflight.SkippedBank
		return today
	})

	err := b.conclude(spec, report)
	if isAtCeiling && spec.Invocation.AssumesPrice {
		err = meter.WithAssumption(fault.From(err, fault.Bank))
	}
	return funds, err
}

// conclude logs a run's report, and returns its refusal.
func (b Banks) conclude(spec vet.Spec, report preflight.Report) error {
	b.Log(report, cmp.Or(spec.Name, spec.Role))
	b.warnIfBlind(report)
	return report.Err()
}

// Look says what the bank would answer now, and spends nothing. It returns the budget that the run would get.
func (b Banks) Look(ctx context.Context, spec vet.Spec) (budgetUSD float64, detail string, err error) {
	bank := b.AsRecorded(accountOf(spec))
	report := bank.Check(ctx)
	label := report.Verdict
	if b.WouldProbe(bank, report) {
		report = preflight.Report{Verdict: preflight.Proceed, Detail: report.Detail + ", so a real run would probe first"}
	}

	budgetUSD = spec.MaxBudgetUSD
	report = b.underCeiling(report, spec.Invocation.Lane, func(daily *preflight.Daily) preflight.Report {
		today := daily.Check(ctx)
		switch {
		case today.Verdict == preflight.Proceed:
			budgetUSD = min(wantedUSD(daily, spec), *today.BalanceUSD)
		case !b.isOnlyHeld(daily, today):
		case spec.Wait > 0:
			return preflight.Report{Verdict: preflight.Proceed, Detail: "running jobs hold the budget, so the run would queue"}
		default:
			return daily.OnlyHeld()
		}
		return today
	})
	b.warnIfBlind(report)
	return budgetUSD, fmt.Sprintf("%s: %s", label, report.Detail), report.Err()
}

// warnIfBlind warns of a bank that lets a run through with no reading at all.
func (b Banks) warnIfBlind(report preflight.Report) {
	if report.Degraded && report.Age == nil {
		b.warn(report.Detail)
	}
}

// wantedUSD is the budget to reserve. A run without a budget gets one slot's share of the
// daily ceiling, so that it does not shut out other runs.
func wantedUSD(daily *preflight.Daily, spec vet.Spec) float64 {
	shareCents := math.Floor(daily.CeilingUSD * 100 / float64(max(1, spec.Limits.Cap)))
	return cmp.Or(spec.MaxBudgetUSD, max(cent, shareCents/100))
}

// reserve takes the run's budget from a daily ceiling. It waits while less than half of
// what the run could get is free, since running jobs give back what they do not spend.
func (b Banks) reserve(
	ctx context.Context, daily *preflight.Daily, spec vet.Spec, wait time.Duration,
) (_ *preflight.Grant, waited time.Duration, _ preflight.Report) {
	wanted := wantedUSD(daily, spec)
	asked := time.Now()
	deadline := asked.Add(wait)

	for {
		attainable := b.attainable(daily)
		mayWait := attainable > 0 && time.Now().Before(deadline) && ctx.Err() == nil
		least := 0.0
		if mayWait {
			least = min(wanted, attainable) / 2
		}

		reserved, report := daily.ReserveAtLeast(spec.ID, wanted, least)
		switch {
		case report.Verdict != preflight.SkippedBank || attainable == 0:
			return reserved, waited, report
		case !mayWait:
			return nil, waited, daily.OnlyHeld()
		}

		select {
		case <-time.After(budgetPoll):
		case <-ctx.Done():
		}
		waited = time.Since(asked)
	}
}

// isOnlyHeld reports whether a daily ceiling's refusal could lift once the running jobs end.
func (b Banks) isOnlyHeld(daily *preflight.Daily, report preflight.Report) bool {
	return report.Verdict == preflight.SkippedBank && b.attainable(daily) > 0
}

// attainable is what a daily ceiling would have left if the running jobs cost nothing.
func (b Banks) attainable(daily *preflight.Daily) float64 {
	usd, err := daily.Attainable(b.runsThatMayEndFirst)
	if err != nil {
		return 0 // there is no wait, and the bank itself says what is wrong
	}
	return usd
}

// runsThatMayEndFirst lists the runs in the pool, except the runs that this process is nested in.
func (b Banks) runsThatMayEndFirst() (ids []string, err error) {
	pool, err := b.slots.pool()
	if err != nil {
		return nil, err
	}

	entries, err := pool.List()
	ancestors := b.config.Ancestors()
	for _, e := range entries {
		if !slices.Contains(ancestors, e.ID) {
			ids = append(ids, e.ID)
		}
	}
	return ids, err
}
