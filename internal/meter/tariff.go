package meter

import (
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// Rates are in dollars for a million tokens.
type Rates struct{ Input, Output, CacheRead, CacheWrite float64 }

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
	// GuessedRates are what Claude Code counts for a model that it does not know.
	GuessedRates = Rates{Input: 4, Output: 20, CacheRead: 0.2, CacheWrite: 5}
)

type listPrice struct {
	model string
	Rates
}

// listPrices are Claude Code's. The first entry whose name occurs in the model's name applies.
var listPrices = []listPrice{
	{claude.Fable, Rates{10, 50, 1, 12.5}},
	{"opus-4-1", highRates},
	{"opus-4", Rates{5, 25, 0.5, 6.25}},
	{"opus-5-", Rates{4, 20, 0.2, 5}},
	{claude.Opus, Rates{5, 25, 0.5, 6.25}},
	{"sonnet-5", Rates{2, 10, 0.2, 2.5}},
	{claude.Sonnet, Rates{3, 15, 0.3, 3.75}},
	{claude.Haiku, Rates{1, 5, 0.1, 1.25}},
}

// Source says where a model's rates come from.
type Source int

// The sources.
const (
	// NoPrice goes with rates of 0.
	NoPrice Source = iota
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
	// HasListPrices is true if a Claude model costs what Anthropic charges.
	HasListPrices bool
	// MustBind is true if the user has set a limit in dollars.
	MustBind bool
}

// RatesOf returns what a model's tokens cost.
func (t Tariff) RatesOf(model string) (Rates, Source) {
	model = claude.ModelID(model)
	listed := slices.IndexFunc(listPrices, func(p listPrice) bool { return strings.Contains(model, p.model) })
	switch {
	case t.Own != nil && (t.Model == "" || claude.ModelID(t.Model) == model):
		return *t.Own, Configured
	case t.HasListPrices && listed >= 0:
		return listPrices[listed].Rates, Listed
	case t.MustBind:
		return highRates, Assumed
	}
	return Rates{}, NoPrice
}

// WithAssumption adds to a problem that the cost behind it rests on the assumed price.
func WithAssumption(problem *fault.Error) *fault.Error {
	return new(*problem).Try("a model with no known price counts at $%g for a million tokens in and $%g out, "+
		"so set usd_per_mtok on the lane or the preset", highRates.Input, highRates.Output)
}
