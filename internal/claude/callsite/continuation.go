package callsite

import (
	"slices"
	"strings"
)

const continuation = "\\\n"

// Readings returns a script, followed by any other ways in which bash may read a backslash at the end of a line.
// Unlike bash, the parser continues a comment past such a backslash, and does not join the halves of a token
// such as $( or a here-document's end. A rule that forbids something must be checked against every reading.
func Readings(source string) []string {
	var mended strings.Builder
	for line := range strings.Lines(source) {
		start, continues := strings.CutSuffix(line, continuation)
		switch {
		case continues && strings.Contains(start, "#"):
			line = start + "\n"
		case continues && !strings.HasSuffix(start, " "):
			line = start
		}
		mended.WriteString(line)
	}

	readings := []string{source}
	for _, other := range []string{mended.String(), strings.ReplaceAll(source, continuation, "")} {
		if mended.String() != source && !slices.Contains(readings, other) {
			readings = append(readings, other)
		}
	}
	return readings
}
