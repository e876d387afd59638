package evidence

import (
	"bytes"
	"regexp"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Bounds on what is kept of a check's output.
const (
	maxFailureLines = 5000
	maxFailureLine  = 2 * text.KiB
)

// failureLines is a writer that keeps the lines by which a test runner tells of a failure. A check may print gigabytes.
type failureLines struct {
	isFailure *regexp.Regexp
	isPass    *regexp.Regexp
	colours   *regexp.Regexp
	line      []byte
	kept      []string
}

func newFailureLines() *failureLines {
	return &failureLines{
		isFailure: regexp.MustCompile(`(?i)planted-|coverage|fail|error\b|panicked|not ok|\.\w+(:\d+|", line )`),
		isPass:    regexp.MustCompile(`^\W*(PASS|ok|✓|✔)\s`),
		colours:   regexp.MustCompile(`\x1b\[[\d;]*m`),
	}
}

func (f *failureLines) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		f.line = append(f.line, part[:min(len(part), maxFailureLine-len(f.line))]...)
		if bytes.HasSuffix(part, []byte("\n")) {
			f.endLine()
		}
	}
	return len(p), nil
}

func (f *failureLines) endLine() {
	if bytes.IndexByte(f.line, '\x1b') >= 0 {
		f.line = f.colours.ReplaceAll(f.line, nil)
	}
	hasRoom := len(f.kept) < maxFailureLines || len(f.kept) < 2*maxFailureLines && bytes.Contains(f.line, []byte("planted-"))
	if hasRoom && f.isFailure.Match(f.line) && !f.isPass.Match(f.line) {
		f.kept = append(f.kept, string(f.line))
	}
	f.line = f.line[:0]
}

// Lines must be called after the last Write.
func (f *failureLines) Lines() []string {
	f.endLine()
	return f.kept
}
