package model

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/lane"
)

func expect(t *testing.T, document gjson.Result, want map[string]string) {
	t.Helper()
	for path, value := range want {
		if got := document.Get(path).String(); got != value {
			t.Errorf("%s is %q, want %q in %s", path, got, value, document.Raw)
		}
	}
}

func TestMessagesReturnsThinkingUnchanged(t *testing.T) {
	reply := mustAsk(t, lane.WireMessages, sse(
		`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"a <b> "}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"sig"}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"redacted_thinking","data":"xyz"}}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"text","text":""}}`,
		`{"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"a","name":"T","input":{}}}`,
		`{"type":"content_block_delta","index":3,"delta":{"type":"input_json_delta","partial_json":""}}`,
		`{"type":"message_stop"}`))

	if callsOf(reply) != "T{}" {
		t.Errorf("an empty input gave %s", callsOf(reply))
	}
	expect(t, replayed(messages{}, reply), map[string]string{
		"messages.1.content.#.type":        `["thinking","redacted_thinking","tool_use"]`,
		"messages.1.content.0.thinking":    "a <b> ",
		"messages.1.content.0.signature":   "sig",
		"messages.1.content.1.data":        "xyz",
		"messages.2.content.0.tool_use_id": "a",
	})
}

func TestARequestBeginsAsTheLastDid(t *testing.T) {
	for wire, events := range wholeStreams {
		p := New(Endpoint{Wire: wire}, secret.Set{}).protocol
		request := hello()
		request.System = "rules"
		request.Tools = []Tool{{Name: "T", Schema: ObjectSchema([]byte(`{"properties":{"b":{},"a":{}}}`))}}
		results := Entry{Role: Tools, Results: []Result{{CallID: "a", Text: "ok"}}}

		last := ""
		for range 4 {
			body := string(encoded(p.encode(&Endpoint{}, request)))
			markers := strings.Count(body, "cache_control")
			tooFew := wire == lane.WireMessages && markers < 2
			if markers > 4 || tooFew {
				t.Errorf("%s has %d cache markers", wire, markers)
			}

			body = strings.ReplaceAll(body, `,"cache_control":{"type":"ephemeral"}`, "")
			if !strings.HasPrefix(body, strings.TrimSuffix(last, "]}")) {
				t.Errorf("%s: %s does not go on from %s", wire, body, last)
			}
			last = body
			request.History = append(request.History, mustAsk(t, wire, sse(events...)).Entry, results)
		}
	}
}

func TestChatMarksTheCacheOnlyWhereAsked(t *testing.T) {
	body := gjson.ParseBytes(encoded((&chat{}).encode(&Endpoint{MarksCache: true}, hello())))
	expect(t, body, map[string]string{"messages.0.content.0.cache_control.type": "ephemeral", "prompt_cache_key": ""})
}

func chatCalls(fragments ...string) string {
	var events []string
	for _, f := range fragments {
		events = append(events, `{"choices":[{"delta":{"tool_calls":[`+f+`]}}]}`)
	}
	return sse(append(events, `{"choices":[{"delta":{},"finish_reason":"stop"}]}`, doneMark)...)
}

func TestChatKeepsCallsApart(t *testing.T) {
	const (
		nameA  = `"function":{"name":"T","arguments":"{\"a\""}`
		nameB  = `"function":{"name":"T","arguments":"{\"b\""}`
		rest   = `"function":{"arguments":":1}"}`
		wholeA = `"function":{"name":"T","arguments":"{\"a\":1}"}`
		wholeB = `"function":{"name":"T","arguments":"{\"b\":1}"}`
	)

	for name, fragments := range map[string][]string{
		"interleaved":         {`"index":0,"id":"x",` + nameA, `"index":1,"id":"y",` + nameB, `"index":0,` + rest, `"index":1,` + rest},
		"no index":            {`"id":"x",` + nameA, rest, `"id":"y",` + nameB, rest},
		"one index":           {`"index":0,"id":"x",` + nameA, `"index":0,` + rest, `"index":0,"id":"y",` + nameB, `"index":0,` + rest},
		"no id":               {`"index":0,` + nameA, `"index":0,` + rest, `"index":1,` + nameB, `"index":1,` + rest},
		"neither":             {nameA, rest, nameB, rest},
		"one id":              {`"index":0,"id":"x",` + wholeA, `"index":0,"id":"x",` + wholeB},
		"one id, two indexes": {`"index":0,"id":"x",` + wholeA, `"index":1,"id":"x",` + wholeB},
		"id every time":       {`"id":"x",` + nameA, `"id":"x","function":{"name":"T","arguments":":1}"}`, `"id":"y",` + wholeB},
		"sent twice":          {`"id":"x",` + nameA, rest, `"id":"x",` + wholeA, `"id":"y",` + wholeB},
		"an object":           {`"id":"x","function":{"name":"T","arguments":{"a":1}}`, `"id":"y",` + wholeB},
	} {
		for i, f := range fragments {
			fragments[i] = "{" + f + "}"
		}
		reply := mustAsk(t, lane.WireChat, chatCalls(fragments...))

		if got := callsOf(reply); got != `T{"a":1} T{"b":1}` {
			t.Errorf("%s: got %s", name, got)
		} else if a, b := reply.Calls[0].ID, reply.Calls[1].ID; a == b || a == "" || b == "" {
			t.Errorf("%s: the ids are %q and %q", name, a, b)
		}
	}
}

func TestChatReturnsReasoningAndExtraContent(t *testing.T) {
	reply := mustAsk(t, lane.WireChat, sse(
		`{"choices":[{"delta":{"reasoning_content":"a","reasoning_details":[{"type":"reasoning.text","text":"c"}]}}]}`,
		`{"choices":[{"delta":{"reasoning_content":"b",`+
			`"reasoning_details":[{"type":"reasoning.text","text":"d","signature":"s"}]}}]}`,
	)+chatCalls(`{"id":"x","function":{"name":"T"},"extra_content":{"google":{"thought_signature":"g"}}}`))

	expect(t, replayed(&chat{}, reply), map[string]string{
		"messages.1.reasoning_content":                                   "ab",
		"messages.1.reasoning_details":                                   `[{"type":"reasoning.text","text":"cd","signature":"s"}]`,
		"messages.1.tool_calls.0.extra_content.google.thought_signature": "g",
		"messages.2.tool_call_id":                                        "x",
	})
}

func TestResponsesReplaysReasoningWhole(t *testing.T) {
	withReasoning := func(item string) gjson.Result {
		first := `{"type":"response.output_item.done","item":` + item + `}`
		reply := mustAsk(t, lane.WireResponses, sse(append([]string{first}, wholeStreams[lane.WireResponses]...)...))
		return replayed(&responses{}, reply)
	}

	const encrypted = `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"abc"}`
	expect(t, withReasoning(encrypted), map[string]string{
		"include.0":       "reasoning.encrypted_content",
		"input.1":         encrypted,
		"input.3.id":      "fc_1",
		"input.4.call_id": "a",
	})

	// Nothing is stored, so no id may lead to reasoning that was not handed out.
	expect(t, withReasoning(`{"type":"reasoning","id":"rs_1","summary":[]}`), map[string]string{
		"input.#.type": `["message","function_call","function_call_output"]`,
		"input.#.id":   `[]`,
	})
}

func TestResponsesStopsAskingForReasoningThatIsRefused(t *testing.T) {
	var refusals atomic.Int32
	c := serve(t, lane.WireResponses, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if gjson.GetBytes(body, "include").Exists() {
			refusals.Add(1)
			http.Error(w, `{"error":{"message":"Encrypted content is not supported with this model."}}`, 400)
			return
		}
		_, _ = io.WriteString(w, sse(wholeStreams[lane.WireResponses]...))
	})

	for range 2 {
		if _, err := c.Ask(t.Context(), hello()); err != nil {
			t.Fatal(err)
		}
	}
	if refusals.Load() != 1 {
		t.Errorf("it was refused %d times", refusals.Load())
	}
}
