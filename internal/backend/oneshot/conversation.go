package oneshot

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
)

// inputBacklog is how many lines may wait for the child to read them.
const inputBacklog = 16

// conversation is a one-shot run's stream of input, which stays open for callbacks
// and wake-ups. Messages wait here, not in the child, so that their order and fate are
// known and an interrupt cannot reach a later turn.
type conversation struct {
	box *inbox.Box
	// input is nil once it is closed, and for a run whose prompt is plain text.
	input chan []byte
	// turn is the id of the message that is being answered, or "".
	turn string
	// answers is the value of Summary.Answers when the last turn ended.
	answers int
	// unconfirmed are the callbacks in the current message, until the child has started on that message.
	unconfirmed *inbox.Batch
	// interrupts await the child's acknowledgement, by their ids.
	interrupts map[string]chan bool
}

// openInput returns the child's stdin, which begins with the prompt.
func (s *session) openInput(input Input) io.Reader {
	if !input.Streamed {
		return strings.NewReader(input.Prompt)
	}

	s.interrupts = map[string]chan bool{}
	s.input = make(chan []byte, inputBacklog)
	stdin := &lineReader{lines: s.input}
	s.say(input.Prompt, input.Literal)
	if input.Closed {
		s.closeInput()
	}
	return stdin
}

func (c *conversation) say(message string, literal bool) {
	c.turn = uuid.NewString()
	c.input <- stream.UserLine(c.turn, message, literal)
}

func (c *conversation) closeInput() {
	if c.input != nil {
		close(c.input)
		c.input = nil
	}
}

// followTurn notes what an event says of the current message, or of an interrupt.
func (s *session) followTurn(e *stream.Event) {
	isOurs := e.Type == stream.TypeLifecycle && e.Command == s.turn
	started := isOurs && e.State == "started"
	answered := s.summary.Answers > s.answers || (isOurs && e.State == "completed")

	if s.unconfirmed != nil && (started || answered) {
		s.box.Confirm(s.unconfirmed)
		s.unconfirmed = nil
	}
	if answered {
		s.turn = ""
		s.answers = s.summary.Answers
	}
	if ack := s.interrupts[e.Response.RequestID]; ack != nil && len(ack) == 0 {
		ack <- e.Response.OK()
	}
}

// converse starts the next turn once the last has ended, or closes the input when
// nothing is left to say.
func (s *session) converse() {
	sum := s.summary
	inTurn := s.turn != "" || sum.InTurn
	if s.input == nil {
		return
	}
	if s.box == nil {
		if !inTurn && (sum.Wakeup.IsZero() || sum.Problem != nil) {
			s.closeInput()
		}
		return
	}

	if inTurn || len(s.interrupts) > 0 {
		s.box.Busy()
		return
	}
	if sum.Problem != nil || sum.Replies >= s.job.MaxTurns {
		s.box.Refuse()
		s.closeInput()
		return
	}

	s.unconfirmed = s.box.Take()
	if s.unconfirmed != nil {
		sum.Interrupting = false
		sum.Finish = nil
		s.say(s.unconfirmed.Content, true)
		return
	}
	if sum.Background == 0 && sum.Wakeup.IsZero() && s.box.Finish() {
		s.closeInput()
	}
}

func (s *session) Interrupt(accept func() error) error {
	id := uuid.NewString()
	ack, err := s.sendInterrupt(id, accept)
	if err != nil {
		return err
	}

	acknowledged := false
	select {
	case acknowledged = <-ack:
	case <-time.After(inbox.StallLimit):
	}

	s.mu.Lock()
	delete(s.interrupts, id)
	s.mu.Unlock()
	s.run.Wake()

	if !acknowledged {
		return fmt.Errorf("%s did not acknowledge the interrupt; the message stays queued for the end of the turn",
			s.program.Name())
	}
	return nil
}

func (s *session) sendInterrupt(id string, accept func() error) (<-chan bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	if s.input == nil {
		return nil, inbox.ErrEnded
	}
	if len(s.input) >= inputBacklog-1 { // the last place is for the next message
		return nil, fmt.Errorf("%s is not reading its input; stop the run instead", s.program.Name())
	}
	if err := accept(); err != nil {
		return nil, err
	}

	ack := make(chan bool, 1)
	s.interrupts[id] = ack
	s.summary.Interrupting = true
	s.input <- stream.ControlLine(id, stream.Interrupt)
	return ack, nil
}

// endConversation closes the input, and fails the interrupts that the child has not acknowledged.
func (c *conversation) endConversation() {
	c.closeInput()
	for _, ack := range c.interrupts {
		if len(ack) == 0 {
			ack <- false
		}
	}
}

// lineReader reads from a channel, so that sending never waits for the child.
type lineReader struct {
	lines <-chan []byte
	rest  []byte
}

func (r *lineReader) Read(p []byte) (int, error) {
	if len(r.rest) == 0 {
		line, open := <-r.lines
		if !open {
			return 0, io.EOF
		}
		r.rest = line
	}

	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
