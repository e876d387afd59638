package secret

import "github.com/chokepoint-cli/chokepoint/internal/text"

// Line is [text.Line] for words that may hold a secret. It masks them first: once they are cut, no writer could.
func (s Set) Line(said string, limit int) string { return text.Line(s.Mask(said), limit) }
