package rig

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// cue returns the last "MOCK:name=argument" that the user's side has said, and
// whether the model has answered since.
func cue(request []byte) (name, argument string, answered bool) {
	for _, message := range gjson.GetBytes(request, "messages").Array() {
		if role := message.Get("role").Str; role != "user" {
			answered = answered || role == "assistant"
			continue
		}
		for _, block := range message.Get("content").Array() {
			said := cmp.Or(block.Str, block.Get("text").Str)
			if i := strings.LastIndex(said, "MOCK:"); i >= 0 {
				line, _, _ := strings.Cut(said[i+len("MOCK:"):], "\n")
				name, argument, _ = strings.Cut(line, "=")
				answered = false
			}
		}
	}
	return name, argument, answered
}

func fail(w http.ResponseWriter, status int, kind, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"type":"error","error":{"type":%q,"message":%q}}`, kind, message)
}

func reportUsage(w http.ResponseWriter, status, fiveHour string) {
	reset := strconv.FormatInt(time.Now().Truncate(time.Hour).Add(2*time.Hour).Unix(), 10)
	for name, value := range map[string]string{
		"status": status, "reset": reset, "representative-claim": "five_hour",
		"5h-status": status, "5h-utilization": fiveHour, "5h-reset": reset, "7d-status": "allowed", "7d-utilization": "0.05", "7d-reset": reset,
	} {
		w.Header().Set("Anthropic-Ratelimit-Unified-"+name, value)
	}
}

// reportModelLimits plays an account whose credential holds "no-opus", "little-fable" or "paying".
func reportModelLimits(w http.ResponseWriter, model, credential string) (refused bool) {
	set := func(name, value string) { w.Header().Set("Anthropic-Ratelimit-Unified-"+name, value) }
	switch {
	case strings.Contains(credential, "no-opus") && strings.Contains(model, "opus"):
		set("status", "rejected")
		set("representative-claim", "seven_day_opus")
		return true
	case strings.Contains(credential, "little-fable"):
		set("7d_oi-utilization", "0.98")
		set("7d_oi-reset", w.Header().Get("Anthropic-Ratelimit-Unified-Reset"))
	case strings.Contains(credential, "paying"):
		set("overage-in-use", "true")
	}
	return false
}

// answer plays the model. A credential that holds "spent" or "broke" fails as
// a usage limit or an empty account would.
func answer(w http.ResponseWriter, r *http.Request, request []byte) {
	name, argument, answered := cue(request)
	credential := r.Header.Get("Authorization") + r.Header.Get("X-Api-Key")
	switch {
	case name == "limit" || strings.Contains(credential, "spent"):
		reportUsage(w, "rejected", "1.0")
		fail(w, http.StatusTooManyRequests, "rate_limit_error", "limit")
		return
	case name == "billing" || strings.Contains(credential, "broke"):
		fail(w, http.StatusBadRequest, "invalid_request_error", "Your credit balance is too low to access the Anthropic API.")
		return
	case name == "auth":
		fail(w, http.StatusUnauthorized, "authentication_error", "invalid token")
		return
	case name == "overloaded":
		fail(w, 529, "overloaded_error", "Overloaded")
		return
	}
	reportUsage(w, "allowed", "0.10")
	if isRefused := reportModelLimits(w, gjson.GetBytes(request, "model").Str, credential); isRefused {
		fail(w, http.StatusTooManyRequests, "rate_limit_error", "limit")
		return
	}
	quoted, _ := json.Marshal(argument)
	tool, input := "", ""
	switch {
	case name == "loop":
		tool, input = "Bash", `{"command":"true"}`
	case answered:
	case name == "write":
		tool, input = "Write", fmt.Sprintf(`{"file_path":%s,"content":"hello\n"}`, quoted)
	case name == "bash" || name == "background":
		tool, input = "Bash", fmt.Sprintf(`{"command":%s,"run_in_background":%t}`, quoted, name == "background")
	case name == "tool":
		tool, input, _ = strings.Cut(argument, " ")
	}
	if name != "text" {
		quoted = []byte(`"done"`)
	}
	stream(w, gjson.GetBytes(request, "model").Str, tool, input, quoted)
}

func stream(w http.ResponseWriter, model, tool, input string, reply []byte) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(kind, fields string, args ...any) {
		_, _ = fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", kind, fmt.Sprintf(fields, args...))
	}
	block, delta, stop := `{"type":"text","text":""}`, fmt.Sprintf(`{"type":"text_delta","text":%s}`, reply), "end_turn"
	if tool != "" {
		partial, _ := json.Marshal(input)
		block = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s","name":%q,"input":{}}`, rand.Text(), tool)
		delta, stop = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, partial), "tool_use"
	}
	send("message_start", `,"message":{"id":"msg_%s","type":"message","role":"assistant","model":%q,"content":[],"usage":{"input_tokens":1000,"output_tokens":1}}`, rand.Text(), model)
	send("content_block_start", `,"index":0,"content_block":%s`, block)
	send("content_block_delta", `,"index":0,"delta":%s`, delta)
	send("content_block_stop", `,"index":0`)
	send("message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":50}`, stop)
	send("message_stop", "")
}
