package batch

import (
	"cmp"
	"fmt"
	"math"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

const cent = 0.01

// purse is --total-budget-usd. The zero value has no limit.
type purse struct {
	totalUSD float64
	// spentUSD is for the jobs that have ended, and heldUSD for the running jobs.
	spentUSD float64
	heldUSD  float64
}

// budgetFor returns a job's budget, and whether that fits in what is left. A job without a
// budget shares what is left equally with the jobs that could start beside it.
func (r *Runner) budgetFor(j *Job) (usd float64, fits bool) {
	const rounding = 1e-9
	free := r.purse.totalUSD - r.purse.spentUSD - r.purse.heldUSD + rounding

	most := r.limits(j).MaxBudgetUSD
	usd = cmp.Or(j.Request.MaxBudgetUSD, most)
	if most > 0 {
		usd = min(usd, most)
	}
	if usd == 0 {
		sharers := max(1, min(r.width(j)-len(r.running), r.queue.size+1))
		usd = max(cent, math.Floor(free/float64(sharers)/cent)*cent)
	}
	return usd, usd <= free
}

// mustAwaitBudget reports whether a job would fit only with what the running ones may give back.
func (r *Runner) mustAwaitBudget(j *Job) bool {
	if r.purse.totalUSD == 0 || len(r.running) == 0 {
		return false
	}
	_, fits := r.budgetFor(j)
	return !fits
}

// reserve holds a job's budget. If the budget does not fit, reserve ends the job and reports false.
func (r *Runner) reserve(j *Job) bool {
	if r.purse.totalUSD == 0 {
		return true
	}

	usd, fits := r.budgetFor(j)
	if fits {
		j.reservedUSD = usd
		r.purse.heldUSD += usd
		return true
	}

	result := j.result(NotStarted)
	result.Reason = fault.Budget
	result.Hint = fmt.Sprintf("it may cost $%.2f, and $%.2f of --total-budget-usd is left",
		usd, max(0, r.purse.totalUSD-r.purse.spentUSD))
	r.end(j, result)
	return false
}

// settle replaces a job's reservation by its cost. A run that was cut off is charged its
// whole budget, since its last request may have gone unseen.
func (p *purse) settle(j *Job, row registry.Row) {
	cost := row.CostUSD
	if row.Status == registry.Interrupted || row.Status == registry.Timeout {
		cost = max(cost, j.reservedUSD)
	}

	p.spentUSD += cost
	p.heldUSD -= j.reservedUSD
	j.reservedUSD = 0
}
