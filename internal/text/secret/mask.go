package secret

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"
)

// maxLine is how much of a line a Writer holds. A longer one is masked as plain text.
const maxLine = 1 << 20

// Mask replaces each secret in text by as many asterisks. JSON stays JSON: a
// number that holds a secret becomes a string.
func (s Set) Mask(text string) string {
	if !s.foundIn(text) {
		return text
	}
	if json.Valid([]byte(text)) {
		return s.maskJSON(text)
	}
	return s.maskPlain(text)
}

func (s Set) foundIn(text string) bool {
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

	if s.Credentials().foundIn(masked.String()) { // the credential is itself JSON, and spans tokens
		return `"` + escapeJSON(s.maskPlain(document)) + `"` + document[len(strings.TrimRight(document, "\n")):]
	}
	return masked.String()
}

func (s Set) maskToken(token string) string {
	if !s.foundIn(token) {
		return token
	}

	var text string
	if json.Unmarshal([]byte(token), &text) != nil || !s.foundIn(text) {
		text = strings.Trim(token, `"`) // a number, or a match that takes in part of an escape
	}
	return `"` + escapeJSON(s.maskPlain(text)) + `"`
}

// tokenLength is that of the string or number at the start of valid JSON, or else 1.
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

// Writer masks a stream line by line. It holds back an unfinished line until Flush.
type Writer struct {
	Secrets Set
	To      io.Writer
	held    []byte
}

func (w *Writer) Write(p []byte) (int, error) {
	if len(w.Secrets.values) == 0 {
		return w.To.Write(p)
	}

	lines := 0
	if last := bytes.LastIndexByte(p, '\n'); last >= 0 {
		lines = len(w.held) + last + 1
	}
	w.held = append(w.held, p...)
	if err := w.release(lines); err != nil {
		return 0, err
	}

	if len(w.held) > maxLine {
		return len(p), w.releaseLongLine()
	}
	return len(p), nil
}

// Flush writes what was held back.
func (w *Writer) Flush() error { return w.release(len(w.held)) }

// release writes the first n held bytes.
func (w *Writer) release(n int) error {
	if n == 0 {
		return nil
	}

	var masked bytes.Buffer
	for line := range strings.Lines(string(w.held[:n])) {
		masked.WriteString(w.Secrets.Mask(line))
	}
	w.held = append(w.held[:0], w.held[n:]...)
	_, err := masked.WriteTo(w.To)
	return err
}

// releaseLongLine writes all of a line but an ending that may begin a secret.
func (w *Writer) releaseLongLine() error {
	ready := len(w.held) - w.Secrets.openEnding(w.held)
	for _, v := range w.Secrets.values {
		if bytes.Contains(w.held, []byte(v.text)) {
			copy(w.held, w.Secrets.maskPlain(string(w.held)))
			break
		}
	}

	_, err := w.To.Write(w.held[:ready])
	w.held = append(w.held[:0], w.held[ready:]...)
	return err
}

// openEnding is the length of the longest ending of data that begins a secret.
func (s Set) openEnding(data []byte) int {
	for n := min(len(data), len(s.values[0].text)-1); n > 0; n-- {
		ending := string(data[len(data)-n:])
		if slices.ContainsFunc(s.values, func(v value) bool { return strings.HasPrefix(v.text, ending) }) {
			return n
		}
	}
	return 0
}
