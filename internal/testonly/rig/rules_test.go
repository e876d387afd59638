package rig

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/sjson"
)

// A rule that never fires would pass every scenario. So each must refuse a request that is good but for one change.
func TestEachRuleRefuses(t *testing.T) {
	const messages, chat, responses = "/v1/messages", "/v1/chat/completions", "/v1/responses"
	const schema = `{"type":"object","properties":{"a":{"type":"array","items":{}}}}`
	good := map[string]string{
		messages: `{"model":"claude-opus-4-6","max_tokens":9,"tools":[{"name":"T","input_schema":` + schema + `}],"messages":[
			{"role":"user","content":"hi"},{"role":"assistant","content":[{"type":"tool_use","id":"a","input":{}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"a"}]}]}`,
		chat: `{"model":"gpt-6","tools":[{"function":{"name":"T","parameters":` + schema + `}}],"messages":[
			{"role":"user"},{"role":"assistant","tool_calls":[{"id":"a","function":{"arguments":"{}"}}]},{"role":"tool","tool_call_id":"a"}]}`,
		responses: `{"model":"gpt-6","input":[
			{"type":"function_call","call_id":"a","arguments":"{}"},{"type":"function_call_output","call_id":"a"}]}`,
	}
	refusalOf := func(path, body string) *violation {
		request := httptest.NewRequest(http.MethodPost, path, nil)
		request.Header.Set("Anthropic-Version", "2023-06-01")
		return firstViolation(request, []byte(body))
	}
	for path, body := range good {
		if refusal := refusalOf(path, body); refusal != nil {
			t.Fatalf("%s: %s", path, refusal.message)
		}
	}

	for _, c := range []struct{ path, key, value, want string }{
		{messages, "max_tokens", "128001", "the maximum"},
		{messages, "output_config.effort", `"none"`, "effort"},
		{messages, "output_config.effort", `"xhigh"`, "effort"},
		{messages, "thinking.type", `"always"`, "thinking.type"},
		{messages, "store", "false", "Extra inputs"},
		{messages, "system", "[" + strings.Repeat(`{"cache_control":{}},`, 4) + `{"cache_control":{}}]`, "maximum of 4"},
		{messages, "tools.0.name", `"a.b"`, "does not match"},
		{messages, "tools.0.input_schema.anyOf", "[]", "top level"},
		{messages, "messages.0.role", `"assistant"`, "first message"},
		{messages, "messages.1.content", "[]", "non-empty"},
		{messages, "messages.1.content.-1", `{"type":"text","text":" "}`, "non-whitespace"},
		{messages, "messages.1.content.-1", `{"type":"thinking","thinking":"","signature":"x"}`, "different conversation"},
		{messages, "messages.2.content", `"no result"`, "no result"},
		{chat, "max_tokens", "9", "max_completion_tokens"},
		{chat, "tools", "[" + strings.Repeat(`{"function":{}},`, 128) + `{"function":{}}]`, "too long"},
		{chat, "tools.0.function.parameters.properties.a", `{"type":"array"}`, "missing items"},
		{chat, "model", `"deepseek-v4"`, "must be passed back"},
		{chat, "messages.1.role", `"user"`, "in a row"},
		{chat, "messages.1.tool_calls.0.function.arguments", `"{"`, "string of JSON"},
		{chat, "messages.1.reasoning_details", `[{"format":"anthropic-claude-v1","signature":"x"}]`, "different conversation"},
		{chat, "messages.2.tool_call_id", `"b"`, "no call"},
		{responses, "max_output_tokens", "1", "max_output_tokens"},
		{responses, "input.-1", `{"type":"reasoning","id":"r"}`, "not persisted"},
		{responses, "input.1", `{"role":"user"}`, "no result"},
	} {
		body, _ := sjson.SetRaw(good[c.path], c.key, c.value)
		if refusal := refusalOf(c.path, body); refusal == nil || !strings.Contains(refusal.message, c.want) {
			t.Errorf("%s with %s: got %+v, want %q", c.path, c.key, refusal, c.want)
		}
	}
	if refusalOf("/api"+chat, strings.Replace(good[chat], "gpt-6", "any", 1)) == nil {
		t.Error("OpenRouter took a request with no limit on output")
	}
}
