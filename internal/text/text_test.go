package text_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

func FuzzLine(f *testing.F) {
	f.Add("a\x1b[2J\r\n\u009b\u202e\xff")
	f.Fuzz(func(t *testing.T, s string) {
		line := text.Line(s, 20)
		if strings.ContainsFunc(line, unicode.IsControl) || len([]rune(line)) > 20 {
			t.Fatalf("%q became %q", s, line)
		}
	})
}

func TestHarmless(t *testing.T) {
	for s, want := range map[string]string{
		"é\ta\r\nb": "é\ta\nb",
		"a\rb\x1b":  `a\rb\x1b`,
		"\u202e":    `\u202e`,
	} {
		if got := text.Harmless(s); got != want {
			t.Errorf("%q: got %q, want %q", s, got, want)
		}
	}
}

func TestLine(t *testing.T) {
	for s, want := range map[string]string{
		" a \n b ": "a b",
		"ééééé":    "ééééé",
		"éééééé":   "éééé…",
	} {
		if got := text.Line(s, 5); got != want {
			t.Errorf("%q: got %q, want %q", s, got, want)
		}
	}
}

func TestQuoteIsReadBackByTheShell(t *testing.T) {
	args := []string{"plain", "--a=b/c", "", "$a b", "it's `x`", "two\nlines; it's", "caf\xe9", "no\u00a0break", "if"}
	out, err := exec.Command("/bin/sh", "-c", "printf '%s\\0' "+text.Quote(args...)).Output()
	if err != nil {
		t.Fatal(err)
	}

	if got := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"); !slices.Equal(got, args) {
		t.Errorf("got %q, want %q", got, args)
	}
}

func TestSpan(t *testing.T) {
	for d, want := range map[time.Duration]string{
		1500 * time.Millisecond:  "1.5s",
		10400 * time.Millisecond: "10s",
		10 * time.Minute:         "10m",
		90 * time.Minute:         "1h30m",
		2 * time.Hour:            "2h",
	} {
		if got := text.Span(d); got != want {
			t.Errorf("%v: got %s, want %s", d, got, want)
		}
	}
}

func TestNearest(t *testing.T) {
	for word, want := range map[string]string{
		"MAX-TURNS": `did you mean "max_turns"?`,
		"models":    `did you mean "model"?`,
		"zzz":       "valid: max_turns, model",
	} {
		if got := text.Nearest(word, []string{"max_turns", "model"}); got != want {
			t.Errorf("%s: got %s, want %s", word, got, want)
		}
	}
}

func TestReadDecodes(t *testing.T) {
	for _, saved := range []string{"hé", "\ufeffhé", "\xff\xfeh\x00\xe9\x00", "\xfe\xff\x00h\x00\xe9"} {
		got, err := text.Read(t.Context(), strings.NewReader(saved), text.KiB)
		if err != nil || string(got) != "hé" {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
}

func TestReadLimit(t *testing.T) {
	for size, want := range map[int]string{
		text.KiB:     "<nil>",
		text.KiB + 1: "is over the limit of 1 KiB",
	} {
		_, err := text.Read(t.Context(), strings.NewReader(strings.Repeat("x", size)), text.KiB)
		if got := fmt.Sprint(err); got != want {
			t.Errorf("%d bytes: got %s, want %s", size, got, want)
		}
	}
}
