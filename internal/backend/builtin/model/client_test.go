package model

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// sse makes a stream of one event for each piece of data.
func sse(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

// serve returns a client of a server that answers with handler.
func serve(t *testing.T, wire lane.WireAPI, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)

	var secrets secret.Set
	secrets.AddCredential("the-secret-key")
	return New(Endpoint{Wire: wire, BaseURL: server.URL, Key: "the-secret-key", Patience: time.Minute}, secrets)
}

func hello() Request { return Request{History: []Entry{{Role: User, Text: "hi"}}} }

func askFor(t *testing.T, wire lane.WireAPI, stream string) (Reply, error) {
	t.Helper()
	c := serve(t, wire, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, stream) })
	return c.Ask(t.Context(), hello())
}

func mustAsk(t *testing.T, wire lane.WireAPI, stream string) Reply {
	t.Helper()
	reply, err := askFor(t, wire, stream)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

// callsOf formats a reply's calls, without their ids.
func callsOf(reply Reply) string {
	var calls []string
	for _, c := range reply.Calls {
		calls = append(calls, c.Name+string(c.Input))
	}
	return strings.Join(calls, " ")
}

// replayed is the body of the request that would follow a reply.
func replayed(p protocol, reply Reply) gjson.Result {
	request := hello()
	results := Entry{Role: Tools}
	for _, c := range reply.Calls {
		results.Results = append(results.Results, Result{CallID: c.ID, Text: "ok"})
	}
	request.History = append(request.History, reply.Entry, results)
	return gjson.ParseBytes(encoded(p.encode(&Endpoint{}, request)))
}

// wholeStreams each say "hi", and call a tool.
var wholeStreams = map[lane.WireAPI][]string{
	lane.WireMessages: {
		`{"type":"message_start","message":{"usage":{"input_tokens":3,"cache_read_input_tokens":7}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"hi"}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"T","input":{}}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"x\":1}"}}`,
		`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":2}}`,
		`{"type":"message_stop"}`,
	},
	lane.WireChat: {
		`{"choices":[{"delta":{"content":"hi"}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"T","arguments":"{\"x\":1}"}}]}}]}`,
		`{"choices":[{"delta":{},"finish_reason":"tool_calls"}],"usage":` +
			`{"prompt_tokens":10,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":7}}}`,
	},
	lane.WireResponses: {
		`{"type":"response.output_item.done","item":{"type":"message","content":[{"type":"output_text","text":"hi"}]}}`,
		`{"type":"response.output_item.done","item":` +
			`{"type":"function_call","id":"fc_1","call_id":"a","name":"T","arguments":"{\"x\":1}"}}`,
		`{"type":"response.completed","response":{"status":"completed","error":null,"usage":` +
			`{"input_tokens":10,"output_tokens":2,"input_tokens_details":{"cached_tokens":7}}}}`,
	},
}

func TestEachWayToFrameAStreamGivesTheSameReply(t *testing.T) {
	framings := map[string]func(string) string{
		"plain":        func(s string) string { return s },
		"CRLF":         strings.NewReplacer("\n", "\r\n").Replace,
		"no space":     strings.NewReplacer("data: ", "data:").Replace,
		"comments":     strings.NewReplacer("data: ", ": alive\n\nevent: ping\n\nid: 1\ndata: ").Replace,
		"data in two":  strings.NewReplacer(`data: {`, "data: {\ndata: ").Replace,
		"no last line": strings.TrimSpace,
		"BOM":          func(s string) string { return "\ufeff" + s },
	}

	for wire, events := range wholeStreams {
		for name, frame := range framings {
			reply, err := askFor(t, wire, frame(sse(events...)))
			wantTokens := registry.Usage{Input: 3, Output: 2, CacheRead: 7}
			if err != nil || reply.Text != "hi" || callsOf(reply) != `T{"x":1}` || reply.Bill.Tokens != wantTokens {
				t.Errorf("%s, %s: got %q, %s, %+v, %v", wire, name, reply.Text, callsOf(reply), reply.Bill.Tokens, err)
			}
		}
	}
}

func TestALineMayBeMegabytes(t *testing.T) {
	long := strings.Repeat("x", 3<<20)
	for wire, events := range wholeStreams {
		reply := mustAsk(t, wire, strings.Replace(sse(events...), `"hi"`, `"`+long+`"`, 1))
		if reply.Text != long {
			t.Errorf("%s: got %d bytes", wire, len(reply.Text))
		}
	}
}

func TestAStreamThatStopsGivesNoCall(t *testing.T) {
	for wire, events := range wholeStreams {
		whole := strings.TrimSpace(sse(events...))
		for end := 0; end < len(whole); end += 17 {
			reply, err := askFor(t, wire, whole[:end])
			failure, failed := errors.AsType[*Failure](err)
			if !failed || !failure.Problem.Transient || len(reply.Calls) > 0 || !reply.Bill.Begun {
				t.Fatalf("%s, cut at %d: got %s, %v", wire, end, callsOf(reply), err)
			}
		}
	}
}

func TestAnErrorWithinAStreamGivesNoCall(t *testing.T) {
	for _, c := range []struct {
		wire  lane.WireAPI
		event string
		want  fault.Reason
	}{
		{lane.WireMessages, `{"type":"error","error":{"type":"overloaded_error","message":"m"}}`, fault.RateLimit},
		{lane.WireChat, `{"error":{"code":502,"message":"m"},"choices":[{"finish_reason":"error"}]}`, fault.APIError},
		{lane.WireChat, `{"choices":[{"error":{"code":429,"message":"m"}}]}`, fault.RateLimit},
		{lane.WireChat, `{"choices":[{"delta":`, fault.APIError},
		{lane.WireResponses, `{"type":"error","code":"rate_limit_exceeded","message":"m"}`, fault.RateLimit},
		{lane.WireResponses, `{"type":"response.failed","response":{"error":{"code":"server_error"}}}`, fault.APIError},
	} {
		events := slices.Clone(wholeStreams[c.wire])
		events = slices.Insert(events, len(events)-1, c.event)

		reply, err := askFor(t, c.wire, sse(events...))
		failure, failed := errors.AsType[*Failure](err)
		if !failed || failure.Problem.Reason != c.want || !failure.Problem.Transient || len(reply.Calls) > 0 {
			t.Errorf("%s: got %s, %v", c.event, callsOf(reply), err)
		}
	}
}

func TestALengthStopIsToldAndNeverRepaired(t *testing.T) {
	cut := strings.NewReplacer(`{\"x\":1}`, `{\"x\":`, `"stop_reason":"tool_use"`, `"stop_reason":"max_tokens"`,
		`"finish_reason":"tool_calls"`, `"finish_reason":"length"`, `"status":"completed"`, `"status":"incomplete"`)

	for wire, events := range wholeStreams {
		reply := mustAsk(t, wire, cut.Replace(sse(events...)))
		if !reply.CutOff || len(reply.Calls) != 1 || reply.Calls[0].Input != nil {
			t.Errorf("%s: got %s, cut off %v", wire, callsOf(reply), reply.CutOff)
		}
		if raw := string(encoded(reply.Raw)); strings.Contains(raw, `x\"`) || !strings.Contains(raw, "{}") {
			t.Errorf("%s: the broken arguments would go back: %s", wire, raw)
		}
	}
}

func TestEachRefusalHasItsReason(t *testing.T) {
	const overflow = "overflow"
	for _, c := range []struct {
		status    int
		body      string
		want      fault.Reason
		transient bool
	}{
		{401, `{"error":{"message":"the-secret-key is wrong"}}`, fault.Auth, false},
		{402, `{"error":{"message":"no credit"}}`, fault.Billing, false},
		{400, `{"error":{"message":"Your credit balance is too low"}}`, fault.Billing, false},
		{429, `{"error":{"code":"insufficient_quota"}}`, fault.Billing, false},
		{429, `{"error":{"type":"usage_limit_reached"}}`, fault.UsageLimit, false},
		{429, `{"error":"slow down"}`, fault.RateLimit, true},
		{529, ``, fault.RateLimit, true},
		{502, `<html>Bad gateway</html>`, fault.APIError, true},
		{404, `{"error":{"message":"no such model"}}`, fault.APIError, false},
		{200, `{"error":{"code":401,"message":"who?"}}`, fault.Auth, false},
		{200, `{"choices":[]}`, fault.APIError, false},
		{413, ``, overflow, false},
		{400, `{"error":{"message":"prompt is too long: 9 tokens"}}`, overflow, false},
		{400, `{"error":{"type":"request_too_large"}}`, overflow, false},
		{400, `{"error":{"message":"Your input exceeds the context window"}}`, overflow, false},
		{400, `{"object":"error","message":"This model's maximum context length is 9"}`, overflow, false},
		{500, `{"error":{"message":"the request exceeds the available context size"}}`, overflow, false},
	} {
		client := serve(t, lane.WireChat, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		_, err := client.Ask(t.Context(), hello())
		failure, failed := errors.AsType[*Failure](err)
		if !failed {
			t.Fatalf("%d %s: got %v", c.status, c.body, err)
		}

		got := failure.Problem.Reason
		if failure.Overflow {
			got = overflow
		}
		if got != c.want || failure.Problem.Transient != c.transient || strings.Contains(err.Error(), "the-secret-key") {
			t.Errorf("%d %s: got %s, transient %v: %v", c.status, c.body, got, failure.Problem.Transient, err)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"": 0, "2": 2 * time.Second, "0.5": time.Second / 2, "-1": 0, "soon": 0, "NaN": 0, "1e99": farOff,
		"Mon, 02 Jan 2006 15:04:05 GMT": 0,
	} {
		if got := retryAfter(header); got != want {
			t.Errorf("%q: got %s, want %s", header, got, want)
		}
	}
	if got := retryAfter(time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)); got < 59*time.Minute {
		t.Errorf("a date in an hour gave %s", got)
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the request went on")
	}))
	defer elsewhere.Close()

	c := serve(t, lane.WireChat, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP)
	if _, err := c.Ask(t.Context(), hello()); err == nil || !strings.Contains(err.Error(), "redirect") {
		t.Errorf("got %v", err)
	}
}

func TestASilentStreamIsGivenUp(t *testing.T) {
	c := serve(t, lane.WireChat, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	c.endpoint.Patience = 10 * time.Millisecond

	_, err := c.Ask(t.Context(), hello())
	failure, failed := errors.AsType[*Failure](err)
	if !failed || !failure.Problem.Transient || !strings.Contains(err.Error(), "sent nothing") {
		t.Errorf("got %v", err)
	}
}

func TestObjectSchemaHasNoAlternativesAtItsRoot(t *testing.T) {
	for schema, want := range map[string]string{
		`null`: `{"properties":{},"type":"object"}`,
		`{"type":"object","required":["a"],"properties":{"a":{}}}`: `{"properties":{"a":{}},"required":["a"],"type":"object"}`,
		`{"oneOf":[{"properties":{"op":{"const":1},"a":{}}},{"properties":{"op":{"const":2}}}]}`: `{"properties":` +
			`{"a":{},"op":{"anyOf":[{"const":1},{"const":2}]}},"type":"object"}`,
	} {
		if got := string(ObjectSchema([]byte(schema))); got != want {
			t.Errorf("%s: got %s", schema, got)
		}
	}
}

// fuzzParser checks that whatever a stream holds, a reply can be answered and sent back.
func fuzzParser(f *testing.F, wire lane.WireAPI) {
	f.Add(sse(wholeStreams[wire]...))
	p := New(Endpoint{Wire: wire}, secret.Set{}).protocol

	f.Fuzz(func(t *testing.T, stream string) {
		parser := p.newParser()
		readErr := readEvents(strings.NewReader(stream), parser)
		reply, err := parser.reply()
		if u := reply.Bill.Tokens; min(u.Input, u.Output, u.CacheRead, u.CacheWrite) < 0 {
			t.Fatalf("it counts %+v", u)
		}
		if readErr != nil || err != nil {
			return
		}

		ids := map[string]bool{"": true}
		for _, c := range reply.Calls {
			hasBadInput := c.Input != nil && !isObject(string(c.Input))
			if ids[c.ID] || hasBadInput {
				t.Fatalf("call %+v cannot be answered", c)
			}
			ids[c.ID] = true
		}
		reply.Role = Assistant
		if !replayed(p, reply).IsObject() {
			t.Fatalf("%q cannot be sent back", reply.Raw)
		}
	})
}

func FuzzMessages(f *testing.F)  { fuzzParser(f, lane.WireMessages) }
func FuzzChat(f *testing.F)      { fuzzParser(f, lane.WireChat) }
func FuzzResponses(f *testing.F) { fuzzParser(f, lane.WireResponses) }
