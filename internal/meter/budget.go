package meter

import "github.com/chokepoint-cli/chokepoint/internal/fault"

// Budget is the most that a run, or one session of a run, may use. A limit of 0 is no limit.
type Budget struct {
	USD    float64
	Tokens int64
}

// Check refuses a request that would exceed the budget. next is the request's input, or zero if that is unknown.
func (b Budget) Check(spent, next Spending) *fault.Error {
	overUSD := b.USD > 0 && spent.USD()+next.USD() >= b.USD
	overTokens := b.Tokens > 0 && spent.Tokens.Total()+max(1, next.Tokens.Total()) > b.Tokens
	knowsNext := next.Tokens.Total() > 0

	switch {
	case overUSD && knowsNext:
		return fault.New(fault.Budget, "the next request would pass the run's budget of $%g", b.USD).
			Try("raise --max-budget-usd")
	case overUSD:
		return fault.New(fault.Budget, "the run used all its budget").Try("raise --max-budget-usd")
	case overTokens && knowsNext:
		return fault.New(fault.Budget, "the next request would pass the run's limit of %d tokens", b.Tokens).
			Try("raise --max-total-tokens")
	case overTokens:
		return fault.New(fault.Budget, "the run used all its tokens").Try("raise --max-total-tokens")
	}
	return nil
}

// After returns the budget that is left. ok is false if either limit is used up.
func (b Budget) After(spent Spending) (left Budget, ok bool) {
	if b.Check(spent, Spending{}) != nil {
		return Budget{}, false
	}

	if b.USD > 0 {
		left.USD = b.USD - spent.USD()
	}
	if b.Tokens > 0 {
		left.Tokens = b.Tokens - spent.Tokens.Total()
	}
	return left, true
}
