package meter

import (
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

func TestCost(t *testing.T) {
	for _, c := range []struct {
		name     string
		spending Spending
		reserved float64
		usd      float64
		basis    registry.CostBasis
	}{
		{"never began", Spending{}, 5, 0, ""},
		{"reported", Spending{ReportedUSD: 2}, 5, 2, ""},
		{"guessed price", Spending{ReportedUSD: 2, Unpriced: true}, 0, 2, registry.UnknownPrice},
		{"killed in a turn", Spending{EstimatedUSD: 1, Incomplete: true}, 0, 1, registry.FromTokens},
		{"the same under a ceiling", Spending{EstimatedUSD: 1, Incomplete: true}, 5, 5, registry.FromBudget},
		{"and past its budget", Spending{EstimatedUSD: 6, Incomplete: true}, 5, 6, registry.FromTokens},
		{"an earlier attempt gave no cost", Spending{Incomplete: true}.Plus(Spending{ReportedUSD: 1}), 5, 5, registry.FromBudget},
	} {
		if usd, basis := c.spending.Cost(c.reserved); usd != c.usd || basis != c.basis {
			t.Errorf("%s: got %g (%s), want %g (%s)", c.name, usd, basis, c.usd, c.basis)
		}
	}
}

func tokens(n int64) registry.Usage { return registry.Usage{Input: n} }

var (
	dollarEach = Tariff{Own: &Rates{Input: 1e6}}
	noPrice    = Tariff{}
	highPrice  = Tariff{MustBind: true}
)

func TestAllow(t *testing.T) {
	const allowed = ""
	three := Bill{Tokens: tokens(3), Whole: true}
	for _, c := range []struct {
		name  string
		meter *Meter
		spent Bill
		next  int64
		want  string
	}{
		{"no limit", &Meter{Tariff: dollarEach}, three, 99, allowed},
		{"within the dollars", &Meter{Tariff: dollarEach, Budget: Budget{USD: 5}}, three, 1, allowed},
		{"would reach the dollars", &Meter{Tariff: dollarEach, Budget: Budget{USD: 5}}, three, 2, "would pass the run's budget of $5"},
		{"unknown size, dollars left", &Meter{Tariff: dollarEach, Budget: Budget{USD: 4}}, three, 0, allowed},
		{"unknown size, dollars used", &Meter{Tariff: dollarEach, Budget: Budget{USD: 3}}, three, 0, "used all its budget"},
		{"exactly the tokens", &Meter{Tariff: noPrice, Budget: Budget{Tokens: 5}}, three, 2, allowed},
		{"past the tokens", &Meter{Tariff: noPrice, Budget: Budget{Tokens: 5}}, three, 3, "limit of 5 tokens"},
		{"unknown size, tokens used", &Meter{Tariff: noPrice, Budget: Budget{Tokens: 3}}, three, 0, "used all its tokens"},
		{"dollars outrank the fallback", &Meter{Tariff: dollarEach, Budget: Budget{USD: 9}, FallbackTokens: 3}, three, 1, allowed},
		{"dollars that cannot bind", &Meter{Tariff: noPrice, Budget: Budget{USD: 9}, FallbackTokens: 3}, three, 1, "limit of 3 tokens"},
		{"no cost", &Meter{Tariff: highPrice, Budget: Budget{USD: 15}}, Bill{Tokens: tokens(1e6)}, 1, "budget of $15"},
		{"no cost is assumed in advance", &Meter{Tariff: highPrice, Budget: Budget{USD: 1}}, three, 1e6, allowed},
		{"the provider's figure", &Meter{Tariff: dollarEach, Budget: Budget{USD: 2}}, Bill{Tokens: tokens(3), CostUSD: new(0.5)}, 1, allowed},
	} {
		c.meter.Charge(c.spent)
		got := allowed
		if refusal := c.meter.Allow("", tokens(c.next)); refusal != nil {
			got = refusal.Message
		}
		if (got == allowed) != (c.want == allowed) || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAnOpenRequestCountsOnce(t *testing.T) {
	m := &Meter{Tariff: dollarEach}
	request := m.Begin()
	request.Update(Bill{Tokens: tokens(1)})
	request.Update(Bill{Tokens: tokens(4)})
	if got := m.Spent().USD(); got != 4 {
		t.Errorf("while open: got $%g", got)
	}

	request.End()
	request.End()
	if got := m.Spent().USD(); got != 4 {
		t.Errorf("once ended: got $%g", got)
	}
}
