package callsite

import (
	"slices"
	"strings"
)

const continuation = "\\\n"

// Readings returns a script, and if need be once more as bash reads a backslash at the end of a line. The
// parser has a comment go on past one, and does not join the halves of a word such as $( or a here-document's end.
// A rule that forbids must hold for each reading.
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
