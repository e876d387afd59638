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

// syntax is what checkShape must pass over: comments and strings. Longer openers come first.
type syntax []span

type span struct {
	open, close string
	escapes     bool
}

var (
	jsonSyntax = syntax{{`"`, `"`, true}, {"//", "\n", false}, {"/*", "*/", false}}
	tomlSyntax = syntax{{`"""`, `"""`, true}, {`'''`, `'''`, false}, {`"`, `"`, true}, {`'`, `'`, false}, {"#", "\n", false}}
)

// checkShape refuses a document that is too deep or too wide. The error begins
// with the line number.
func checkShape(data []byte, s syntax) error {
	depth, keyParts, values := 0, 1, 0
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
		return fmt.Errorf("%d: %s", bytes.Count(data[:i], []byte("\n"))+1, problem)
	}
	return nil
}

// spanLength is that of the comment or string at the start of data, or else 1.
// A comment's newline is not part of it.
func (s syntax) spanLength(data []byte) int {
	for _, sp := range s {
		if bytes.HasPrefix(data, []byte(sp.open)) {
			return sp.length(data)
		}
	}
	return 1
}

func (sp span) length(data []byte) int {
	for i := len(sp.open); i < len(data); i++ {
		switch {
		case sp.escapes && data[i] == '\\':
			i++
		case data[i] == '\n' && len(sp.close) == 1:
			return i
		case data[i] == sp.close[0] && bytes.HasPrefix(data[i:], []byte(sp.close)):
			end := i + len(sp.close)
			for len(sp.close) == 3 && end < len(data) && data[end] == sp.close[0] { // quotes may come just before the closing three
				end++
			}
			return end
		}
	}
	return len(data)
}
