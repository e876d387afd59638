package rig

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const statusOverloaded = 529

// answer plays the model. A credential that holds "spent" or "broke" fails as
// a usage limit or an empty account would.
func answer(w http.ResponseWriter, r *http.Request) {
	request := peekBody(r)
	cue := lastCue(request)
	model := gjson.GetBytes(request, "model").Str
	credential := r.Header.Get("Authorization") + r.Header.Get("X-Api-Key")

	switch {
	case cue.name == "limit" || strings.Contains(credential, "spent"):
		reportUsage(w, "rejected", "1.0")
		fail(w, http.StatusTooManyRequests, "rate_limit_error", "limit")
		return
	case cue.name == "billing" || strings.Contains(credential, "broke"):
		fail(w, http.StatusBadRequest, "invalid_request_error",
			"Your credit balance is too low to access the Anthropic API.")
		return
	case cue.name == "auth":
		fail(w, http.StatusUnauthorized, "authentication_error", "invalid token")
		return
	case cue.name == "overloaded":
		fail(w, statusOverloaded, "overloaded_error", "Overloaded")
		return
	}

	reportUsage(w, "allowed", "0.10")
	if refused := reportModelLimits(w, model, credential); refused {
		fail(w, http.StatusTooManyRequests, "rate_limit_error", "limit")
		return
	}
	stream(w, model, cue.reply())
}

// cue is a "MOCK:name=argument" in the conversation.
type cue struct {
	name     string
	argument string
	// answers counts the model's messages since.
	answers int
}

// lastCue returns the last cue that the user's side has given.
func lastCue(request []byte) cue {
	const marker = "MOCK:"

	var last cue
	for _, message := range gjson.GetBytes(request, "messages").Array() {
		role := message.Get("role").Str
		if role == "assistant" {
			last.answers++
		}
		if role != "user" {
			continue
		}

		for _, block := range message.Get("content").Array() {
			said := cmp.Or(block.Str, block.Get("text").Str)
			at := strings.LastIndex(said, marker)
			if at < 0 {
				continue
			}
			line, _, _ := strings.Cut(said[at+len(marker):], "\n")
			name, argument, _ := strings.Cut(line, "=")
			last = cue{name: name, argument: argument}
		}
	}
	return last
}

// reply is what the model says to a cue. A tool is called once, except by "loop" and "steps".
func (c cue) reply() reply {
	switch {
	case c.name == "text":
		return textReply(c.argument)
	case c.name == "usage":
		said := textReply("done")
		said.usage = c.argument
		return said
	case c.name == "loop":
		return toolReply("Bash", `{"command":"true"}`)
	case c.name == "steps":
		return step(gjson.Get(c.argument, strconv.Itoa(c.answers)))
	case c.answers > 0:
		return textReply("done")
	case c.name == "write":
		return toolReply("Write", fmt.Sprintf(`{"file_path":%s,"content":"hello\n"}`, jsonString(c.argument)))
	case c.name == "bash" || c.name == "background":
		input := fmt.Sprintf(`{"command":%s,"run_in_background":%t}`, jsonString(c.argument), c.name == "background")
		return toolReply("Bash", input)
	case c.name == "tool":
		tool, input, _ := strings.Cut(c.argument, " ")
		return toolReply(tool, input)
	default:
		return textReply("done")
	}
}

// step is a message of calls if it is [TOOL, INPUT, TOOL, INPUT, ...], and otherwise a text.
func step(s gjson.Result) reply {
	if !s.IsArray() {
		return textReply(cmp.Or(s.Str, "done"))
	}

	calls := reply{stopReason: "tool_use"}
	for call := range slices.Chunk(s.Array(), 2) {
		calls.blocks = append(calls.blocks, toolReply(call[0].Str, call[1].Raw).blocks...)
	}
	return calls
}
