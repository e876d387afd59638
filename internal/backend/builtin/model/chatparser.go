package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

type chatParser struct {
	text strings.Builder
	// Servers stream a model's reasoning under one name or the other, and want it back under the same.
	reasoningContent, reasoning optionalText
	details                     []*reasoningDetail
	calls                       []*growingCall
	finishReason                string
	bill                        Bill
}

// optionalText is a field that comes in fragments, or not at all.
type optionalText struct {
	text    strings.Builder
	isGiven bool
}

func (t *optionalText) add(fragment gjson.Result) {
	t.text.WriteString(fragment.Str)
	t.isGiven = t.isGiven || fragment.Type == gjson.String
}

func (t *optionalText) whole() *string {
	if !t.isGiven {
		return nil
	}
	return new(t.text.String())
}

// growingCall is a call whose fragments are still coming.
type growingCall struct {
	// index is "" if the server gives none.
	index     string
	id, name  string
	arguments strings.Builder
	// extra is Gemini's signature of the thought behind the call.
	extra string
}

// reasoningDetail is an item of OpenRouter's reasoning_details. Its text comes in fragments.
type reasoningDetail struct {
	start     gjson.Result
	text      strings.Builder
	signature string
}

// add never reports the response as closed, since the usage comes after the finish reason.
func (p *chatParser) add(data []byte) (bool, error) {
	event := gjson.ParseBytes(data)
	p.bill.addOpenAI(event.Get("usage"), "prompt_tokens", "completion_tokens")
	choice := event.Get("choices.0")
	if refused := cmp.Or(refusalOf(data), refusalOf([]byte(choice.Raw))); refused != nil {
		return false, refused
	}

	delta := choice.Get("delta")
	p.text.WriteString(textIn(delta.Get("content")) + delta.Get("refusal").Str)
	p.reasoningContent.add(delta.Get("reasoning_content"))
	p.reasoning.add(delta.Get("reasoning"))
	for _, detail := range delta.Get("reasoning_details").Array() {
		p.addDetail(detail)
	}
	for _, fragment := range delta.Get("tool_calls").Array() {
		p.addFragment(fragment)
	}

	p.finishReason = cmp.Or(choice.Get("finish_reason").Str, p.finishReason)
	return false, nil
}

// textIn reads a delta's content, which is a text or a list of parts. A part of another type is thinking or an image.
func textIn(content gjson.Result) string {
	var text strings.Builder
	for _, part := range content.Array() {
		text.WriteString(part.Str)
		if kind := part.Get("type").Str; kind == "text" || kind == "output_text" {
			text.WriteString(part.Get("text").Str)
		}
	}
	return text.String()
}

const textDetail = "reasoning.text"

func (p *chatParser) addDetail(fragment gjson.Result) {
	if !fragment.IsObject() {
		return
	}

	var last *reasoningDetail
	if len(p.details) > 0 {
		last = p.details[len(p.details)-1]
	}
	goesOn := last != nil && last.isText() && last.signature == "" && fragment.Get("type").Str == textDetail
	if !goesOn {
		last = &reasoningDetail{start: fragment}
		p.details = append(p.details, last)
	}

	last.text.WriteString(fragment.Get("text").Str)
	last.signature = fragment.Get("signature").Str
}

func (d *reasoningDetail) isText() bool { return d.start.Get("type").Str == textDetail }

func (d *reasoningDetail) whole() json.RawMessage {
	raw := d.start.Raw
	if d.isText() {
		raw, _ = sjson.Set(raw, "text", d.text.String())
	}
	if d.signature != "" {
		raw, _ = sjson.Set(raw, "signature", d.signature)
	}
	return json.RawMessage(raw)
}

// fragment is a piece of a call. Servers leave out or repeat any of its first three fields.
type fragment struct{ index, id, name, arguments string }

func (p *chatParser) addFragment(event gjson.Result) {
	f := fragment{
		index:     event.Get("index").String(),
		id:        event.Get("id").Str,
		name:      event.Get("function.name").Str,
		arguments: argumentsIn(event.Get("function.arguments")),
	}

	call := p.callFor(f)
	if call != nil && call.isRepeatedBy(f) {
		return
	}
	if call == nil || call.isEndedBy(f) {
		call = &growingCall{index: f.index}
		p.calls = append(p.calls, call)
	}

	call.id = cmp.Or(call.id, f.id)
	call.name = cmp.Or(call.name, f.name)
	call.arguments.WriteString(f.arguments)
	if extra := event.Get("extra_content"); extra.IsObject() {
		call.extra = extra.Raw
	}
}

// callFor returns the latest call that a fragment could belong to, or nil.
func (p *chatParser) callFor(f fragment) *growingCall {
	for _, call := range slices.Backward(p.calls) {
		sameIndex := f.index == "" || f.index == call.index
		sameID := f.id == "" || f.id == call.id
		awaitsID := call.id == "" && call.arguments.Len() == 0
		if sameIndex && (sameID || awaitsID) {
			return call
		}
	}
	return nil
}

// isRepeatedBy reports whether the fragment repeats the whole call, as some servers do.
func (c *growingCall) isRepeatedBy(f fragment) bool {
	return f.id != "" && f.id == c.id && f.arguments == c.arguments.String() && isObject(f.arguments)
}

// isEndedBy is true if the fragment can only begin another call, whatever its index and id.
func (c *growingCall) isEndedBy(f fragment) bool {
	if f.name == "" || c.name == "" {
		return false
	}
	if f.name != c.name {
		return true
	}
	return strings.HasPrefix(strings.TrimSpace(f.arguments), "{") && isObject(c.arguments.String())
}

// assistantMessage is the model's message, in the form that is sent back to the provider.
type assistantMessage struct {
	Role             Role              `json:"role"`
	Content          string            `json:"content"`
	ReasoningContent *string           `json:"reasoning_content,omitempty"`
	Reasoning        *string           `json:"reasoning,omitempty"`
	Details          []json.RawMessage `json:"reasoning_details,omitempty"`
	Calls            []chatCall        `json:"tool_calls,omitempty"`
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	Extra json.RawMessage `json:"extra_content,omitempty"`
}

// reply accepts tool calls whatever the finish reason: some servers say "stop" after them.
func (p *chatParser) reply() (Reply, error) {
	reply := Reply{Bill: p.bill, CutOff: p.finishReason == "length"}
	switch p.finishReason {
	case "":
		return reply, errCutShort
	case "error":
		return reply, errors.New("it ended its response with an error")
	case "content_filter":
		return reply, filtered(gjson.Result{})
	}

	reply.Text = p.text.String()
	message := assistantMessage{Role: Assistant, Content: reply.Text, ReasoningContent: p.reasoningContent.whole()}
	if len(p.details) == 0 { // or the details hold the same text
		message.Reasoning = p.reasoning.whole()
	}
	for _, detail := range p.details {
		message.Details = append(message.Details, detail.whole())
	}
	for _, grown := range p.calls {
		call := reply.addCall(grown.id, grown.name, grown.arguments.String())
		replayed := chatCall{ID: call.ID, Type: "function", Extra: json.RawMessage(grown.extra)}
		replayed.Function.Name = call.Name
		replayed.Function.Arguments = call.replayedInput()
		message.Calls = append(message.Calls, replayed)
	}

	reply.Raw = []json.RawMessage{encoded(message)}
	return reply, nil
}
