package model

import (
	"encoding/json"
)

// chat is OpenAI's Chat Completions, which most local servers speak too.
type chat struct{}

type chatRequest struct {
	Model   string `json:"model"`
	Stream  bool   `json:"stream"`
	Options struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Effort   string     `json:"reasoning_effort,omitempty"`
	CacheKey string     `json:"prompt_cache_key,omitempty"`
	Tools    []chatTool `json:"tools,omitempty"`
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

func (chat) path() string { return "/chat/completions" }

func (chat) encode(e *Endpoint, r Request) any {
	request := chatRequest{Model: e.Model, Stream: true, Effort: e.Effort, CacheKey: e.CacheKey}
	request.Options.IncludeUsage = true
	for _, tool := range r.Tools {
		t := chatTool{Type: "function"}
		t.Function.Name = tool.Name
		t.Function.Description = tool.Description
		t.Function.Schema = tool.Schema
		request.Tools = append(request.Tools, t)
	}

	say := func(role, callID, text string, endsPrefix bool) {
		message := chatMessage{Role: role, CallID: callID, Content: text}
		if endsPrefix && e.MarksCache {
			message.Content = cachedText(text)
		}
		request.Messages = append(request.Messages, message)
	}

	if r.System != "" {
		say("system", "", r.System, true)
	}
	for i, entry := range r.History {
		marked := endsARequest(r.History, i)
		if entry.Role == User {
			say("user", "", entry.Text, marked)
		}
		for _, raw := range entry.Raw {
			request.Messages = append(request.Messages, raw)
		}
		for j, result := range entry.Results {
			say("tool", result.CallID, result.Text, marked && j == len(entry.Results)-1)
		}
	}
	return request
}

func (chat) newParser() parser { return &chatParser{} }
