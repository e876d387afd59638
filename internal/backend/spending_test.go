package backend

import (
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

func TestCost(t *testing.T) {
	for _, c := range []struct {
		name              string
		spending          Spending
		earlier, reserved float64
		usd               float64
		basis             registry.CostBasis
	}{
		{"never began", Spending{}, 0, 5, 0, ""},
		{"reported", Spending{SessionUSD: new(2.0), Began: true}, 0, 5, 2, ""},
		{"resumed", Spending{SessionUSD: new(2.0), Began: true}, 1.5, 0, 0.5, ""},
		{"resumed, but counted afresh", Spending{SessionUSD: new(1.0), Began: true}, 1.5, 0, 1, ""},
		{"guessed price", Spending{SessionUSD: new(2.0), Unpriced: true}, 0, 0, 2, registry.UnknownPrice},
		{"killed in a turn", Spending{UnreportedUSD: 1, InTurn: true}, 0, 0, 1, registry.FromTokens},
		{"the same under a ceiling", Spending{UnreportedUSD: 1, InTurn: true}, 0, 5, 5, registry.FromBudget},
		{"and past its budget", Spending{UnreportedUSD: 6, InTurn: true}, 0, 5, 6, registry.FromTokens},
		{"a result with no cost", Spending{Began: true}, 0, 5, 5, registry.FromBudget},
	} {
		if usd, basis := c.spending.Cost(c.earlier, c.reserved); usd != c.usd || basis != c.basis {
			t.Errorf("%s: got %g (%s), want %g (%s)", c.name, usd, basis, c.usd, c.basis)
		}
	}
}
