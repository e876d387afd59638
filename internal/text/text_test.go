package text_test

import (
	"strings"
	"testing"
	"unicode"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

func FuzzLine(f *testing.F) {
	f.Add("a\x1b[2J\r\n\u009b\u202e\xff")
	f.Fuzz(func(t *testing.T, s string) {
		if line := text.Line(s, 20); strings.ContainsFunc(line, unicode.IsControl) || len([]rune(line)) > 20 {
			t.Fatalf("%q became %q", s, line)
		}
	})
}
