package chokepoint

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

// budgetPoll paces the wait for budget that other runs hold.
const budgetPoll = 100 * time.Millisecond

func (r *run) checkBank(ctx context.Context) (string, error) {
	r.bank = r.host.BankOf(r.route, r.model(), host.Refresh(!r.dry))
	var report preflight.Report
	if daily, ok := r.bank.(*preflight.Daily); ok {
		report = r.budget(ctx, daily)
	} else {
		report = r.bank.Check(ctx)
	}
	if r.dry && r.host.WouldProbe(r.bank, report) {
		return fmt.Sprintf("%s: %s, so a real run would probe first", report.Verdict, report.Detail), nil
	}
	if !r.dry {
		r.host.LogVerdict(report, cmp.Or(r.req.Name, r.req.Role))
	}
	if report.Degraded && report.Age == nil {
		r.warn(report.Detail)
	}
	return fmt.Sprintf("%s: %s", report.Verdict, report.Detail), report.Err()
}

// model is the one that the run will ask for, or "" for the account's default.
func (r *run) model() string {
	return cmp.Or(r.req.Model, settings.ChosenModel(r.route.ChildEnv, r.settings, r.sources))
}

// budget fits the run's budget into what is left of the day's. Without one of
// its own a run gets a slot's share, so that it does not shut out the others.
func (r *run) budget(ctx context.Context, daily *preflight.Daily) preflight.Report {
	share := math.Floor(daily.CeilingUSD*100/float64(max(1, r.policy.Cap))) / 100
	want := cmp.Or(r.req.MaxBudgetUSD, max(0.01, share))
	if r.dry {
		return r.planBudget(ctx, daily, want)
	}

	asked := time.Now()
	grant, report := r.reserve(ctx, daily, want)
	r.waited += time.Since(asked)
	if grant == nil {
		return report
	}

	r.grant = grant
	r.req.MaxBudgetUSD = grant.USD
	r.onRelease(func() {
		if r.started.IsZero() {
			_ = grant.Settle(0) // failing that it counts in full, which is the safe side
		}
	})
	return report
}

func (r *run) planBudget(ctx context.Context, daily *preflight.Daily, want float64) preflight.Report {
	report := daily.Check(ctx)
	if report.Verdict == preflight.Proceed {
		r.req.MaxBudgetUSD = min(want, *report.BalanceUSD)
		return report
	}
	if report.Verdict != preflight.SkippedBank || r.host.Attainable(daily) == 0 {
		return report
	}

	if r.req.Wait > 0 {
		return preflight.Report{Verdict: preflight.Proceed, Detail: "running jobs hold the budget, so the run would queue"}
	}
	return daily.OnlyHeld()
}

// reserve queues, within --wait, while running jobs hold more than half of what
// the run could get. They give back what they do not spend.
func (r *run) reserve(ctx context.Context, daily *preflight.Daily, want float64) (*preflight.Grant, preflight.Report) {
	deadline := time.Now().Add(r.req.Wait - r.waited)
	for {
		attainable := r.host.Attainable(daily)
		mayWait := attainable > 0 && time.Now().Before(deadline) && ctx.Err() == nil
		least := 0.0
		if mayWait {
			least = min(want, attainable) / 2
		}

		grant, report := daily.ReserveAtLeast(r.id, want, least)
		switch {
		case report.Verdict != preflight.SkippedBank || attainable == 0:
			return grant, report
		case !mayWait:
			return nil, daily.OnlyHeld()
		}

		select {
		case <-time.After(budgetPoll):
		case <-ctx.Done():
		}
	}
}
