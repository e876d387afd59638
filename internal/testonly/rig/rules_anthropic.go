package rig

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	withoutAdaptive = regexp.MustCompile(`^claude-(3-|[a-z]+-4(-[015]|-2025|$))`)
	withoutEffort   = regexp.MustCompile(`^claude-(3-|(haiku|sonnet)-4(-5|-2025|$))`)
	withoutXHigh    = regexp.MustCompile(`^claude-(opus|sonnet)-4-[56]`)
)

func messagesViolation(header http.Header, request gjson.Result) *violation {
	const fields = "model max_tokens messages system tools tool_choice stream thinking output_config metadata stop_sequences"
	const maxCacheMarkers = 4

	switch {
	case header.Get("Anthropic-Version") == "":
		return invalid("anthropic-version: header is required")
	case len(request.Get("@dig:cache_control").Array()) > maxCacheMarkers:
		return invalid("A maximum of %d blocks with cache_control may be provided.", maxCacheMarkers)
	}
	var unknownField *violation
	if header.Get("Anthropic-Beta") == "" { // a beta has fields of its own
		unknownField = onlyFields(request, fields)
	}
	return cmp.Or(
		unknownField,
		claudeModelViolation(request),
		toolsViolation(request.Get("tools").Array(), "input_schema"),
		turnsViolation(request),
		bindingViolation(request, `content.#(type=="thinking")#.signature`),
	)
}

// claudeModelViolation checks the options that differ between models.
func claudeModelViolation(request gjson.Result) *violation {
	model := request.Get("model").Str
	maxOutput := int64(128_000)
	thinking := "adaptive"
	efforts := "low medium high xhigh max"
	if withoutXHigh.MatchString(model) {
		thinking = "adaptive enabled disabled"
		efforts = "low medium high max"
	}
	if withoutAdaptive.MatchString(model) {
		maxOutput = 64_000
		thinking = "enabled disabled"
		efforts = "low medium high"
	}
	if withoutEffort.MatchString(model) {
		efforts = ""
	}

	if asked := request.Get("max_tokens").Int(); asked < 1 || asked > maxOutput {
		return invalid("max_tokens: %d is not from 1 to %d, the maximum for %s", asked, maxOutput, model)
	}
	return cmp.Or(
		oneOf(request.Get("thinking.type"), "thinking.type", thinking),
		oneOf(request.Get("output_config.effort"), "output_config.effort", efforts),
	)
}

func turnsViolation(request gjson.Result) *violation {
	messages := request.Get("messages").Array()
	if len(messages) == 0 || messages[0].Get("role").Str != "user" || messages[len(messages)-1].Get("role").Str == "assistant" {
		return invalid("messages: the first message must be the user's, and the last must not be the assistant's")
	}

	var open openCalls
	for i, message := range messages {
		blocks := message.Get("content").Array()
		if len(blocks) == 0 && message.Get("role").Str != "system" {
			return invalid("messages.%d: all messages must have non-empty content", i)
		}
		if message.Get("role").Str == "assistant" && len(open) > 0 {
			return open.mustBeNone()
		}
		for _, block := range blocks {
			if v := blockViolation(block, &open); v != nil {
				return v
			}
		}
	}
	return open.mustBeNone()
}

func blockViolation(block gjson.Result, open *openCalls) *violation {
	switch block.Get("type").Str {
	case "tool_use":
		if !block.Get("input").IsObject() {
			return invalid("tool_use.input: Input should be a valid dictionary")
		}
		return open.add(block.Get("id").Str)
	case "tool_result":
		return open.answer(block.Get("tool_use_id").Str)
	case "text":
		if strings.TrimSpace(block.Get("text").Str) == "" {
			return invalid("messages: text content blocks must contain non-whitespace text")
		}
	case "thinking":
		if !block.Get("thinking").Exists() {
			return invalid("thinking.thinking: Field required")
		}
	}
	return nil
}

// bindingViolation refuses thinking that was signed for another conversation. signatures is their path within a message.
func bindingViolation(request gjson.Result, signatures string) *violation {
	for i, message := range request.Get("messages").Array() {
		for _, signature := range message.Get(signatures).Array() {
			if signature.Str != signatureAfter(request, i) {
				return invalid("messages.%d: Invalid `signature` in `thinking` block. The block is bound to a different conversation.", i)
			}
		}
	}
	return nil
}

// signatureAfter signs the system prompt, the tools, and the first count messages.
func signatureAfter(request gjson.Result, count int) string {
	prefix := []any{request.Get("system").Value(), request.Get("tools").Value()}
	for _, message := range request.Get("messages").Array()[:count] {
		prefix = append(prefix, message.Value())
	}
	data, _ := json.Marshal(boundPart(prefix)) // it was decoded from JSON
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// boundPart leaves out what may change: the cache markers, and whether a text is given as one block.
func boundPart(value any) any {
	switch v := value.(type) {
	case []any:
		for i := range v {
			v[i] = boundPart(v[i])
		}
		if len(v) == 1 {
			return v[0]
		}
	case map[string]any:
		delete(v, "cache_control")
		if v["type"] == "text" {
			return v["text"]
		}
		for key := range maps.Keys(v) {
			v[key] = boundPart(v[key])
		}
	}
	return value
}
