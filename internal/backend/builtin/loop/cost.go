package loop

import (
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// fallbackTokens is the token limit for a run that no budget bounds.
const fallbackTokens = 10_000_000

func newMeter(order *Order) *meter.Meter {
	return &meter.Meter{Budget: order.Limits.Budget, Tariff: order.Tariff, FallbackTokens: fallbackTokens}
}

// bytesPerToken is a rough average.
const bytesPerToken = 4

// tokensIn estimates tokens from a count of bytes.
func tokensIn(size int) int64 { return int64(size+bytesPerToken-1) / bytesPerToken }

// charge counts a request, and puts the new total into the events. estimate stands in if
// the provider accepted the request and counted nothing.
func (a *agent) charge(reply model.Bill, estimate registry.Usage, took time.Duration, whole bool) {
	account := &a.report.account
	account.APIDurationMS += took.Milliseconds()
	if !reply.Begun {
		return
	}

	bill := meter.Bill{Model: a.order.Endpoint.Model, Tokens: reply.Tokens, CostUSD: reply.CostUSD, Whole: whole}
	if bill.Tokens.Total() == 0 {
		bill.Tokens = estimate
		bill.Estimated = true
	}
	if !whole && bill.Tokens.Output < reply.Events { // the count of output comes only at the end
		bill.Tokens.Output = reply.Events
		bill.Estimated = true
	}

	wasBlind := a.meter.IsBlind()
	a.meter.Charge(bill)
	spent := a.meter.Spent()
	account.Tokens = spent.Tokens
	account.CostUSD = spent.ReportedUSD
	account.EstimatedUSD = spent.EstimatedUSD
	account.Unpriced = spent.Unpriced

	if a.order.Limits.Budget.USD > 0 && !wasBlind && a.meter.IsBlind() {
		a.report.warn("the cost is unknown, so the default daily ceiling does not count this run; " +
			"set usd_per_mtok on the lane or the preset")
	}
}
