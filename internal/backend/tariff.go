package backend

import (
	"cmp"

	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// TariffOf returns the prices of a job on a lane, without list prices.
func TariffOf(j job.Job, l *lane.Lane) meter.Tariff {
	tariff := meter.Tariff{MustBind: j.MaxBudgetUSD > 0 || l.DailyUSD != nil}
	switch p := l.USDPerMTok; {
	case p != nil:
		tariff.Model = l.Model
		tariff.Own = &meter.Rates{
			Input:      *p.Input,
			Output:     *p.Output,
			CacheRead:  *cmp.Or(p.CacheRead, p.Input),
			CacheWrite: *cmp.Or(p.CacheWrite, p.Input),
		}
	case l.IsFree():
		tariff.Own = &meter.Rates{}
	}
	return tariff
}

// NoteOtherModel warns of a run whose model is not the one that the lane's price is for.
func NoteOtherModel(tariff meter.Tariff, model string, r *job.Remarks) {
	if _, source := tariff.RatesOf(model); tariff.Own != nil && source != meter.Configured {
		r.Note("usd_per_mtok is the price of %s, so it does not apply to %s", tariff.Model, model)
	}
}
