// Package meter counts what a run spends, and enforces the run's budget.
package meter

import "github.com/chokepoint-cli/chokepoint/internal/registry"

// Spending is what one session or one check has used, or a sum of several.
// It never includes an earlier session of the same conversation.
type Spending struct {
	Tokens        registry.Usage
	APIDurationMS int64

	// ReportedUSD is the cost that the program or the provider gave, or that follows from a known price.
	ReportedUSD float64
	// ReportedOutput counts the output tokens that ReportedUSD covers, or is 0 if that is unknown.
	ReportedOutput int64
	// EstimatedUSD is our estimate for the tokens that ReportedUSD does not cover.
	EstimatedUSD float64
	// Unpriced is true if any tokens had no known price.
	Unpriced bool

	// Began is true once a request may have been made.
	Began bool
	// Incomplete is true if a request may have gone uncounted, as when the program is killed in a turn.
	Incomplete bool
}

// Plus returns the sum of two spendings.
func (s Spending) Plus(other Spending) Spending {
	s.Tokens.Add(other.Tokens)
	s.APIDurationMS += other.APIDurationMS
	s.ReportedUSD += other.ReportedUSD
	s.ReportedOutput += other.ReportedOutput
	s.EstimatedUSD += other.EstimatedUSD
	s.Unpriced = s.Unpriced || other.Unpriced
	s.Began = s.Began || other.Began
	s.Incomplete = s.Incomplete || other.Incomplete
	return s
}

// USD is the known cost, estimates included.
func (s Spending) USD() float64 { return s.ReportedUSD + s.EstimatedUSD }

// Cost returns the cost to record on a row, with its basis if the cost is an estimate. reservedUSD is
// what a daily ceiling holds for the run, or 0. An Incomplete spending is charged at least that much.
func (s Spending) Cost(reservedUSD float64) (float64, registry.CostBasis) {
	switch {
	case s.Incomplete && reservedUSD > 0 && reservedUSD >= s.USD():
		return reservedUSD, registry.FromBudget
	case s.Unpriced:
		return s.USD(), registry.UnknownPrice
	case s.EstimatedUSD > 0:
		return s.USD(), registry.FromTokens
	}
	return s.ReportedUSD, ""
}

// RoundingUSD is the most by which two sums of the same costs may differ.
const RoundingUSD = 1e-9
