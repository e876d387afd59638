package door

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func request(body string) string {
	return `{"type":"control_request","request_id":"1","request":` + body + `}`
}

func reply(body string) string {
	return `{"type":"control_response","response":{"request_id":"1","response":` + body + `}}`
}

func read(t *testing.T, line string) Message {
	t.Helper()
	m, err := ReadMessage([]byte(line))
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return m
}

func TestMessageDemands(t *testing.T) {
	updating := func(update string) string { return reply(`{"updatedPermissions":[` + update + `]}`) }

	for _, test := range []struct {
		line string
		want Demand
	}{
		{request(`{"subtype":"interrupt"}`), Demand{}},
		{request(`{"subtype":"read_file","path":"a"}`), Demand{Files: []string{"a"}}},
		{
			request(`{"subtype":"claim_session"}`),
			Demand{Forbidden: "claim_session could change the run's credential, which its lane decides"},
		},
		{request(`{"subtype":"initialize","managedSettings":{"a":1}}`), Demand{Unvetted: "managedSettings"}},
		{
			request(`{"subtype":"initialize","agents":{"a":{"permissionMode":"auto","mcpServers":[{"s":{"url":"u"}}]}}}`),
			Demand{Modes: []string{"auto"}, Endpoints: []string{"u"}},
		},
		{
			request(`{"subtype":"mcp_set_servers","servers":{"s":{"args":["--root=a","b"]}}}`),
			Demand{Files: []string{"a", "b"}},
		},
		{
			request(`{"subtype":"reload_plugins","add_plugins":[{"type":"git","path":"a"}]}`),
			Demand{Files: []string{"a"}, Unvetted: "a plugin that is not local"},
		},
		{updating(`{"type":"addDirectories","directories":["a"]}`), Demand{Dirs: []string{"a"}}},
		{updating(`{"type":"removeRules","behavior":"allow"}`), Demand{}},
		{updating(`{"type":"removeRules","behavior":"deny"}`), Demand{Unvetted: "the removal of deny rules"}},
		{updating(`{"type":"future"}`), Demand{Unvetted: "the permission update future"}},
		{`{"type":"user","file_attachments":[]}`, Demand{Unvetted: "a message's file_attachments"}},
		{`{"type":"future"}`, Demand{Unvetted: "a message of type future"}},
	} {
		if got := read(t, test.line).Demand; !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s demands %+v, want %+v", test.line, got, test.want)
		}
	}
}

func TestReplyAllows(t *testing.T) {
	for body, want := range map[string]bool{
		`{"behavior":"allow"}`:   true,
		`{"behavior":"deny"}`:    false,
		`{"decision":"approve"}`: true,
		`{"decision":"block"}`:   false,
		`{"continue":true}`:      false,
		`{"hookSpecificOutput":{"decision":{"behavior":"allow"}}}`: true,
		`{"hookSpecificOutput":{"permissionDecision":"allow"}}`:    true,
		`{"hookSpecificOutput":{"permissionDecision":"ask"}}`:      false,
	} {
		if got := read(t, reply(body)).Allows; got != want {
			t.Errorf("%s allows: got %v, want %v", body, got, want)
		}
	}
}

// However a message is spelled, the gates must see what the CLI will: the last of two equal keys, and each escape decoded.
func FuzzMessage(f *testing.F) {
	f.Add(`{"type":"control_request","request_id":"1","request":{"subtype":"set_permission_mode","mode":"plan"}}`)
	f.Add(`{"type":"user","type":"control_request","request":{"subtype":"set_permission_mode","m\u006fde":"auto"}}`)
	f.Add(`{"type":"control_response","response":{"request_id":"1","response":{"behavior":"allow"}}}`)
	f.Add(`{"type":"update_environment_variables","variables":{"A":"b"}}`)
	f.Add(`{"Type":"user"}`)
	f.Fuzz(func(t *testing.T, line string) {
		m, err := ReadMessage([]byte(line))
		var decoded map[string]any
		if json.Unmarshal([]byte(strings.TrimPrefix(line, "\ufeff")), &decoded) != nil {
			if err == nil && !json.Valid([]byte(strings.TrimPrefix(line, "\ufeff"))) {
				t.Errorf("a line that is not JSON passed as %+v", m)
			}
			return
		}

		if kind, _ := decoded["type"].(string); err != nil || m.Type != kind {
			t.Fatalf("got the type %q, %v; want %q", m.Type, err, kind)
		}
		request, _ := decoded["request"].(map[string]any)
		mode, _ := request["mode"].(string)
		setsMode := m.Type == "control_request" && request["subtype"] == SetMode && mode != ""
		if setsMode && !slices.Contains(m.Modes, mode) {
			t.Errorf("the gates would not see mode %q: %+v", mode, m)
		}
		if response := Response(m.ID, errors.New(line)); !json.Valid(response) || bytes.Count(response, []byte("\n")) != 1 {
			t.Errorf("the response is not one line of JSON: %q", response)
		}
	})
}
