package secret

import (
	"slices"
	"strings"
	"unicode"
)

// maxWord is the longest token or URL that is recognized across two writes.
const maxWord = 8 << 10

// RecognizeForms makes the set mask, besides its values, whatever has the form of a well-known
// token or of a credential in a URL. Those may come from any file that a run reads.
func (s *Set) RecognizeForms() { s.byForm = true }

// formPrefixes add those that also begin ordinary names, and so need more than a prefix.
var formPrefixes = append([]string{"npm_", "hf_", "ASIA"}, tokenPrefixes...)

// span is a part of a text.
type span struct{ start, end int }

// maskForms keeps the text's length, and so JSON stays JSON: no span holds a quote or a backslash.
func (s Set) maskForms(text string) string {
	if !s.byForm {
		return text
	}
	spans := formsIn(text)
	if len(spans) == 0 {
		return text
	}

	masked := []byte(text)
	for _, found := range spans {
		copy(masked[found.start:], strings.Repeat("*", found.end-found.start))
	}
	return string(masked)
}

func formsIn(text string) []span {
	spans := inURLsOf(text)
	for _, prefix := range formPrefixes {
		for at := 0; ; {
			i := strings.Index(text[at:], prefix)
			if i < 0 {
				break
			}

			start := at + i
			at = start + len(prefix)
			if !beginsWord(text, start, prefix) {
				continue
			}
			token := text[start:]
			token = token[:lengthWhile(token, isTokenByte)]
			at = start + len(token)
			if token = strings.TrimRight(token, "."); isToken(prefix, token) {
				spans = append(spans, span{start, start + len(token)})
			}
		}
	}
	return spans
}

// beginsWord reports whether a prefix at start is not in the middle of a word, or of base64.
func beginsWord(text string, start int, prefix string) bool {
	before := text[:start]
	if before == "" {
		return true
	}

	last := before[len(before)-1]
	rest := before[:len(before)-1]
	endsEscape := strings.HasSuffix(rest, `\`)
	endsColour := last == 'm' && strings.HasSuffix(strings.TrimRight(rest, "0123456789;"), "[")
	isCommonInBase64 := !strings.Contains(prefix, "_") && len(prefix) <= len("AKIA")
	switch {
	case endsEscape, endsColour:
		return true
	case strings.IndexByte("-_+/", last) >= 0:
		return !isCommonInBase64
	}
	return !isTokenByte(last) || last == '.'
}

// isToken tells a token from a name such as sk-learn-compatible-models, and from other JSON in base64.
func isToken(prefix, word string) bool {
	switch {
	case len(word) < randomLength:
		return false
	case prefix == "eyJ":
		return strings.Count(word, ".") >= 2
	case prefix == "sk-":
		isFamily := func(family string) bool { return strings.HasPrefix(word, family) }
		return longestRun(word) >= randomRun || slices.ContainsFunc([]string{"sk-ant-", "sk-or-", "sk-proj-"}, isFamily)
	case prefix == "npm_", prefix == "hf_":
		return longestRun(word) >= randomLength
	case prefix == "ASIA":
		return longestRun(word) == len(word) && word == strings.ToUpper(word)
	}
	return true
}

// randomRun is more letters and digits in a row than the words of a name usually have.
const randomRun = 12

func longestRun(word string) (longest int) {
	for run := range strings.FieldsFuncSeq(word, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		longest = max(longest, len(run))
	}
	return longest
}

func isTokenByte(c byte) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '_' || c == '-' || c == '.'
}

// isURLByte is false for what ends a URL in prose or JSON.
func isURLByte(c byte) bool { return c > ' ' && !strings.ContainsRune("\"'`\\<>", rune(c)) }

func lengthWhile(text string, belongs func(byte) bool) (n int) {
	for n < len(text) && belongs(text[n]) {
		n++
	}
	return n
}

// inURLsOf finds the passwords and tokens in a text's URLs, but not the words that examples have in their place.
func inURLsOf(text string) (spans []span) {
	const scheme = "://"
	for at := 0; ; {
		i := strings.Index(text[at:], scheme)
		if i < 0 {
			return spans
		}

		at += i + len(scheme)
		rest := text[at:]
		rest, _, _ = strings.Cut(rest[:min(len(rest), maxWord)], scheme)
		rest = rest[:lengthWhile(rest, isURLByte)]
		add := func(lead, value, trail string) {
			start := at + strings.Index(rest, lead+value+trail) + len(lead)
			spans = append(spans, span{start, start + len(value)})
		}

		location, _, _ := strings.Cut(rest, "?")
		for _, value := range inUserInfo(location) {
			isUser := strings.HasPrefix(rest, value+"@") || strings.HasPrefix(rest, value+":@")
			if isUser && looksIssued(value) {
				add("", value, "")
			} else if !isUser && !isExample(value) {
				add(":", value, "@")
			}
		}
		for _, value := range inQuery(rest) {
			if value = value[:lengthWhile(value, isQueryByte)]; looksIssued(value) {
				add("=", value, "")
			}
		}
	}
}

func isQueryByte(c byte) bool { return isTokenByte(c) || strings.ContainsRune("%+/=~", rune(c)) }

func isExample(password string) bool {
	isReference := strings.ContainsAny(password[:1], "${[(%*")
	return len(password) < minLength || isReference || slices.Contains(placeholders, strings.ToLower(password))
}

// looksIssued reports whether a word may be a token that has no well-known prefix.
func looksIssued(word string) bool {
	const shortest = 16
	isPlainWord := lengthWhile(word, isQueryByte) == len(word)
	return len(word) >= shortest && isPlainWord && longestRun(word) >= randomRun && strings.ContainsFunc(word, unicode.IsDigit)
}

// lastWord is the length of the ending of data that may be the start of a token or a URL.
func lastWord(data []byte) (n int) {
	for n < min(len(data), maxWord) && isURLByte(data[len(data)-1-n]) {
		n++
	}
	return n
}
