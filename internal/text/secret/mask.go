package secret

import (
	"encoding/json"
	"slices"
	"strings"
)

// Mask replaces each secret in text by as many asterisks. JSON stays JSON: a
// number that holds a secret becomes a string.
func (s Set) Mask(text string) string { return s.maskForms(s.maskValues(text)) }

func (s Set) maskValues(text string) string {
	if !s.hasValueIn(text) {
		return text
	}
	if json.Valid([]byte(text)) {
		return s.maskJSON(text)
	}
	return s.maskPlain(text)
}

// FoundIn reports whether text holds any of the secrets.
func (s Set) FoundIn(text string) bool {
	return s.hasValueIn(text) || (s.byForm && len(formsIn(text)) > 0)
}

func (s Set) hasValueIn(text string) bool {
	return slices.ContainsFunc(s.values, func(v value) bool { return strings.Contains(text, v.text) })
}

func (s Set) maskPlain(text string) string {
	for _, v := range s.values {
		if strings.Contains(text, v.text) {
			text = strings.ReplaceAll(text, v.text, strings.Repeat("*", len(v.text)))
		}
	}
	return text
}

// maskJSON masks a valid document token by token.
func (s Set) maskJSON(document string) string {
	var masked strings.Builder
	for rest := document; rest != ""; {
		token := rest[:tokenLength(rest)]
		rest = rest[len(token):]
		masked.WriteString(s.maskToken(token))
	}

	// A credential that is itself JSON spans tokens. The whole document then becomes one string.
	if s.Credentials().hasValueIn(masked.String()) {
		finalNewlines := document[len(strings.TrimRight(document, "\n")):]
		return `"` + escapeJSON(s.maskPlain(document)) + `"` + finalNewlines
	}
	return masked.String()
}

func (s Set) maskToken(token string) string {
	if !s.hasValueIn(token) {
		return token
	}

	var text string
	err := json.Unmarshal([]byte(token), &text)
	if err != nil || !s.hasValueIn(text) {
		text = strings.Trim(token, `"`) // a number, or a match that takes in part of an escape
	}
	return `"` + escapeJSON(s.maskPlain(text)) + `"`
}

// tokenLength returns the length of the string or number at the start of valid JSON, or else 1.
func tokenLength(document string) int {
	if document[0] != '"' {
		return max(1, len(document)-len(strings.TrimLeft(document, "+-.0123456789eE")))
	}

	end := 1
	for document[end] != '"' {
		if document[end] == '\\' {
			end++
		}
		end++
	}
	return end + 1
}
