package door

import (
	"reflect"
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
