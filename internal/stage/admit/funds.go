package admit

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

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
	var report preflight.Report

	switch bank := b.Current(accountOf(spec)).(type) {
	case *preflight.Daily:
		funds.reserved, funds.waited, report = b.reserve(ctx, bank, spec, wait)
		funds.BudgetUSD = funds.ReservedUSD()
	case *preflight.Subscription:
		funds.Subscription = bank
		report = bank.Check(ctx)
	default:
		report = bank.Check(ctx)
	}

	b.Log(report, cmp.Or(spec.Name, spec.Role))
	b.warnIfBlind(report)
	return funds, report.Err()
}

// Look says what the bank would answer now, and spends nothing. It returns the budget that the run would get.
func (b Banks) Look(ctx context.Context, spec vet.Spec) (budgetUSD float64, detail string, err error) {
	bank := b.AsRecorded(accountOf(spec))
	report := bank.Check(ctx)
	budgetUSD = spec.MaxBudgetUSD
	if b.WouldProbe(bank, report) {
		return budgetUSD, fmt.Sprintf("%s: %s, so a real run would probe first", report.Verdict, report.Detail), nil
	}

	daily, isDaily := bank.(*preflight.Daily)
	switch {
	case isDaily && report.Verdict == preflight.Proceed:
		budgetUSD = min(wantedUSD(daily, spec), *report.BalanceUSD)
	case spec.Wait > 0 && b.isOnlyHeld(bank, report):
		report = preflight.Report{
			Verdict: preflight.Proceed,
			Detail:  "running jobs hold the budget, so the run would queue",
		}
	default:
		report = b.Refine(bank, report)
	}

	b.warnIfBlind(report)
	return budgetUSD, fmt.Sprintf("%s: %s", report.Verdict, report.Detail), report.Err()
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
func (b Banks) isOnlyHeld(bank preflight.Bank, report preflight.Report) bool {
	daily, isDaily := bank.(*preflight.Daily)
	return isDaily && report.Verdict == preflight.SkippedBank && b.attainable(daily) > 0
}

// Refine rewords a bank's refusal if the only cause is budget that running jobs hold.
func (b Banks) Refine(bank preflight.Bank, report preflight.Report) preflight.Report {
	if daily, isDaily := bank.(*preflight.Daily); isDaily && b.isOnlyHeld(bank, report) {
		return daily.OnlyHeld()
	}
	return report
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
