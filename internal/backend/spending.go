package backend

import "github.com/chokepoint-cli/chokepoint/internal/registry"

// Spending is what a session is known to have used.
type Spending struct {
	Tokens        registry.Usage
	APIDurationMS int64

	// SessionUSD is the program's own total, or nil before it has given one. It
	// includes the earlier runs of a resumed session.
	SessionUSD *float64
	// SessionOutput counts the output tokens in that total, or is 0.
	SessionOutput int64
	// Unpriced is true if that total rests on a guessed price.
	Unpriced bool
	// UnreportedUSD is our estimate of the tokens since that total.
	UnreportedUSD float64

	// Began is true once a request may have been made, and InTurn while one may be under way.
	Began  bool
	InTurn bool
}

// Cost is the run's own cost, with its basis if that is an estimate. earlierUSD is
// what a resumed session had cost before, and reservedUSD what a daily ceiling
// holds for the run, or 0.
func (s Spending) Cost(earlierUSD, reservedUSD float64) (float64, registry.CostBasis) {
	reported := 0.0
	if s.SessionUSD != nil {
		reported = *s.SessionUSD
	}
	if reported >= earlierUSD {
		reported -= earlierUSD
	}

	estimate := reported + s.UnreportedUSD
	mayHideSpending := s.InTurn || (s.Began && s.SessionUSD == nil)
	switch {
	case mayHideSpending && reservedUSD > 0 && reservedUSD >= estimate:
		return reservedUSD, registry.FromBudget
	case s.UnreportedUSD > 0:
		return estimate, registry.FromTokens
	case s.Unpriced:
		return reported, registry.UnknownPrice
	}
	return reported, ""
}
