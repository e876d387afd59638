package claude

import (
	"bytes"
	"io"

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

// Stream splits the CLI's output into events as it is written. It takes one
// object per line, a pretty-printed object or an array of objects, and passes
// over lines of anything else.
type Stream struct {
	// Handle gets each event whose type Wants, if set, accepts.
	Handle func(*Event)
	Wants  func(eventType string) bool
	// Log, if set, holds all that was written so far. A result too large to
	// hold is read back from it.
	Log io.ReaderAt

	event             []byte
	offset, start     int64
	depth             int
	stringStart       int
	inString, escaped bool
	dropping, cut     bool
	junk, lineStart   bool
}

func (s *Stream) Write(p []byte) (int, error) {
	for i := 0; i < len(p); i++ {
		if s.inString && !s.escaped || s.junk {
			n := s.plainRun(p[i:])
			s.keep(p[i : i+n]...)
			if i += n; i == len(p) {
				break
			}
		}
		s.step(p[i], s.offset+int64(i))
	}
	s.offset += int64(len(p))
	return len(p), nil
}

// plainRun counts the leading bytes that cannot change the state.
func (s *Stream) plainRun(p []byte) int {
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

func (s *Stream) keep(p ...byte) {
	if s.junk || s.dropping {
		return
	}
	s.event = append(s.event, p...)
	if s.inString && len(s.event) > roomy && len(s.event)-s.stringStart > shortString {
		s.event = append(s.event[:s.stringStart], "…"...)
		s.dropping, s.cut = true, true
	}
	if len(s.event) > 4*roomy {
		s.abandon()
		s.junk = true
	}
}

func (s *Stream) abandon() {
	s.event, s.depth = s.event[:0], 0
	s.inString, s.escaped, s.dropping, s.cut, s.junk = false, false, false, false, false
}

func (s *Stream) step(c byte, at int64) {
	// No JSON string spans lines, and only a new event has a brace in the
	// first column: either way what came before was broken.
	if c == '\n' && (s.inString || s.junk) || c == '{' && s.lineStart {
		s.abandon()
	}
	s.lineStart = c == '\n'
	switch {
	case s.depth == 0 && c == '{':
		s.depth, s.start = 1, at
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
		s.structure(c, at)
	}
}

func (s *Stream) structure(c byte, at int64) {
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
			s.emit(at + 1 - s.start)
			s.abandon()
		}
	}
}

func (s *Stream) emit(size int64) {
	data, kind := s.event, eventType(s.event)
	if s.Wants != nil && !s.Wants(kind) {
		return
	}
	if s.cut && kind == TypeResult && s.Log != nil {
		if size > MaxResult {
			return
		}
		data = make([]byte, size)
		if _, err := s.Log.ReadAt(data, s.start); err != nil {
			return
		}
	}
	if e, ok := decodeEvent(data, kind); ok {
		s.Handle(e)
	}
}
