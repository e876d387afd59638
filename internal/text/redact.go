package text

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
)

// minSecret is the shortest value that is masked. Masking "1" or "true"
// would wreck a transcript and hide nothing.
const minSecret = 6

// PlainWord is the length up to which a value of letters alone may be an
// ordinary word, which masking would take out of every reply.
const PlainWord = len("development")

// Secrets are values that must not reach a record.
type Secrets [][]byte

// Add takes each value as it is, and as it appears inside a JSON string.
func (s *Secrets) Add(values ...string) {
	for _, value := range values {
		if len(value) < minSecret {
			continue
		}
		var escaped bytes.Buffer
		enc := json.NewEncoder(&escaped)
		enc.SetEscapeHTML(false)
		_ = enc.Encode(value) // a string always encodes
		*s = append(*s, []byte(value))
		if inner := escaped.Bytes()[1 : escaped.Len()-2]; string(inner) != value {
			*s = append(*s, inner)
		}
	}
	// Longest first, or a secret that contains another would be left in part.
	slices.SortFunc(*s, func(a, b []byte) int { return len(b) - len(a) })
}

// Mask returns text with each secret replaced by as many asterisks.
func (s Secrets) Mask(text string) string {
	data := []byte(text)
	s.mask(data)
	return string(data)
}

func (s Secrets) mask(data []byte) {
	for _, secret := range s {
		for rest := data; ; {
			i := bytes.Index(rest, secret)
			if i < 0 {
				break
			}
			copy(rest[i:], bytes.Repeat([]byte{'*'}, len(secret)))
			rest = rest[i+len(secret):]
		}
	}
}

// Writer masks a stream, keeping its length. It holds back an ending that may
// be the start of a secret, until the next write or Flush.
type Writer struct {
	Secrets Secrets
	To      io.Writer
	held    []byte
}

func (w *Writer) Write(p []byte) (int, error) {
	if len(w.Secrets) == 0 {
		return w.To.Write(p)
	}
	w.held = append(w.held, p...)
	ready := len(w.held) - w.Secrets.openEnding(w.held)
	w.Secrets.mask(w.held)
	_, err := w.To.Write(w.held[:ready])
	w.held = append(w.held[:0], w.held[ready:]...)
	return len(p), err
}

// Flush writes what was held back.
func (w *Writer) Flush() error {
	_, err := w.To.Write(w.held)
	w.held = nil
	return err
}

// openEnding is the length of the longest ending of data that begins a secret.
func (s Secrets) openEnding(data []byte) int {
	for n := min(len(data), len(s[0])-1); n > 0; n-- {
		if slices.ContainsFunc(s, func(secret []byte) bool { return bytes.HasPrefix(secret, data[len(data)-n:]) }) {
			return n
		}
	}
	return 0
}
