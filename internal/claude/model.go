package claude

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

// Families of models, some of which have limits of their own.
const (
	Fable  = "fable"
	Opus   = "opus"
	Sonnet = "sonnet"
	Haiku  = "haiku"
)

const (
	modelVariable = "ANTHROPIC_MODEL"
	// DefaultModel is the alias of the account's default.
	DefaultModel = "default"
)

// Family is that of a model's name or alias. A name of no known family stands for itself.
func Family(model string) string {
	model = strings.ToLower(model)
	for _, family := range []string{Fable, Opus, Sonnet, Haiku} {
		if strings.Contains(model, family) {
			return family
		}
	}
	return cmp.Or(model, DefaultModel)
}

// ChosenModel is the model of a run that has no --model, or "" for the account's default.
func ChosenModel(env envvar.Env, overlay *Settings, sources []Source) string {
	variable, key := env[modelVariable], ""
	for _, source := range append(slices.Clone(sources), Source{Settings: overlay}) {
		if value, set := source.Settings.Env[modelVariable]; set {
			variable = value
		}
		key = cmp.Or(source.Settings.get("model").Str, key)
	}
	return cmp.Or(variable, key)
}

// price is in dollars for a million tokens. A cache write costs 1.25 times the input.
type price struct {
	model                    string
	input, output, cacheRead float64
}

// prices are the list prices that Claude Code uses. The first whose name is in
// the model's applies, and as in the CLI an unknown model is priced as the default one.
var prices = []price{
	{Fable, 10, 50, 1},
	{"opus-4-1", 15, 75, 1.5},
	{"opus-4", 5, 25, 0.5},
	{"opus-5-", 4, 20, 0.2},
	{Opus, 5, 25, 0.5},
	{"sonnet-5", 2, 10, 0.2},
	{Sonnet, 3, 15, 0.3},
	{Haiku, 1, 5, 0.1},
	{"", 4, 20, 0.2},
}

// estimateUSD prices the tokens of a request that no result has accounted for.
func estimateUSD(model string, u Usage) float64 {
	p := prices[slices.IndexFunc(prices, func(p price) bool { return strings.Contains(model, p.model) })]
	input := float64(u.Input) + 1.25*float64(u.CacheWrite)
	return (input*p.input + float64(u.Output)*p.output + float64(u.CacheRead)*p.cacheRead) / 1e6
}
