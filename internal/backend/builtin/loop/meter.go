package loop

import (
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// defaultTotalTokens bounds a run that no budget does.
const defaultTotalTokens = 10_000_000

// meter counts what a run uses into its account, and holds it to its limits. It never guesses a price.
type meter struct {
	limits Limits
	prices *lane.Prices
	report *reporter
	// blind is true once a whole reply has come without a cost.
	blind bool
}

// tokensIn estimates from a count of bytes.
func tokensIn(size int) int64 { return int64(size+3) / 4 }

// allow refuses a request whose input alone would take the run past a limit.
func (m *meter) allow(next registry.Usage) error {
	account := &m.report.account
	budget := m.limits.BudgetUSD
	nextUSD, _ := model.Price(m.prices, next)
	spent := account.CostUSD + account.EstimatedUSD

	switch {
	case m.blind && m.limits.BudgetWasAsked:
		return fault.New(fault.Budget, "the provider reports no cost, so the budget cannot be kept").
			Try("set usd_per_mtok on the lane or the preset")
	case budget > 0 && spent+nextUSD >= budget:
		return fault.New(fault.Budget, "the next request would pass the run's budget of $%g", budget).
			Try("raise --max-budget-usd")
	}

	limit := m.limits.TotalTokens
	if limit == 0 && (budget == 0 || m.blind || spent == 0) {
		limit = defaultTotalTokens
	}
	if limit > 0 && account.Tokens.Total()+next.Total() > limit {
		return fault.New(fault.Budget, "the next request would pass the run's limit of %d tokens", limit).
			Try("raise --max-total-tokens")
	}
	return nil
}

// charge counts a request. estimate stands in if the provider took it on and counted nothing.
func (m *meter) charge(bill model.Bill, estimate registry.Usage, took time.Duration, whole bool) {
	account := &m.report.account
	account.APIDurationMS += took.Milliseconds()
	if !bill.Begun {
		return
	}

	counted := bill.Tokens.Total() > 0
	if !counted {
		bill.Tokens = estimate
	}
	if !whole && bill.Tokens.Output < bill.Events { // the count of its output comes only at the end
		bill.Tokens.Output = bill.Events
		counted = false
	}
	account.Tokens.Add(bill.Tokens)

	usd, priced := model.Price(m.prices, bill.Tokens)
	switch {
	case bill.CostUSD != nil:
		account.CostUSD += *bill.CostUSD
	case priced && counted:
		account.CostUSD += usd
	case priced:
		account.EstimatedUSD += usd
	default:
		account.Unpriced = true
		m.goBlind(whole)
	}
}

// goBlind passes over a reply that broke off: a provider gives its figure only at the end.
func (m *meter) goBlind(whole bool) {
	if !whole || m.blind {
		return
	}
	m.blind = true
	if m.limits.BudgetUSD > 0 && !m.limits.BudgetWasAsked {
		m.report.warn("the cost is unknown, so the daily ceiling does not count this run; " +
			"set usd_per_mtok on the lane or the preset")
	}
}
