package text_test

import (
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// A secret is masked wherever the stream is cut, and nothing else changes length.
func FuzzWriter(f *testing.F) {
	f.Add("sec", "secret-1", 2)
	f.Fuzz(func(t *testing.T, before, after string, chunk int) {
		var out strings.Builder
		w := text.Writer{To: &out}
		w.Secrets.Add("secret-1", `secret-1"longer`)
		input := before + `secret-1\"longer` + after
		for piece := range slices.Chunk([]byte(input), max(1, chunk)) {
			_, _ = w.Write(piece)
		}
		if _ = w.Flush(); strings.Contains(out.String(), "secret-1") || out.Len() != len(input) {
			t.Fatalf("%q became %q", input, &out)
		}
	})
}

func FuzzLine(f *testing.F) {
	f.Add("a\x1b[2J\r\n\u009b\u202e\xff")
	f.Fuzz(func(t *testing.T, s string) {
		if line := text.Line(s, 20); strings.ContainsFunc(line, unicode.IsControl) || len([]rune(line)) > 20 {
			t.Fatalf("%q became %q", s, line)
		}
	})
}
