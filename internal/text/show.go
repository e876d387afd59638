package text

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/xrash/smetrics"
)

// Harmless spells out what a terminal would act on. It keeps LF and TAB.
func Harmless(s string) string {
	var b strings.Builder
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// HarmlessJSON escapes the controls that JSON lets a string hold as they are.
func HarmlessJSON(s string) string {
	var b strings.Builder
	for _, r := range s {
		if r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Line makes s one harmless line of at most limit characters.
func Line(s string, limit int) string {
	words := strings.Fields(s[:min(len(s), 8*limit)])
	return Cut(Harmless(strings.Join(words, " ")), limit)
}

// Cut shortens s to at most limit characters.
func Cut(s string, limit int) string {
	if utf8.RuneCountInString(s) <= limit {
		return s
	}
	return string([]rune(s)[:limit-1]) + "…"
}

// Quote joins args as a POSIX shell would read them back.
func Quote(args ...string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-+=/.,:@%", r)
	}
	quoted := slices.Clone(args)
	for i, arg := range args {
		if arg == "" || strings.ContainsFunc(arg, special) {
			quoted[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Span spells a duration the way a person would type it.
func Span(d time.Duration) string {
	if d >= 10*time.Second {
		d = d.Round(time.Second)
	}
	s := d.Round(time.Millisecond).String()
	s = strings.Replace(s, "m0s", "m", 1)
	return strings.Replace(s, "h0m", "h", 1)
}

// Nearest returns a "did you mean" clause for a misspelt word, or lists the
// valid ones when none is close.
func Nearest(word string, valid []string) string {
	if meant := Closest(word, valid); meant != "" {
		return "did you mean " + strconv.Quote(meant) + "?"
	}
	return "valid: " + strings.Join(valid, ", ")
}

// Closest returns the valid word that a misspelt one is close to, or "".
func Closest(word string, valid []string) string {
	fold := func(s string) string { return strings.ReplaceAll(strings.ToLower(s), "-", "_") }
	best := ""
	least := len(word)/3 + 2
	for _, v := range valid {
		if d := distance(fold(word), fold(v)); d < least {
			best = v
			least = d
		}
	}
	return best
}

func distance(a, b string) int {
	const maxWord = 100 // bounds the quadratic comparison
	return smetrics.WagnerFischer(a[:min(len(a), maxWord)], b, 1, 1, 1) + max(0, len(a)-maxWord)
}

// Dollars spells a cost. ~ marks one that Claude Code did not report or could not price.
func Dollars(usd float64, estimated bool) string {
	if estimated {
		return fmt.Sprintf("~$%.2f", usd)
	}
	return fmt.Sprintf("$%.2f", usd)
}

// Digest is the short hash that stands for an identity in a record.
func Digest(identity string) string {
	sum := sha256.Sum256([]byte(identity))
	return hex.EncodeToString(sum[:8])
}
