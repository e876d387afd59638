package claude

import (
	"regexp"
	"slices"
	"strings"
)

// Model is what is known of one of Claude's models. TestPricesAreTheCLIs holds the prices to the real CLI.
type Model struct {
	// ID is the model's name in the API, without a date.
	ID    string
	Price Price
	// LongPrice applies to a whole request whose prompt is over [LongPrompt] tokens. It is zero if Price always applies.
	LongPrice Price
	// MaxOutput is the most tokens that a reply may have, thinking included.
	MaxOutput int
	// Efforts are the levels that the API takes for the model, lowest first.
	Efforts []string
	// IsAdaptive is true if the model takes adaptive thinking.
	IsAdaptive bool
}

// Price is in dollars for a million tokens.
type Price struct{ Input, Output, CacheRead, CacheWrite float64 }

// LongPrompt is how many tokens a prompt may have, cached ones included, before a LongPrice applies.
const LongPrompt = 100_000

// Catalog lists the known models, the newest of each family first.
var Catalog = []Model{
	current("claude-fable-5-2", Price{8, 40, 0.2, 10}),
	current("claude-fable-5-1", Price{10, 50, 0.25, 12.5}),
	current("claude-fable-5", Price{10, 50, 1, 12.5}),
	current("claude-mythos-5-2", Price{8, 40, 0.2, 10}),
	current("claude-mythos-5-1", Price{10, 50, 0.25, 12.5}),
	current("claude-mythos-5", Price{10, 50, 1, 12.5}),

	current("claude-opus-5-6", Price{4, 20, 0.2, 5}),
	current("claude-opus-5-5", Price{4, 20, 0.2, 5}),
	current("claude-opus-5", Price{5, 25, 0.5, 6.25}),
	current("claude-opus-4-8", Price{5, 25, 0.5, 6.25}),
	current("claude-opus-4-7", Price{5, 25, 0.5, 6.25}),
	{ID: "claude-opus-4-6", Price: Price{5, 25, 0.5, 6.25}, MaxOutput: 128_000, Efforts: withoutXHigh, IsAdaptive: true},
	{ID: "claude-opus-4-5", Price: Price{5, 25, 0.5, 6.25}, MaxOutput: 64_000, Efforts: upToHigh},
	{ID: "claude-opus-4-1", Price: Price{15, 75, 1.5, 18.75}, MaxOutput: 32_000},
	{ID: "claude-opus-4", Price: Price{15, 75, 1.5, 18.75}, MaxOutput: 32_000},

	current("claude-sonnet-5-6", Price{2, 10, 0.1, 2.5}),
	current("claude-sonnet-5-5", Price{2, 10, 0.1, 2.5}),
	current("claude-sonnet-5", Price{2, 10, 0.2, 2.5}),
	{ID: "claude-sonnet-4-6", Price: Price{3, 15, 0.3, 3.75}, MaxOutput: 128_000, Efforts: withoutXHigh, IsAdaptive: true},
	{ID: "claude-sonnet-4-5", Price: Price{3, 15, 0.3, 3.75}, MaxOutput: 64_000},
	{ID: "claude-sonnet-4", Price: Price{3, 15, 0.3, 3.75}, MaxOutput: 32_000},
	{ID: "claude-3-7-sonnet", Price: Price{3, 15, 0.3, 3.75}, MaxOutput: 32_000},
	{ID: "claude-3-5-sonnet", Price: Price{3, 15, 0.3, 3.75}, MaxOutput: 8192},

	{
		ID: "claude-haiku-5-5", Price: Price{0.1, 0.5, 0.01, 0.125}, LongPrice: Price{0.5, 2.5, 0.05, 0.625},
		MaxOutput: 128_000, Efforts: Efforts, IsAdaptive: true,
	},
	{ID: "claude-haiku-4-5", Price: Price{1, 5, 0.1, 1.25}, MaxOutput: 64_000},
	{ID: "claude-3-5-haiku", Price: Price{0.8, 4, 0.08, 1}, MaxOutput: 8192},
}

var (
	withoutXHigh = []string{"low", "medium", "high", "max"}
	upToHigh     = []string{"low", "medium", "high"}
)

// current returns a model with all that models have had since Opus 4.7.
func current(id string, price Price) Model {
	return Model{ID: id, Price: price, MaxOutput: 128_000, Efforts: Efforts, IsAdaptive: true}
}

// catalogID finds a model's ID within the name that a cloud or a gateway gives the model.
var catalogID = regexp.MustCompile(`claude-([a-z]+-\d+(-[1-9]\d?)?|\d-\d-[a-z]+)\b`)

// Lookup finds a model by any of its names, such as claude-haiku-4-5-20251001 or anthropic/claude-haiku-4.5.
// A family's alias, such as haiku, stands for its newest model.
func Lookup(name string) (model Model, isListed bool) {
	name = ModelID(name)
	id := catalogID.FindString(strings.ReplaceAll(name, ".", "-"))
	i := slices.IndexFunc(Catalog, func(m Model) bool { return m.ID == id || Family(m.ID) == name })
	if i < 0 {
		return Model{}, false
	}
	return Catalog[i], true
}
