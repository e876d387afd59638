package inbox

import (
	"strings"
	"testing"
)

func TestUnwrap(t *testing.T) {
	for _, c := range []struct{ body, content, label string }{
		{"\ufeffplain", "plain", ""},
		{`{"text":"a","label":"b"}`, "a", "b"},
		{`{"text":"a","label":1}`, "a", ""},
		{`{"text":null}`, `{"text":null}`, ""},
		{`{"text":1}`, `{"text":1}`, ""},
		{`{"text":"a"} more`, `{"text":"a"} more`, ""},
	} {
		content, label := Unwrap([]byte(c.body))
		if content != c.content || label != c.label {
			t.Errorf("%q: got %q with label %q", c.body, content, label)
		}
	}
}

func TestCleanAndRender(t *testing.T) {
	for _, c := range []struct{ content, label, want string }{
		{"a\tb\r\n", "", "[callback]: a\tb"},
		{"a\u2028b\u202e\x1b", "", "[callback]: a\n  | b"},
		{"a", "c]: é i-1", "[callback:ci-1]: a"},
		{"a", strings.Repeat("x", 99), "[callback:" + strings.Repeat("x", maxLabel) + "]: a"},
	} {
		m, err := Clean(c.content, c.label)
		if got := Render(m); err != nil || got != c.want {
			t.Errorf("%q: got %q, %v; want %q", c.content, got, err, c.want)
		}
	}
}

func TestCleanRefuses(t *testing.T) {
	for _, content := range []string{"", " \x00\n", strings.Repeat("x", MaxBody+1)} {
		if _, err := Clean(content, ""); err == nil {
			t.Errorf("%.20q was accepted", content)
		}
	}
}
