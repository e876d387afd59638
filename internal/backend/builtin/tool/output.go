package tool

import (
	"fmt"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// Output collects what a call prints. It masks secrets, and keeps only the beginning and the end of a long output.
type Output struct {
	masked secret.Writer
	kept   ends
}

// NewOutput returns an empty Output for one tool call.
func (w *Toolbox) NewOutput() *Output {
	o := &Output{kept: ends{half: w.MaxOutput / 2}}
	o.masked = secret.Writer{Secrets: w.Hidden, To: &o.kept}
	return o
}

func (o *Output) Write(p []byte) (int, error) { return o.masked.Write(p) }

// Printf adds text.
func (o *Output) Printf(format string, args ...any) {
	_, _ = fmt.Fprintf(o, format, args...) // writing to memory cannot fail
}

// addLine adds a line, cut to length, unless that would lose the middle of the output. It keeps room for a
// closing note on what is missing.
func (o *Output) addLine(prefix, line string) (fits bool) {
	const maxLine = 2000
	const lastWord = 200

	line = prefix + text.Cut(o.masked.Secrets.Mask(line), maxLine) + "\n"
	if o.kept.size > 0 && o.kept.size+len(line) > 2*o.kept.half-lastWord {
		return false
	}
	o.Printf("%s", line)
	return true
}

// String returns the kept output. Call it only after the tool call has ended.
func (o *Output) String() string {
	_ = o.masked.Flush()
	e := &o.kept

	gap := ""
	if lost := e.size - len(e.head) - len(e.tail); lost > 0 {
		gap = fmt.Sprintf("\n[%d bytes are left out here]\n", lost)
	}
	return strings.ToValidUTF8(string(e.head)+gap+string(e.tail), "\uFFFD")
}

// ends keeps up to half bytes from each end of what is written to it.
type ends struct {
	half       int
	head, tail []byte
	size       int
}

func (e *ends) Write(p []byte) (int, error) {
	e.size += len(p)
	toHead := min(len(p), e.half-len(e.head))
	e.head = append(e.head, p[:toHead]...)

	last := func(data []byte) []byte { return data[max(0, len(data)-e.half):] }
	e.tail = append(e.tail, last(p[toHead:])...)
	e.tail = append(e.tail[:0], last(e.tail)...) // moved to the front, so that the array stops growing
	return len(p), nil
}
