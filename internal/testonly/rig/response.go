package rig

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
)

// reply is a message of one content block, in the parts in which the API streams it.
type reply struct {
	emptyBlock string // JSON
	delta      string // JSON that fills the block
	stopReason string
}

func textReply(text string) reply {
	return reply{
		emptyBlock: `{"type":"text","text":""}`,
		delta:      fmt.Sprintf(`{"type":"text_delta","text":%s}`, jsonString(text)),
		stopReason: "end_turn",
	}
}

func toolReply(tool, input string) reply {
	return reply{
		emptyBlock: fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s","name":%q,"input":{}}`, rand.Text(), tool),
		delta:      fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, jsonString(input)),
		stopReason: "tool_use",
	}
}

// stream sends a reply as server-sent events.
func stream(w http.ResponseWriter, model string, r reply) {
	const message = `{"id":"msg_%s","type":"message","role":"assistant","model":%q,"content":[],` +
		`"usage":{"input_tokens":1000,"output_tokens":1}}`
	send := func(kind, fields string) {
		_, _ = fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fields)
	}

	w.Header().Set("Content-Type", "text/event-stream")
	send("message_start", `,"message":`+fmt.Sprintf(message, rand.Text(), model))
	send("content_block_start", `,"index":0,"content_block":`+r.emptyBlock)
	send("content_block_delta", `,"index":0,"delta":`+r.delta)
	send("content_block_stop", `,"index":0`)
	send("message_delta", fmt.Sprintf(`,"delta":{"stop_reason":%q},"usage":{"output_tokens":50}`, r.stopReason))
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
