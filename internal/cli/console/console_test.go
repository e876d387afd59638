package console

import (
	"io"
	"strings"
	"testing"
)

func TestQuietKeepsMessagesUntilAFailure(t *testing.T) {
	var stderr strings.Builder
	c := New("applet", nil, io.Discard, &stderr)
	c.Quiet = true

	c.Warn("odd \x1b[2J")
	c.Warn("odd \x1b[2J")
	if stderr.Len() > 0 {
		t.Errorf("it said %q", &stderr)
	}

	c.SpeakUp()
	if got, want := stderr.String(), `applet: warning: odd \x1b[2J`+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACellCannotBreakATable(t *testing.T) {
	got := Table([][]string{{"A", "B"}, {"one\ntwo\tthree", ""}})
	if want := "A              B\none two three\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
