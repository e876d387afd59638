package builtin

import (
	"testing"

	"github.com/chokepoint-cli/chokepoint/lane"
)

func TestBaseURL(t *testing.T) {
	for _, c := range []struct {
		wire        lane.WireAPI
		given, want string
	}{
		{"", "", "https://api.anthropic.com/v1"},
		{lane.WireMessages, "https://a.example/anthropic/", "https://a.example/anthropic/v1"},
		{lane.WireMessages, "https://a.example/v1", "https://a.example/v1"},
		{lane.WireChat, "http://localhost:11434", "http://localhost:11434/v1"},
		{lane.WireChat, "https://a.example/api", "https://a.example/api/v1"},
		{lane.WireChat, "https://a.example/api/paas/v4/", "https://a.example/api/paas/v4"},
		{lane.WireResponses, "https://a.example/openai?api-version=1", "https://a.example/openai?api-version=1"},
	} {
		if got := baseURL(&lane.Lane{Config: lane.Config{WireAPI: c.wire, BaseURL: c.given}}); got != c.want {
			t.Errorf("%s at %q: got %s", c.wire, c.given, got)
		}
	}
}
