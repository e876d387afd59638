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

// prices are the list prices that Claude Code uses. The first entry whose name occurs in the model's name applies, and
// as in the CLI an unknown model is priced as the default one.
var prices = []price{
	{model: claude.Fable, input: 10, output: 50, cacheRead: 1},
	{model: "opus-4-1", input: 15, output: 75, cacheRead: 1.5},
	{model: "opus-4", input: 5, output: 25, cacheRead: 0.5},
	{model: "opus-5-", input: 4, output: 20, cacheRead: 0.2},
	{model: claude.Opus, input: 5, output: 25, cacheRead: 0.5},
	{model: "sonnet-5", input: 2, output: 10, cacheRead: 0.2},
	{model: claude.Sonnet, input: 3, output: 15, cacheRead: 0.3},
	{model: claude.Haiku, input: 1, output: 5, cacheRead: 0.1},
	{model: "", input: 4, output: 20, cacheRead: 0.2}, // matches every model
}

// EstimateUSD prices the tokens of a request that no result has accounted for.
func EstimateUSD(model string, u registry.Usage) float64 {
	i := slices.IndexFunc(prices, func(p price) bool { return strings.Contains(model, p.model) })
	p := prices[i]

	input := float64(u.Input) + 1.25*float64(u.CacheWrite)
	return (input*p.input + float64(u.Output)*p.output + float64(u.CacheRead)*p.cacheRead) / 1e6
}
