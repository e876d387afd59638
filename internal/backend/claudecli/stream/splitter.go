package stream

import (
	"bytes"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	// roomy is how much of an event is held whole. Past it, long strings are
	// dropped as they stream by, so memory does not follow the size of a line.
	roomy       = text.MiB
	shortString = 128
	// MaxResult bounds a result, which is needed whole for its reply.
	MaxResult = 256 * text.MiB
)

// bulk is what becomes of an event that has outgrown roomy.
type bulk int

const (
	undecided bulk = iota
	keptWhole
	shortened
)

// Splitter splits the CLI's output into events as it is written. It takes one
// object per line, a pretty-printed object or an array of objects, and passes
// over lines of anything else.
type Splitter struct {
	// Handle gets each event that Wants, if set, accepts by its type and its JSON.
	Handle func(*Event)
	Wants  func(eventType string, data []byte) bool
	// Overflowed is true once a result was passed over for being above MaxResult.
	Overflowed bool

	event             []byte
	bulk              bulk
	depth             int
	stringStart       int
	inString, escaped bool
	dropping          bool
	junk, lineStart   bool
}

func (s *Splitter) Write(p []byte) (int, error) {
	for i := 0; i < len(p); i++ {
		if s.inString && !s.escaped || s.junk {
			n := s.plainRun(p[i:])
			s.keep(p[i : i+n]...)
			if i += n; i == len(p) {
				break
			}
		}
		s.step(p[i])
	}
	return len(p), nil
}

// plainRun counts the leading bytes that cannot change the state.
func (s *Splitter) plainRun(p []byte) int {
	if s.junk {
		if n := bytes.IndexByte(p, '\n'); n >= 0 {
			return n
		}
		return len(p)
	}
	for n, c := range p {
		if c == '"' || c == '\\' || c == '\n' {
			return n
		}
	}
	return len(p)
}

func (s *Splitter) keep(p ...byte) {
	if s.junk || s.dropping {
		return
	}
	s.event = append(s.event, p...)
	if len(s.event) <= roomy {
		return
	}

	// A result names its type near its end, and every other event at its start.
	if s.bulk == undecided {
		s.bulk = shortened
		if kind := eventType(s.event[:roomy]); kind == "" || kind == TypeResult {
			s.bulk = keptWhole
		}
	}

	switch {
	case s.bulk == keptWhole && len(s.event) > MaxResult:
		s.Overflowed = true
		s.skipLine()
	case s.bulk == keptWhole:
	case s.inString && len(s.event)-s.stringStart > shortString:
		s.event = append(s.event[:s.stringStart], "…"...)
		s.dropping = true
	case len(s.event) > 4*roomy:
		s.skipLine()
	}
}

func (s *Splitter) skipLine() {
	s.abandon()
	s.junk = true
}

// abandon forgets the event in hand.
func (s *Splitter) abandon() {
	s.event = s.event[:0]
	if s.bulk == keptWhole {
		s.event = nil
	}
	s.bulk = undecided
	s.depth = 0
	s.inString = false
	s.escaped = false
	s.dropping = false
	s.junk = false
}

func (s *Splitter) step(c byte) {
	// No JSON string spans lines, and only a new event has a brace in the
	// first column: either way what came before was broken.
	if c == '\n' && (s.inString || s.junk) || c == '{' && s.lineStart {
		s.abandon()
	}
	s.lineStart = c == '\n'
	switch {
	case s.depth == 0 && c == '{':
		s.depth = 1
		s.keep(c)
	case s.depth == 0:
		s.junk = !bytes.ContainsAny([]byte{c}, "[], \t\r\n")
	case s.inString && c == '"' && !s.escaped:
		s.inString, s.dropping = false, false
		s.keep(c)
	case s.inString:
		s.escaped = c == '\\' && !s.escaped
		s.keep(c)
	default:
		s.structure(c)
	}
}

func (s *Splitter) structure(c byte) {
	if s.keep(c); s.junk {
		return
	}
	switch c {
	case '"':
		s.inString, s.stringStart = true, len(s.event)
	case '{':
		s.depth++
	case '}':
		if s.depth--; s.depth == 0 {
			s.emit()
			s.abandon()
		}
	}
}

func (s *Splitter) emit() {
	kind := eventType(s.event)
	if s.Wants != nil && !s.Wants(kind, s.event) {
		return
	}
	if e, ok := decodeEvent(s.event, kind); ok {
		s.Handle(e)
	}
}
