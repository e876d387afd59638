package stream

import (
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// price is in dollars for a million tokens. A cache write costs 1.25 times the input.
type price struct {
	model                    string
	input, output, cacheRead float64
}

// prices are the list prices that Claude Code uses. The first whose name is in
// the model's applies, and as in the CLI an unknown model is priced as the default one.
var prices = []price{
	{claude.Fable, 10, 50, 1},
	{"opus-4-1", 15, 75, 1.5},
	{"opus-4", 5, 25, 0.5},
	{"opus-5-", 4, 20, 0.2},
	{claude.Opus, 5, 25, 0.5},
	{"sonnet-5", 2, 10, 0.2},
	{claude.Sonnet, 3, 15, 0.3},
	{claude.Haiku, 1, 5, 0.1},
	{"", 4, 20, 0.2},
}

// estimateUSD prices the tokens of a request that no result has accounted for.
func estimateUSD(model string, u registry.Usage) float64 {
	p := prices[slices.IndexFunc(prices, func(p price) bool { return strings.Contains(model, p.model) })]
	input := float64(u.Input) + 1.25*float64(u.CacheWrite)
	return (input*p.input + float64(u.Output)*p.output + float64(u.CacheRead)*p.cacheRead) / 1e6
}
