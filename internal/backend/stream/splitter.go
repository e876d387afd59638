package stream

import (
	"bytes"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	// largeEvent is how much of an event is held whole. Past it, strings longer than
	// shortString are dropped as they stream by, so memory does not follow the size of a line.
	largeEvent  = text.MiB
	shortString = 128
	// maxShortened bounds an event that is large even without its long strings.
	maxShortened = 4 * largeEvent
	// MaxResult bounds a result, which is needed whole for its reply.
	MaxResult = 256 * text.MiB
)

// treatment is what becomes of an event that has outgrown largeEvent.
type treatment int

const (
	undecided treatment = iota
	keptWhole
	shortened
)

// Splitter splits the CLI's output into events as it is written. It takes one object per line, a pretty-printed object
// or an array of objects, and skips lines of anything else.
type Splitter struct {
	// Handle gets each event. If Wants is set, Handle gets only the events that Wants accepts.
	Handle func(*Event)
	Wants  func(eventType string, data []byte) bool
	// Overflowed is true once a result was skipped for being above MaxResult.
	Overflowed bool

	event       []byte // the event so far
	treatment   treatment
	depth       int // how many braces are open; 0 between events
	stringStart int // where in event the current string's content begins

	inString       bool
	escaped        bool // the last byte was a backslash that escapes the next
	droppingString bool // the rest of this string is not kept
	skippingLine   bool // the rest of this line is not an event
	atLineStart    bool
}

// Write never fails. All of a run's output passes through it, mostly inside strings, so strings are copied in
// chunks and not byte by byte.
func (s *Splitter) Write(p []byte) (int, error) {
	for i := 0; i < len(p); i++ {
		inPlainText := s.inString && !s.escaped
		if inPlainText || s.skippingLine {
			n := s.plainRun(p[i:])
			s.keep(p[i : i+n]...)
			i += n
			if i == len(p) {
				break
			}
		}
		s.step(p[i])
	}
	return len(p), nil
}

// plainRun counts the leading bytes that cannot change the state.
func (s *Splitter) plainRun(p []byte) int {
	if s.skippingLine {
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

// step takes one byte that may change the state.
func (s *Splitter) step(c byte) {
	// No JSON string spans lines, and only a new event has a brace in the
	// first column: either way what came before was broken.
	switch c {
	case '\n':
		if s.inString || s.skippingLine {
			s.reset()
		}
	case '{':
		if s.atLineStart {
			s.reset()
		}
	}
	s.atLineStart = c == '\n'

	switch {
	case s.depth == 0 && c == '{':
		s.depth = 1
		s.keep(c)
	case s.depth == 0: // only white space and an array's punctuation may stand between events
		s.skippingLine = !bytes.ContainsAny([]byte{c}, "[], \t\r\n")
	case s.inString && c == '"' && !s.escaped:
		s.inString = false
		s.droppingString = false
		s.keep(c)
	case s.inString:
		s.escaped = c == '\\' && !s.escaped
		s.keep(c)
	default:
		s.stepOutsideString(c)
	}
}

func (s *Splitter) stepOutsideString(c byte) {
	s.keep(c)
	if s.skippingLine { // that byte made the event too large
		return
	}

	switch c {
	case '"':
		s.inString = true
		s.stringStart = len(s.event)
	case '{':
		s.depth++
	case '}':
		s.depth--
		if s.depth == 0 {
			s.emit()
			s.reset()
		}
	}
}

// keep adds bytes to the event, unless they are being skipped.
func (s *Splitter) keep(p ...byte) {
	if s.skippingLine || s.droppingString {
		return
	}

	s.event = append(s.event, p...)
	if len(s.event) > largeEvent {
		s.boundLargeEvent()
	}
}

// boundLargeEvent shortens the event or drops it, as its treatment requires.
func (s *Splitter) boundLargeEvent() {
	// A result names its type near its end, and every other event at its start.
	if s.treatment == undecided {
		s.treatment = shortened
		if kind := eventType(s.event[:largeEvent]); kind == "" || kind == TypeResult {
			s.treatment = keptWhole
		}
	}

	switch {
	case s.treatment == keptWhole:
		if len(s.event) > MaxResult {
			s.Overflowed = true
			s.skipLine()
		}
	case s.inString && len(s.event)-s.stringStart > shortString:
		s.event = append(s.event[:s.stringStart], "…"...)
		s.droppingString = true
	case len(s.event) > maxShortened:
		s.skipLine()
	}
}

func (s *Splitter) skipLine() {
	s.reset()
	s.skippingLine = true
}

// reset discards the current event. The buffer is reused, unless it may be huge.
func (s *Splitter) reset() {
	s.event = s.event[:0]
	if s.treatment == keptWhole {
		s.event = nil
	}

	s.treatment = undecided
	s.depth = 0
	s.inString = false
	s.escaped = false
	s.droppingString = false
	s.skippingLine = false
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
