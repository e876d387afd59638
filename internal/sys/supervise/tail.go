package supervise

import (
	"bytes"
	"strings"
	"sync"

	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

const (
	tailSize = 16 * text.KiB
	// maxTailLine is the length to which a line is cut for a message.
	maxTailLine = 300
)

// Tail keeps the end of a child's output, masked before it is cut.
type Tail struct {
	mu     sync.Mutex
	masked secret.Writer
	kept   ending
}

type ending []byte

func (e *ending) Write(p []byte) (int, error) {
	*e = append(*e, p[max(0, len(p)-tailSize):]...)
	*e = append((*e)[:0], (*e)[max(0, len(*e)-tailSize):]...)
	return len(p), nil
}

// NewTail returns a Tail that masks secrets.
func NewTail(secrets secret.Set) *Tail {
	t := &Tail{}
	t.masked = secret.Writer{Secrets: secrets, To: &t.kept}
	return t
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.masked.Write(p)
}

// String is all that was kept. It is for after the child has ended.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = t.masked.Flush() // an ending takes everything
	return strings.ToValidUTF8(string(bytes.TrimSpace(t.kept)), "\uFFFD")
}

// LastLines returns up to n final lines, harmless and cut to length.
func (t *Tail) LastLines(n int) []string {
	output := t.String()
	if output == "" {
		return nil
	}

	lines := strings.Split(text.Harmless(output), "\n")
	lines = lines[max(0, len(lines)-n):]
	for i, line := range lines {
		lines[i] = text.Cut(line, maxTailLine)
	}
	return lines
}

// LastLine is the final line, fit for a message.
func (t *Tail) LastLine() string {
	return text.Line(strings.Join(t.LastLines(1), ""), maxTailLine)
}
