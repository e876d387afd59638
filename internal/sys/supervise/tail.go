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
	kept   tailBuffer
}

// tailBuffer keeps the last tailSize bytes that were written to it.
type tailBuffer []byte

func (b *tailBuffer) Write(p []byte) (int, error) {
	all := append(*b, lastBytes(p)...)
	*b = append(all[:0], lastBytes(all)...) // moved to the front, so that the array stops growing
	return len(p), nil
}

func lastBytes(data []byte) []byte { return data[max(0, len(data)-tailSize):] }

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
	_ = t.masked.Flush() // writing to a tailBuffer cannot fail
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

// LastLine is the final line, fit for a message: as in LastLines, and with single spaces.
func (t *Tail) LastLine() string {
	lines := t.LastLines(1)
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(strings.Fields(lines[0]), " ")
}
