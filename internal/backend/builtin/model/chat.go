package model

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// chat is OpenAI's Chat Completions, which most local servers speak too.
type chat struct {
	// capsCompletion is set once the model has refused max_tokens, as OpenAI's reasoning models do. Most other
	// servers know only that name.
	capsCompletion bool
	// misjudgedReasoning is set once the provider has refused what we did about reasoning_content. We then do the
	// opposite: a model's name does not tell whether its host requires that field or forbids it.
	misjudgedReasoning bool
}

type chatRequest struct {
	Model   string `json:"model"`
	Stream  bool   `json:"stream"`
	Options struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Effort        string     `json:"reasoning_effort,omitempty"`
	MaxTokens     int        `json:"max_tokens,omitempty"`
	MaxCompletion int        `json:"max_completion_tokens,omitempty"`
	CacheKey      string     `json:"prompt_cache_key,omitempty"`
	Tools         []chatTool `json:"tools,omitempty"`
	// Messages holds our chatMessage values, and the model's messages exactly as they came.
	Messages []any `json:"messages"`
}

type chatTool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Schema      json.RawMessage `json:"parameters"`
	} `json:"function"`
}

// chatMessage is a system, user or tool message.
type chatMessage struct {
	Role   string `json:"role"`
	CallID string `json:"tool_call_id,omitempty"`
	// Content is a text, or a list of blocks if it has a cache marker.
	Content any `json:"content"`
}

func (*chat) path() string { return "/chat/completions" }

func (p *chat) encode(e *Endpoint, r Request) any {
	request := chatRequest{Model: e.Model, Stream: true, Effort: e.Effort, CacheKey: e.CacheKey}
	request.Options.IncludeUsage = true
	if p.capsCompletion {
		request.MaxCompletion = e.MaxOutput
	} else {
		request.MaxTokens = e.MaxOutput
	}

	for _, tool := range r.Tools {
		t := chatTool{Type: "function"}
		t.Function.Name = tool.Name
		t.Function.Description = tool.Description
		t.Function.Schema = tool.Schema
		request.Tools = append(request.Tools, t)
	}
	request.Messages = p.messagesOf(e, r)
	return request
}

func (p *chat) messagesOf(e *Endpoint, r Request) (messages []any) {
	say := func(role, callID, text string, endsPrefix bool) {
		message := chatMessage{Role: role, CallID: callID, Content: text}
		if endsPrefix && e.MarksCache {
			message.Content = cachedText(text)
		}
		messages = append(messages, message)
	}

	if r.System != "" {
		say("system", "", r.System, true)
	}
	history := joinUserEntries(r.History)
	fillsReasoning := e.WantsReasoning != p.misjudgedReasoning
	hasCalled := false
	for i, entry := range history {
		marked := endsARequest(history, i)
		if entry.Role == User {
			say("user", "", entry.Text, marked)
		}

		hasCalled = hasCalled || len(entry.Calls) > 0
		for _, raw := range entry.Raw {
			if hasCalled && fillsReasoning {
				raw = withReasoning(raw)
			}
			messages = append(messages, raw)
		}
		for j, result := range entry.Results {
			say("tool", result.CallID, result.Text, marked && j == len(entry.Results)-1)
		}
	}
	return messages
}

// joinUserEntries makes one entry of the user's entries in a row. GLM and many chat templates refuse two.
func joinUserEntries(history []Entry) (joined []Entry) {
	for i, entry := range history {
		if i > 0 && entry.Role == User && history[i-1].Role == User {
			joined[len(joined)-1].Text += "\n\n" + entry.Text
			continue
		}
		joined = append(joined, entry)
	}
	return joined
}

// withReasoning gives a message an empty reasoning_content, if it has none.
func withReasoning(message json.RawMessage) json.RawMessage {
	if !gjson.GetBytes(message, "reasoning_content").Exists() {
		message, _ = sjson.SetBytes(message, "reasoning_content", "") // the message is an object
	}
	return message
}

func (p *chat) adaptTo(r *refusal) bool {
	before := *p
	p.capsCompletion = p.capsCompletion || r.mentions("'max_completion_tokens' instead")
	p.misjudgedReasoning = p.misjudgedReasoning || r.mentions("reasoning_content")
	return *p != before
}

// withoutThinking drops what OpenRouter passes on of Claude's thinking. Gemini's must stay: it refuses a call without.
func (*chat) withoutThinking(raw []json.RawMessage) []json.RawMessage {
	for i, message := range raw {
		if slices.ContainsFunc(gjson.GetBytes(message, "reasoning_details").Array(), isClaudes) {
			raw[i], _ = sjson.DeleteBytes(message, "reasoning_details") // the message is an object
		}
	}
	return raw
}

// isClaudes reports whether a piece of reasoning that a gateway has passed on is Claude's.
func isClaudes(reasoning gjson.Result) bool {
	format := reasoning.Get("format").Str
	return strings.HasPrefix(format, "anthropic") || (format == "" && reasoning.Get("signature").Str != "")
}

func (*chat) newParser() parser { return &chatParser{} }
