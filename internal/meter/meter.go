package meter

import (
	"slices"
	"sync"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// Price returns what a model's tokens cost, if that is known.
type Price func(model string, tokens registry.Usage) (usd float64, known bool)

// Bill is what is known of one request to a model.
type Bill struct {
	Model  string
	Tokens registry.Usage
	// CostUSD is the provider's own figure, or nil.
	CostUSD *float64
	// Estimated is true if Tokens are our guess, and not the provider's count.
	Estimated bool
	// Whole is true if the response came to its end, which is where a provider gives its cost.
	Whole bool
}

// Meter holds the requests of one session to a budget. It never guesses a price.
// It is safe for concurrent use, once its fields are set.
type Meter struct {
	Budget Budget
	Price  Price
	// NeedsCost refuses further requests once one has had no known cost.
	NeedsCost bool
	// FallbackTokens, if not 0, limits a session that neither limit of Budget can stop.
	FallbackTokens int64

	mu sync.Mutex
	// settled is the sum of the requests that have ended, and open lists the requests in progress.
	settled Spending
	open    []*Request
	blind   bool
}

// Request is a request whose response is still coming.
type Request struct {
	meter *Meter
	bill  Bill
}

// Allow returns why a request with that input must not be made, or nil. The input may be unknown, and zero.
func (m *Meter) Allow(input registry.Usage) *fault.Error {
	spent := m.Spent()
	blind := m.IsBlind()
	if blind && m.NeedsCost {
		return fault.New(fault.Budget, "the provider reports no cost, so the budget cannot be kept").
			Try("set usd_per_mtok on the lane or the preset")
	}

	budget := m.Budget
	dollarsBind := budget.USD > 0 && spent.USD() > 0 && !blind
	if budget.Tokens == 0 && !dollarsBind {
		budget.Tokens = m.FallbackTokens
	}
	return budget.Check(spent, m.price(Bill{Tokens: input}))
}

// Charge counts a request that has ended.
func (m *Meter) Charge(bill Bill) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.settle(bill)
}

func (m *Meter) settle(bill Bill) {
	spending := m.price(bill)
	m.settled = m.settled.Plus(spending)
	m.blind = m.blind || (spending.Unpriced && bill.Whole)
}

// Begin counts a request while its response is still coming. End must follow.
func (m *Meter) Begin() *Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	request := &Request{meter: m}
	m.open = append(m.open, request)
	return request
}

// Update replaces what is known of the request.
func (r *Request) Update(bill Bill) {
	r.meter.mu.Lock()
	defer r.meter.mu.Unlock()
	r.bill = bill
}

// End settles the request at its latest bill. It may be called more than once.
func (r *Request) End() {
	m := r.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := slices.Index(m.open, r); i >= 0 {
		m.open = slices.Delete(m.open, i, i+1)
		m.settle(r.bill)
	}
}

// Spent is the sum of all requests so far.
func (m *Meter) Spent() Spending {
	m.mu.Lock()
	defer m.mu.Unlock()
	spent := m.settled
	for _, request := range m.open {
		spent = spent.Plus(m.price(request.bill))
	}
	return spent
}

// IsBlind reports whether a complete response has come with no known cost.
func (m *Meter) IsBlind() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.blind
}

func (m *Meter) price(bill Bill) Spending {
	spending := Spending{Tokens: bill.Tokens, Began: true}
	usd, known := m.Price(bill.Model, bill.Tokens)
	switch {
	case bill.CostUSD != nil:
		spending.ReportedUSD = *bill.CostUSD
	case !known:
		spending.Unpriced = true
	case bill.Estimated:
		spending.EstimatedUSD = usd
	default:
		spending.ReportedUSD = usd
	}
	return spending
}
