package rig

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

const openAIEfforts = "none minimal low medium high xhigh max"

func chatViolation(path string, request gjson.Result) *violation {
	const fields = "model messages tools tool_choice stream stream_options reasoning_effort prompt_cache_key " +
		"max_tokens max_completion_tokens"
	const maxTools = 128
	// affordable is how many tokens of output the credit at OpenRouter pays for.
	const affordable = 64_000

	isOpenAI := strings.HasPrefix(request.Get("model").Str, "gpt-")
	isOpenRouter := strings.HasPrefix(path, "/api/")
	tools := request.Get("tools.#.function").Array()
	maxTokens := request.Get("max_tokens")
	switch {
	case isOpenAI && len(tools) > maxTools:
		return invalid("Invalid 'tools': array too long. Expected an array with maximum length %d.", maxTools)
	case isOpenAI && maxTokens.Exists():
		return invalid("Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
	case isOpenRouter && (!maxTokens.Exists() || maxTokens.Int() > affordable):
		return &violation{http.StatusPaymentRequired, "This request requires more credits, or fewer max_tokens."}
	}
	return cmp.Or(
		onlyFields(request, fields),
		oneOf(request.Get("reasoning_effort"), "reasoning_effort", openAIEfforts),
		openAIToolsViolation(tools),
		chatTurnsViolation(request),
		reasoningViolation(request),
		bindingViolation(request, `reasoning_details.#(format=="anthropic-claude-v1")#.signature`),
	)
}

func chatTurnsViolation(request gjson.Result) *violation {
	var open openCalls
	lastRole := ""
	for _, message := range request.Get("messages").Array() {
		role := message.Get("role").Str
		var v *violation
		switch role {
		case "tool":
			v = open.answer(message.Get("tool_call_id").Str)
		case lastRole: // as GLM has it, and many chat templates
			v = invalid("two messages in a row have the role %s", role)
		default:
			v = cmp.Or(open.mustBeNone(), oneOf(message.Get("role"), "role", "system user assistant"))
		}

		for _, call := range message.Get("tool_calls").Array() {
			v = cmp.Or(v, open.add(call.Get("id").Str), argumentsViolation(call.Get("function.arguments")))
		}
		if v != nil {
			return v
		}
		lastRole = role
	}
	return open.mustBeNone()
}

// reasoningViolation has DeepSeek's rule, and the opposite one of Mistral.
func reasoningViolation(request gjson.Result) *violation {
	model := request.Get("model").Str
	hasCalled := false
	for _, message := range request.Get(`messages.#(role=="assistant")#`).Array() {
		hasCalled = hasCalled || message.Get("tool_calls").Exists()
		hasReasoning := message.Get("reasoning_content").Exists()
		switch {
		case strings.HasPrefix(model, "deepseek") && hasCalled && !hasReasoning:
			return invalid("The `reasoning_content` in the thinking mode must be passed back to the API.")
		case strings.HasPrefix(model, "mistral") && hasReasoning:
			return invalid("reasoning_content: Extra inputs are not permitted")
		}
	}
	return nil
}

// responsesViolation is also for a request to compact.
func responsesViolation(request gjson.Result) *violation {
	const fields = "model input instructions tools tool_choice stream store include reasoning prompt_cache_key max_output_tokens"
	const leastOutput = 16

	if limit := request.Get("max_output_tokens"); limit.Exists() && limit.Int() < leastOutput {
		return invalid("Invalid 'max_output_tokens': expected a value >= %d.", leastOutput)
	}
	return cmp.Or(
		onlyFields(request, fields),
		oneOf(request.Get("reasoning.effort"), "reasoning.effort", openAIEfforts),
		openAIToolsViolation(request.Get("tools").Array()),
		itemsViolation(request.Get("input").Array()),
	)
}

func itemsViolation(items []gjson.Result) *violation {
	var open openCalls
	for _, item := range items {
		var v *violation
		switch item.Get("type").Str {
		case "function_call":
			v = cmp.Or(open.add(item.Get("call_id").Str), argumentsViolation(item.Get("arguments")))
		case "function_call_output":
			v = open.answer(item.Get("call_id").Str)
		case "reasoning":
			if item.Get("encrypted_content").Str == "" {
				v = &violation{http.StatusNotFound, "Item not found. Items are not persisted when `store` is set to false."}
			}
		}
		if v != nil {
			return v
		}
	}
	return open.mustBeNone()
}
