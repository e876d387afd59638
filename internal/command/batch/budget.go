package batch

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

const cent = 0.01

// purse is --total-budget-usd. The zero value has no limit.
type purse struct {
	totalUSD float64
	// spentUSD is for the jobs that have ended, and heldUSD for the running jobs.
	spentUSD float64
	heldUSD  float64
	// earlierUSD is the part of spentUSD from before this call of --resume.
	earlierUSD float64
	// isAssumed is true if a part of spentUSD rests on the assumed price.
	isAssumed bool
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
	result.Hint = r.purse.refusal(usd).Message
	r.end(j, result)
	return false
}

func (p *purse) refusal(wantedUSD float64) *fault.Error {
	refusal := fault.New(fault.Budget, "it may cost $%.2f, and $%.2f of --total-budget-usd is left",
		wantedUSD, max(0, p.totalUSD-p.spentUSD))
	if p.earlierUSD > 0 {
		refusal = refusal.Try("the batch had spent $%.2f before this --resume, so raise the sum, or start over without it", p.earlierUSD)
	}
	if p.isAssumed {
		return meter.WithAssumption(refusal)
	}
	return refusal
}

// settle replaces a job's reservation by its cost.
func (p *purse) settle(j *Job, row registry.Row) {
	p.charge(&row, j.reservedUSD)
	p.heldUSD -= j.reservedUSD
	j.reservedUSD = 0
}

// charge counts a run's cost. A run that was cut off is charged its whole budget, since its last request may have gone unseen.
func (p *purse) charge(row *registry.Row, budgetUSD float64) {
	cost := row.CostUSD
	if slices.Contains([]registry.Status{registry.Dispatched, registry.Running, registry.Interrupted, registry.Timeout}, row.Status) {
		cost = max(cost, budgetUSD)
	}
	p.spentUSD += cost
	p.isAssumed = p.isAssumed || (row.CostBasis == registry.UnknownPrice && budgetUSD > 0)
}

// RoundOf names the rounds of a task file in this folder. Its tasks and flags may change within a round.
// Every batch on stdin has the same journal, so for stdin the tasks count.
func RoundOf(fromStdin []*Job) string { return Source("", job.Request{}, fromStdin) }

// followRound keeps in launched the runs of the round that this batch would resume, by their ids.
func (r *Runner) followRound(launched map[string]journalLine, line journalLine) {
	switch {
	case line.Round != r.Round || line.Shard.Count < 1:
	case line.Task == "":
		maps.DeleteFunc(launched, func(_ string, earlier journalLine) bool { return earlier.Shard.overlaps(line.Shard) })
	case line.Shard.overlaps(r.Shard):
		launched[line.Run] = line
	}
}

// chargeRound counts what the round has spent before this call.
func (r *Runner) chargeRound(launched map[string]journalLine) {
	if r.purse.totalUSD == 0 {
		return
	}

	for id, line := range launched {
		row, err := r.registry().Read(id)
		if err != nil { // gc has removed it
			row = &registry.Row{CostUSD: line.BudgetUSD}
		}
		r.purse.charge(row, line.BudgetUSD)
	}
	r.purse.earlierUSD = r.purse.spentUSD
}
