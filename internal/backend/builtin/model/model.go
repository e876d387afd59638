// Package model asks a model for its next message, in one of three protocols:
// Anthropic Messages, OpenAI Chat Completions and OpenAI Responses.
//
// A conversation is kept in a form that is independent of the protocol. Each of the model's own messages is also kept
// exactly as it came, since providers want those back unchanged.
package model

import (
	"encoding/json"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// Endpoint is a model, and how to reach it.
type Endpoint struct {
	Wire lane.WireAPI
	// BaseURL ends where the protocol's own path begins, as in https://host/v1.
	BaseURL string
	// Key may be "". KeyHeader is lane.HeaderBearer or lane.HeaderAPIKey.
	Key       string
	KeyHeader string

	Model  string
	Effort string
	// Thinks asks for adaptive thinking, in Messages. Some models think only if they are asked to.
	Thinks bool
	// MaxOutput is the most tokens in one message, or 0 to leave that to the provider. Messages requires it.
	MaxOutput int
	// MaxTools is the most tools that the provider takes, or 0 if that is unknown.
	MaxTools int
	// WantsReasoning is true if the provider refuses a turn with a call that comes back without its reasoning.
	WantsReasoning bool
	// CutsPrompt is true if the server drops, without an error, the part of a prompt that does not fit its window.
	CutsPrompt bool

	// CacheKey, if set, sends a conversation's requests to one cache. Only some providers accept a cache key.
	CacheKey string
	// MarksCache asks for Anthropic's cache markers in Chat Completions too.
	MarksCache bool
	// Patience is how long a response may stay silent.
	Patience time.Duration
}

// Request is all that the model is shown.
type Request struct {
	System  string
	Tools   []Tool
	History []Entry
}

// Tool describes a tool that the model may call.
type Tool struct {
	Name        string
	Description string
	Schema      json.RawMessage
}

// Role says what an Entry holds.
type Role string

// The roles.
const (
	// User has Text.
	User Role = "user"
	// Assistant has Text, Calls and Raw.
	Assistant Role = "assistant"
	// Tools has a Result for each call of the entry before.
	Tools Role = "tools"
	// Compacted has Raw, which the provider made to stand for earlier entries.
	Compacted Role = "compacted"
)

// Entry is one step of a conversation.
type Entry struct {
	Role    Role     `json:"role"`
	Text    string   `json:"text,omitempty"`
	Calls   []Call   `json:"calls,omitempty"`
	Results []Result `json:"results,omitempty"`
	// Raw is the protocol's own blocks or items.
	Raw []json.RawMessage `json:"raw,omitempty"`
}

// Size is about how many bytes the entry adds to a request.
func (e Entry) Size() int {
	size := 0
	for _, item := range e.Raw {
		size += len(item)
	}
	for _, r := range e.Results {
		size += len(r.Text)
	}
	if e.Role == User {
		size += len(e.Text)
	}
	return size
}

// Call is the model's request to run a tool.
type Call struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Input is a JSON object, or nil if the model's arguments were not one.
	Input json.RawMessage `json:"input,omitempty"`
}

// Result answers a call.
type Result struct {
	CallID string `json:"call_id"`
	Text   string `json:"text"`
	Failed bool   `json:"failed,omitempty"`
}

// Reply is the model's message.
type Reply struct {
	Entry
	// CutOff is true if the model hit its output limit, so that any of the calls may be incomplete.
	CutOff bool
	Bill   Bill
}

// Bill is what the provider said that a request used. The provider may have reported nothing.
type Bill struct {
	// Begun is true if the provider accepted the request, and so will charge for it.
	Begun bool
	// Events counts the events in the response's stream. Each stands for a token or more.
	Events  int64
	Tokens  registry.Usage
	CostUSD *float64
}
