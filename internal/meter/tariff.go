package meter

import (
	"cmp"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// Rates are in dollars for a million tokens.
type Rates claude.Price

// USD is what tokens cost.
func (r Rates) USD(tokens registry.Usage) float64 {
	usd := float64(tokens.Input) * r.Input
	usd += float64(tokens.Output) * r.Output
	usd += float64(tokens.CacheRead) * r.CacheRead
	usd += float64(tokens.CacheWrite) * r.CacheWrite
	return usd / 1e6
}

var (
	// highRates are the list price of the dearest Claude model.
	highRates = Rates{Input: 15, Output: 75, CacheRead: 1.5, CacheWrite: 18.75}
	// guessedRates are what Claude Code counts for a model that it does not know.
	guessedRates = Rates{Input: 4, Output: 20, CacheRead: 0.2, CacheWrite: 5}
)

// Source says where a model's rates come from.
type Source int

// The sources.
const (
	// NoPrice goes with rates of 0.
	NoPrice Source = iota
	// Guessed is Claude Code's guess for a model that has no list price.
	Guessed
	// Assumed is a high price that stands in for an unknown one, so that a limit binds.
	Assumed
	Listed
	// Configured is the lane's own price.
	Configured
)

// IsKnown reports whether the rates are the model's own.
func (s Source) IsKnown() bool { return s == Listed || s == Configured }

// Tariff prices the models of one run. The zero Tariff knows no price.
type Tariff struct {
	// Own are the lane's rates, or nil. They are for Model alone, unless that is "".
	Own   *Rates
	Model string
	// HasListPrices is true if a Claude model costs what Anthropic charges, and any other what Claude Code guesses.
	HasListPrices bool
	// MustBind is true if the user has set a limit in dollars.
	MustBind bool
}

// RatesOf returns what a model's tokens cost in a prompt that is not long.
func (t Tariff) RatesOf(model string) (Rates, Source) {
	listed, isListed := claude.Lookup(model)
	switch {
	case t.Own != nil && (t.Model == "" || claude.ModelID(t.Model) == claude.ModelID(model)):
		return *t.Own, Configured
	case t.HasListPrices && isListed:
		return Rates(listed.Price), Listed
	case t.MustBind:
		return highRates, Assumed
	case t.HasListPrices:
		return guessedRates, Guessed
	}
	return Rates{}, NoPrice
}

// CostOf returns the cost of one request.
func (t Tariff) CostOf(model string, request registry.Usage) (usd float64, source Source) {
	rates, source := t.RatesOf(model)
	if source == Listed && request.Prompt() > claude.LongPrompt {
		listed, _ := claude.Lookup(model)
		rates = cmp.Or(Rates(listed.LongPrice), rates)
	}
	return rates.USD(request), source
}

// WithAssumption adds to a problem that the cost behind it rests on the assumed price.
func WithAssumption(problem *fault.Error) *fault.Error {
	return new(*problem).Try("a model with no known price counts at $%g for a million tokens in and $%g out, "+
		"so set usd_per_mtok on the lane or the preset", highRates.Input, highRates.Output)
}
