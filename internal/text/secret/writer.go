package secret

import (
	"bytes"
	"io"
	"slices"
	"strings"
)

// maxLine is how much of a line a Writer holds. A longer one is masked as plain text.
const maxLine = 1 << 20

// Writer masks a stream line by line. It holds back an unfinished line until Flush.
type Writer struct {
	Secrets Set
	To      io.Writer
	held    []byte
	// inLongLine is true while the line in hand is past maxLine. Its rest need not be held.
	inLongLine bool
}

func (w *Writer) Write(p []byte) (int, error) {
	if w.Secrets.IsEmpty() {
		return w.To.Write(p)
	}

	endOfLines := 0
	if last := bytes.LastIndexByte(p, '\n'); last >= 0 {
		endOfLines = len(w.held) + last + 1
	}
	w.held = append(w.held, p...)
	if err := w.release(endOfLines); err != nil {
		return 0, err
	}

	w.inLongLine = len(w.held) > maxLine || (w.inLongLine && endOfLines == 0)
	if w.inLongLine {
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
	line := string(w.held)
	if w.Secrets.hasValueIn(line) {
		line = w.Secrets.maskPlain(line)
		copy(w.held, line) // masking keeps the length
	}

	ready -= lastWord(w.held[:ready])
	copy(w.held, w.Secrets.maskForms(line[:ready]))
	_, err := w.To.Write(w.held[:ready])
	w.held = append(w.held[:0], w.held[ready:]...)
	return err
}

// openEnding is the length of the longest ending of data that begins a secret.
func (s Set) openEnding(data []byte) int {
	if len(s.values) == 0 {
		return 0
	}

	longestSecret := len(s.values[0].text)
	for n := min(len(data), longestSecret-1); n > 0; n-- {
		ending := string(data[len(data)-n:])
		if slices.ContainsFunc(s.values, func(v value) bool { return strings.HasPrefix(v.text, ending) }) {
			return n
		}
	}
	return 0
}
