package meter

import (
	"slices"
	"sync"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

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

// Meter holds the requests of one session to a budget.
// It is safe for concurrent use, once its fields are set.
type Meter struct {
	Budget Budget
	Tariff Tariff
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

// Allow returns why a request to a model must not be made, or nil. Its input may be unknown, and zero.
func (m *Meter) Allow(model string, input registry.Usage) *fault.Error {
	spent := m.Spent()
	budget := m.Budget
	dollarsBind := budget.USD > 0 && spent.USD() > 0 && !m.IsBlind()
	if budget.Tokens == 0 && !dollarsBind {
		budget.Tokens = m.FallbackTokens
	}

	next := m.price(Bill{Model: model, Tokens: input})
	if next.Unpriced { // the provider may yet report a cost
		next.EstimatedUSD = 0
	}
	return budget.Check(spent, next)
}

// Charge counts a request that has ended.
func (m *Meter) Charge(bill Bill) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.settle(bill)
}

func (m *Meter) settle(bill Bill) {
	spending := m.price(bill)
	_, source := m.Tariff.RatesOf(bill.Model)
	m.settled = m.settled.Plus(spending)
	m.blind = m.blind || (spending.Unpriced && bill.Whole && source == NoPrice)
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

// IsBlind reports whether a complete response has come that counts as nothing, for want of a price.
func (m *Meter) IsBlind() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.blind
}

func (m *Meter) price(bill Bill) Spending {
	spending := Spending{Tokens: bill.Tokens, Began: true}
	usd, source := m.Tariff.CostOf(bill.Model, bill.Tokens)
	switch {
	case bill.CostUSD != nil && (*bill.CostUSD > 0 || !source.IsKnown()): // a server that knows no price may report 0
		spending.ReportedUSD = *bill.CostUSD
	case !source.IsKnown():
		spending.Unpriced = true
		spending.EstimatedUSD = usd
	case bill.Estimated:
		spending.EstimatedUSD = usd
	default:
		spending.ReportedUSD = usd
	}
	return spending
}
