package config

import (
	"bytes"
	"fmt"
)

// The parsers recurse, and build a tree that is many times the size of its
// text. These limits are checked first, in one pass.
const (
	maxDepth    = 32
	maxKeyParts = 32
	maxValues   = 5_000_000
)

// syntax lists the comments and strings that checkShape must skip. Longer openers come first.
type syntax []span

// span is one kind of comment or string.
type span struct {
	open, close string
	// escapes is true if a backslash takes away the meaning of the next byte.
	escapes bool
}

var (
	jsonSyntax = syntax{
		{open: `"`, close: `"`, escapes: true},
		{open: "//", close: "\n"},
		{open: "/*", close: "*/"},
	}
	tomlSyntax = syntax{
		{open: `"""`, close: `"""`, escapes: true},
		{open: `'''`, close: `'''`},
		{open: `"`, close: `"`, escapes: true},
		{open: `'`, close: `'`},
		{open: "#", close: "\n"},
	}
)

// checkShape refuses a document that is too deep or too wide. The error begins
// with the line number.
func checkShape(data []byte, s syntax) error {
	depth := 0
	keyParts := 1
	values := 0
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"', '\'', '#', '/':
			i += s.spanLength(data[i:]) - 1
		case '[', '{':
			depth++
			values++
		case ']', '}':
			depth = max(0, depth-1)
		case '.':
			keyParts++
		case ',', '=':
			keyParts = 1
			values++
		case '\n':
			keyParts = 1
		}

		var problem string
		switch {
		case depth > maxDepth:
			problem = fmt.Sprintf("lists and tables are nested over the limit of %d deep", maxDepth)
		case keyParts > maxKeyParts:
			problem = fmt.Sprintf("a key has over the limit of %d parts", maxKeyParts)
		case values > maxValues:
			problem = fmt.Sprintf("the file has over the limit of %d values", maxValues)
		default:
			continue
		}
		line := 1 + bytes.Count(data[:i], []byte("\n"))
		return fmt.Errorf("%d: %s", line, problem)
	}
	return nil
}

// spanLength returns the length of the comment or string at the start of data, or else 1. A
// comment's newline is not counted.
func (s syntax) spanLength(data []byte) int {
	for _, sp := range s {
		if bytes.HasPrefix(data, []byte(sp.open)) {
			return sp.length(data)
		}
	}
	return 1
}

// length returns the length of the span at the start of data. An unclosed span ends with its line, or with the data if
// it may have several lines.
func (sp span) length(data []byte) int {
	singleLine := len(sp.close) == 1
	tripleQuoted := len(sp.close) == 3

	for i := len(sp.open); i < len(data); i++ {
		switch {
		case sp.escapes && data[i] == '\\':
			i++
		case singleLine && data[i] == '\n':
			return i
		case data[i] == sp.close[0] && bytes.HasPrefix(data[i:], []byte(sp.close)):
			end := i + len(sp.close)
			// In """a"""" the string ends with a quote, and the last three close it.
			for tripleQuoted && end < len(data) && data[end] == sp.close[0] {
				end++
			}
			return end
		}
	}
	return len(data)
}
