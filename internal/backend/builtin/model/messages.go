package model

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

const anthropicVersion = "2023-06-01"

// messages is Anthropic's protocol.
type messages struct{}

type messagesRequest struct {
	Model     string          `json:"model"`
	MaxTokens int             `json:"max_tokens"`
	Stream    bool            `json:"stream"`
	Thinking  thinking        `json:"thinking,omitzero"`
	Output    effort          `json:"output_config,omitzero"`
	Tools     []messagesTool  `json:"tools,omitempty"`
	System    []block         `json:"system,omitempty"`
	Messages  []messagesEntry `json:"messages"`
}

type thinking struct {
	Type string `json:"type"`
}

type effort struct {
	Level string `json:"effort"`
}

type messagesTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"input_schema"`
}

type messagesEntry struct {
	Role Role `json:"role"`
	// Content is a list of blocks: our own block values, or the model's blocks exactly as they came.
	Content any `json:"content"`
}

// block is a text or a tool's result.
type block struct {
	Type    string      `json:"type"`
	Text    string      `json:"text,omitempty"`
	CallID  string      `json:"tool_use_id,omitempty"`
	Content string      `json:"content,omitempty"`
	IsError bool        `json:"is_error,omitempty"`
	Cache   cacheMarker `json:"cache_control,omitzero"`
}

// cacheMarker asks the provider to cache everything up to the marked block.
type cacheMarker struct {
	Type string `json:"type"`
}

var cacheUpToHere = cacheMarker{Type: "ephemeral"}

func cachedText(text string) []block {
	return []block{{Type: "text", Text: text, Cache: cacheUpToHere}}
}

func (messages) path() string { return "/messages" }

func (messages) encode(e *Endpoint, r Request) any {
	request := messagesRequest{Model: e.Model, MaxTokens: e.MaxOutput, Stream: true, Output: effort{e.Effort}}
	if e.Thinks {
		request.Thinking.Type = "adaptive"
	}
	for _, tool := range r.Tools {
		request.Tools = append(request.Tools, messagesTool(tool))
	}
	if r.System != "" {
		request.System = cachedText(r.System) // the tools come before it, and so are cached too
	}

	for i, entry := range r.History {
		if entry.Role == Assistant {
			request.Messages = append(request.Messages, messagesEntry{Assistant, entry.Raw})
			continue
		}

		blocks := blocksOf(entry)
		if endsARequest(r.History, i) {
			blocks[len(blocks)-1].Cache = cacheUpToHere
		}
		request.Messages = append(request.Messages, messagesEntry{User, blocks})
	}
	return request
}

// endsARequest reports whether entry i gets a cache marker: the last entry does, and so does the entry that ended the
// previous request. A cache is searched only 20 blocks back from a marker, and one large batch of calls exceeds that.
func endsARequest(history []Entry, i int) bool { return i == len(history)-1 || i == len(history)-3 }

func blocksOf(entry Entry) []block {
	if len(entry.Results) == 0 {
		return []block{{Type: "text", Text: entry.Text}}
	}

	var blocks []block
	for _, r := range entry.Results {
		blocks = append(blocks, block{Type: "tool_result", CallID: r.CallID, Content: r.Text, IsError: r.Failed})
	}
	return blocks
}

func (messages) adaptTo(*refusal) bool { return false }

func (messages) withoutThinking(raw []json.RawMessage) []json.RawMessage {
	return slices.DeleteFunc(raw, func(block json.RawMessage) bool {
		kind := gjson.GetBytes(block, "type").Str
		return kind == "thinking" || kind == "redacted_thinking"
	})
}

func (messages) newParser() parser { return &messagesParser{} }

type messagesParser struct {
	blocks     []*growingBlock
	stopReason string
	// stopDetails says why the model refused.
	stopDetails gjson.Result
	closed      bool
	bill        Bill
}

// growingBlock is a block's first event, and what later events have added.
type growingBlock struct {
	index     int64
	start     gjson.Result
	content   strings.Builder
	signature strings.Builder
}

func (p *messagesParser) add(data []byte) (bool, error) {
	if refused := refusalOf(data); refused != nil {
		return false, refused
	}

	event := gjson.ParseBytes(data)
	switch event.Get("type").Str {
	case "message_start":
		p.bill.addAnthropic(event.Get("message.usage"))
	case "content_block_start":
		p.blocks = append(p.blocks, &growingBlock{index: event.Get("index").Int(), start: event.Get("content_block")})
	case "content_block_delta":
		return false, p.grow(event.Get("index").Int(), event.Get("delta"))
	case "message_delta":
		p.stopReason = event.Get("delta.stop_reason").Str
		p.stopDetails = event.Get("delta.stop_details")
		p.bill.addAnthropic(event.Get("usage"))
	case "message_stop":
		p.closed = true
	}
	return p.closed, nil
}

func (p *messagesParser) grow(index int64, delta gjson.Result) error {
	for _, b := range slices.Backward(p.blocks) {
		if b.index != index {
			continue
		}

		// A delta has only one of these fields.
		b.content.WriteString(delta.Get("text").Str + delta.Get("thinking").Str + delta.Get("partial_json").Str)
		b.signature.WriteString(delta.Get("signature").Str)
		return nil
	}
	return errors.New("it went on with a block that it had not begun")
}

func (p *messagesParser) reply() (Reply, error) {
	reply := Reply{Bill: p.bill}
	switch {
	case !p.closed:
		return reply, errCutShort
	case p.stopReason == "refusal":
		return reply, filtered(p.stopDetails)
	}

	reply.CutOff = p.stopReason == "max_tokens" || p.stopReason == "model_context_window_exceeded"
	for _, b := range p.blocks {
		if raw := b.addTo(&reply); raw != nil {
			reply.Raw = append(reply.Raw, raw)
		}
	}
	return reply, nil
}

// addTo adds the block's text or call to reply. It returns the whole block for the history, or nil if the provider
// would refuse the block there.
func (b *growingBlock) addTo(reply *Reply) json.RawMessage {
	if !b.start.IsObject() {
		return nil
	}
	raw := b.start.Raw

	switch b.start.Get("type").Str {
	case "text":
		text := b.start.Get("text").Str + b.content.String()
		if strings.TrimSpace(text) == "" {
			return nil
		}
		reply.Text += text
		return encoded(block{Type: "text", Text: text})

	case "thinking":
		raw, _ = sjson.Set(raw, "thinking", b.start.Get("thinking").Str+b.content.String())
		raw, _ = sjson.Set(raw, "signature", b.start.Get("signature").Str+b.signature.String())

	case "tool_use":
		arguments := b.content.String()
		if arguments == "" {
			arguments = b.start.Get("input").Raw
		}
		call := reply.addCall(b.start.Get("id").Str, b.start.Get("name").Str, arguments)
		raw, _ = sjson.Set(raw, "id", call.ID)
		raw, _ = sjson.SetRaw(raw, "input", call.replayedInput())
	}
	return json.RawMessage(raw)
}
