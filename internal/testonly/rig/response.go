package rig

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
)

// reply is a message of the model's.
type reply struct {
	blocks     []block
	stopReason string
	// usage is JSON. Without it, the message has 1,000 tokens in and 50 out.
	usage string
}

// block is a content block, in the parts in which the API streams it.
type block struct {
	empty string // JSON
	delta string // JSON that fills the block
}

func textReply(text string) reply {
	said := block{
		empty: `{"type":"text","text":""}`,
		delta: fmt.Sprintf(`{"type":"text_delta","text":%s}`, jsonString(text)),
	}
	return reply{blocks: []block{said}, stopReason: "end_turn"}
}

func toolReply(tool, input string) reply {
	call := block{
		empty: fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s","name":%q,"input":{}}`, rand.Text(), tool),
		delta: fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, jsonString(input)),
	}
	return reply{blocks: []block{call}, stopReason: "tool_use"}
}

// stream sends a reply as server-sent events.
func stream(w http.ResponseWriter, model string, r reply) {
	const message = `{"id":"msg_%s","type":"message","role":"assistant","model":%q,"content":[],"usage":%s}`
	send := func(kind, fields string) {
		_, _ = fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fields)
	}
	usageAtStart := cmp.Or(r.usage, `{"input_tokens":1000,"output_tokens":1}`)
	usageAtEnd := cmp.Or(r.usage, `{"output_tokens":50}`)

	w.Header().Set("Content-Type", "text/event-stream")
	send("message_start", `,"message":`+fmt.Sprintf(message, rand.Text(), model, usageAtStart))
	for i, b := range r.blocks {
		send("content_block_start", fmt.Sprintf(`,"index":%d,"content_block":%s`, i, b.empty))
		send("content_block_delta", fmt.Sprintf(`,"index":%d,"delta":%s`, i, b.delta))
		send("content_block_stop", fmt.Sprintf(`,"index":%d`, i))
	}
	send("message_delta", fmt.Sprintf(`,"delta":{"stop_reason":%q},"usage":%s`, r.stopReason, usageAtEnd))
	send("message_stop", "")
}

// fail sends one of the API's errors.
func fail(w http.ResponseWriter, status int, kind, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"type":"error","error":{"type":%q,"message":%q}}`, kind, message)
}

func jsonString(s string) []byte {
	quoted, _ := json.Marshal(s) // a string always encodes
	return quoted
}
