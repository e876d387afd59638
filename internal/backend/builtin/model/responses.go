package model

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// responses is OpenAI's Responses. The provider is asked to store nothing, so each
// request carries the whole conversation, the model's encrypted reasoning included.
type responses struct {
	// noReasoning is set once the model has refused to return its encrypted reasoning.
	noReasoning bool
}

type responsesRequest struct {
	Model        string          `json:"model"`
	Stream       bool            `json:"stream"`
	Store        bool            `json:"store"`
	Include      []string        `json:"include,omitempty"`
	Reasoning    effort          `json:"reasoning,omitzero"`
	MaxOutput    int             `json:"max_output_tokens,omitempty"`
	CacheKey     string          `json:"prompt_cache_key,omitempty"`
	Tools        []responsesTool `json:"tools,omitempty"`
	Instructions string          `json:"instructions"`
	Input        []any           `json:"input"`
}

type responsesTool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"parameters"`
	// Strict would make every argument a required one.
	Strict bool `json:"strict"`
}

type userItem struct {
	Role    Role   `json:"role"`
	Content string `json:"content"`
}

type resultItem struct {
	Type   string `json:"type"`
	CallID string `json:"call_id"`
	Output string `json:"output"`
}

const compactPath = "/responses/compact"

func (*responses) path() string { return "/responses" }

func (p *responses) encode(e *Endpoint, r Request) any {
	request := responsesRequest{
		Model:        e.Model,
		Stream:       true,
		Reasoning:    effort{e.Effort},
		MaxOutput:    e.MaxOutput,
		CacheKey:     e.CacheKey,
		Instructions: r.System,
		Input:        itemsOf(r.History),
	}
	if !p.noReasoning {
		request.Include = []string{"reasoning.encrypted_content"}
	}

	for _, t := range r.Tools {
		tool := responsesTool{Type: "function", Name: t.Name, Description: t.Description, Schema: t.Schema}
		request.Tools = append(request.Tools, tool)
	}
	return request
}

func itemsOf(history []Entry) (items []any) {
	for _, entry := range history {
		if entry.Role == User {
			items = append(items, userItem{Role: User, Content: entry.Text})
		}
		for _, raw := range entry.Raw {
			items = append(items, raw)
		}
		for _, r := range entry.Results {
			items = append(items, resultItem{Type: "function_call_output", CallID: r.CallID, Output: r.Text})
		}
	}
	return items
}

func (p *responses) adaptTo(r *refusal) bool {
	if p.noReasoning {
		return false
	}
	p.noReasoning = r.mentions("encrypted content is not supported", "reasoning.encrypted_content", "'include'")
	return p.noReasoning
}

// withoutThinking drops only the reasoning of a Claude model behind a gateway. OpenAI's is bound to nothing.
func (*responses) withoutThinking(raw []json.RawMessage) []json.RawMessage {
	return slices.DeleteFunc(raw, func(item json.RawMessage) bool {
		parsed := gjson.ParseBytes(item)
		return parsed.Get("type").Str == "reasoning" && isClaudes(parsed)
	})
}

// Compact has the provider make one entry that stands for the history. Only the Responses protocol offers this. Compact
// returns the same errors as Ask.
func (c *Client) Compact(ctx context.Context, r Request) (Reply, error) {
	request := struct {
		Model        string `json:"model"`
		Instructions string `json:"instructions"`
		Input        []any  `json:"input"`
	}{c.endpoint.Model, r.System, itemsOf(r.History)}

	reply := Reply{Entry: Entry{Role: Compacted}}
	err := c.post(ctx, compactPath, request, func(body io.Reader) error {
		var response struct {
			Output []json.RawMessage `json:"output"`
			Usage  json.RawMessage   `json:"usage"`
		}
		err := json.NewDecoder(body).Decode(&response)
		reply.Bill.addOpenAI(gjson.ParseBytes(response.Usage), "input_tokens", "output_tokens")
		reply.Bill.Begun = true
		reply.Raw = response.Output

		if err == nil && len(response.Output) == 0 {
			return &refusal{kind: "invalid_request", message: "its compaction is empty"}
		}
		return err
	})
	return reply, c.failure(ctx, err)
}

func (*responses) newParser() parser { return &responsesParser{} }

// responsesParser ignores the deltas, since each item also comes whole.
type responsesParser struct {
	items []gjson.Result
	// response is the response object in the closing event.
	response gjson.Result
}

func (p *responsesParser) add(data []byte) (bool, error) {
	if refused := refusalOf(data); refused != nil {
		return false, refused
	}

	event := gjson.ParseBytes(data)
	switch event.Get("type").Str {
	case "response.output_item.done":
		p.items = append(p.items, event.Get("item"))
	case "response.completed", "response.incomplete":
		p.response = event.Get("response")
		return true, nil
	case "response.failed":
		p.response = event.Get("response")
		return true, p.failure()
	}
	return false, nil
}

func (p *responsesParser) failure() error {
	if refused := refusalOf([]byte(p.response.Raw)); refused != nil {
		return refused
	}
	return errors.New("it ended its response with an error")
}

func (p *responsesParser) reply() (Reply, error) {
	var reply Reply
	reply.Bill.addOpenAI(p.response.Get("usage"), "input_tokens", "output_tokens")

	status := p.response.Get("status").Str
	switch {
	case !p.response.IsObject():
		return reply, errCutShort
	case status == "failed":
		return reply, p.failure()
	case p.response.Get("incomplete_details.reason").Str == "content_filter":
		return reply, filtered(gjson.Result{})
	}
	reply.CutOff = status == "incomplete"

	// Some servers give the items only one by one, and some only at the end.
	items := p.items
	if atEnd := p.response.Get("output").Array(); len(atEnd) > len(items) {
		items = atEnd
	}

	// An item's id would make the provider look for the reasoning that went with the item.
	dropsIDs := slices.ContainsFunc(items, isLostReasoning)
	for _, item := range items {
		if !item.IsObject() || isLostReasoning(item) {
			continue
		}
		raw := addItem(&reply, item)
		if dropsIDs {
			raw, _ = sjson.Delete(raw, "id")
		}
		reply.Raw = append(reply.Raw, json.RawMessage(raw))
	}
	return reply, nil
}

// isLostReasoning is true of a reasoning item that has no content, and only refers to reasoning that
// the provider has not stored.
func isLostReasoning(item gjson.Result) bool {
	holdsIt := item.Get("encrypted_content").Str != "" || len(item.Get("content").Array()) > 0
	return item.Get("type").Str == "reasoning" && !holdsIt
}

// addItem adds an item's text or call to reply, and returns the item in the form that is sent back to the provider.
func addItem(reply *Reply, item gjson.Result) string {
	raw := item.Raw
	switch item.Get("type").Str {
	case "message":
		for _, part := range item.Get("content").Array() {
			reply.Text += part.Get("text").Str + part.Get("refusal").Str
		}

	case "function_call": // a result refers to the call's call_id, not to its id
		reply.CutOff = reply.CutOff || item.Get("status").Str == "incomplete"
		call := reply.addCall(item.Get("call_id").Str, item.Get("name").Str, argumentsIn(item.Get("arguments")))
		raw, _ = sjson.Set(raw, "call_id", call.ID)
		raw, _ = sjson.Set(raw, "arguments", call.replayedInput())
	}
	return raw
}
