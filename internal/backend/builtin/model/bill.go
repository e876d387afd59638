package model

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// absurdCount is above any real count of tokens or dollars, and far below what would overflow a sum.
const absurdCount = 1 << 40

// count reads a token count and clamps it, so that a provider's figure can never lower what has been spent.
func count(value gjson.Result) int64 { return int64(min(max(value.Num, 0), absurdCount)) }

// addCost records the cost that the provider itself reports, which OpenRouter and some gateways give.
func (b *Bill) addCost(usage gjson.Result) {
	cost := usage.Get("cost")
	if cost.Type != gjson.Number || cost.Num < 0 {
		return
	}

	usd := cost.Num
	if usage.Get("is_byok").Bool() { // the user's own key upstream pays for the tokens
		usd += max(0, usage.Get("cost_details.upstream_inference_cost").Num)
	}
	b.CostUSD = new(min(usd, absurdCount))
}

// addOpenAI reads a usage object in OpenAI's form, where the count under inputKey includes the cached tokens.
// Gemini and xAI charge for thinking, but count it only in the total.
func (b *Bill) addOpenAI(usage gjson.Result, inputKey, outputKey string) {
	if !usage.IsObject() {
		return
	}

	details := usage.Get(inputKey + "_details")
	read := count(details.Get("cached_tokens"))
	written := count(details.Get("cache_write_tokens"))
	prompt := count(usage.Get(inputKey))
	b.Tokens = registry.Usage{
		Input:      max(0, prompt-read-written),
		Output:     max(count(usage.Get(outputKey)), count(usage.Get("total_tokens"))-prompt),
		CacheRead:  read,
		CacheWrite: written,
	}
	b.addCost(usage)
}

// addAnthropic reads a usage object in Anthropic's form. Its counts are totals so far, and any of them may be left out.
func (b *Bill) addAnthropic(usage gjson.Result) {
	t := &b.Tokens
	t.Output = max(t.Output, count(usage.Get("output_tokens")))
	t.CacheRead = max(t.CacheRead, count(usage.Get("cache_read_input_tokens")))
	t.CacheWrite = max(t.CacheWrite, count(usage.Get("cache_creation_input_tokens")))
	if input := count(usage.Get("input_tokens")); input > 0 {
		t.Input = input
	}
	b.addCost(usage)
}

// Add reads the usage from an event or a whole response, in any of the three protocols.
func (b *Bill) Add(data []byte) {
	if !json.Valid(data) {
		return
	}

	event := gjson.ParseBytes(data)
	for _, usage := range []gjson.Result{event.Get("usage"), event.Get("message.usage"), event.Get("response.usage")} {
		switch {
		case usage.Get("prompt_tokens").Exists():
			b.addOpenAI(usage, "prompt_tokens", "completion_tokens")
		case usage.Get("input_tokens_details").Exists(), usage.Get("total_tokens").Exists() && !countsCacheApart(usage):
			b.addOpenAI(usage, "input_tokens", "output_tokens")
		default:
			b.addAnthropic(usage)
		}
	}
}

// countsCacheApart is true of Anthropic's form, to which some gateways add a total.
func countsCacheApart(usage gjson.Result) bool {
	return usage.Get("cache_read_input_tokens").Exists() || usage.Get("cache_creation_input_tokens").Exists()
}
