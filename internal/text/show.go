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
	"mvdan.cc/sh/v3/syntax"
)

// Harmless spells out what a terminal would act on. It keeps LF and TAB.
func Harmless(s string) string {
	var b strings.Builder
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		if r != '\n' && r != '\t' && isControl(r) {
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
		if r > '~' && isControl(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// isControl includes the marks that change the direction of text.
func isControl(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// Line makes s one harmless line of at most limit characters.
func Line(s string, limit int) string {
	// Only the start of a huge text is looked at. This leaves room for wide characters and runs of spaces.
	const bytesPerCharacter = 8
	start := s[:min(len(s), bytesPerCharacter*limit)]

	oneLine := strings.Join(strings.Fields(start), " ")
	return Cut(Harmless(oneLine), limit)
}

// Cut shortens s to at most limit characters.
func Cut(s string, limit int) string {
	if utf8.RuneCountInString(s) <= limit {
		return s
	}
	return string([]rune(s)[:limit-1]) + "…"
}

// Plural is a count with its noun, as in "1 task" or "2 tasks".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Quote joins args as a POSIX shell would read them back.
func Quote(args ...string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		word, err := syntax.Quote(arg, syntax.LangPOSIX)
		if err != nil { // it declines what is not printable, though single quotes keep any byte
			word = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		words[i] = word
	}
	return strings.Join(words, " ")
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

// Closest returns the valid word that a misspelt one is a near miss of, or "".
func Closest(word string, valid []string) string {
	fold := func(s string) string { return strings.ReplaceAll(strings.ToLower(strings.TrimLeft(s, "-")), "-", "_") }
	word = fold(word)

	best := ""
	least := 2 + min(len(word)/7, 2) // a word that needs this many edits is not close
	for _, v := range valid {
		if d := distance(word, fold(v)); d < least && d < len(word) {
			best = v
			least = d
		}
	}
	return best
}

// distance counts the edits that turn word into valid. A swap of two neighbours is one.
func distance(word, valid string) int {
	for i := 1; i < len(word) && len(word) == len(valid); i++ {
		if word != valid && word[:i-1]+word[i:i+1]+word[i-1:i]+word[i+1:] == valid {
			return 1
		}
	}

	const maxWord = 100 // bounds the quadratic comparison; each further byte is one edit
	compared := word[:min(len(word), maxWord)]
	return smetrics.WagnerFischer(compared, valid, 1, 1, 1) + len(word) - len(compared)
}

// Dollars spells a cost. ~ marks one that was not reported, or could not all be priced.
func Dollars(usd float64, estimated bool) string {
	if estimated && usd == 0 {
		return "unknown"
	}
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

// Size spells a limit.
func Size(n int) string {
	if n >= MiB {
		return fmt.Sprintf("%d MiB", n/MiB)
	}
	return fmt.Sprintf("%d KiB", n/KiB)
}

// Some lists the first few of some names, in order and each once.
func Some(names []string) string {
	const most = 10
	names = slices.Compact(slices.Sorted(slices.Values(names)))

	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, Quote(name))
	}
	list := strings.Join(shown, ", ")
	if len(names) > most {
		list += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return list
}

// SaysNotFound reports whether a program's output tells of a missing file, command or module.
func SaysNotFound(output string) bool {
	output = strings.ToLower(output)
	signs := []string{"no such file", ": not found", "command not found", "cannot find module", "no module named"}
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(output, sign) })
}
