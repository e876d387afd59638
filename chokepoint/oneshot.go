package chokepoint

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stream"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// lingerGrace is how long a CLI that has given its result may stay.
const lingerGrace = 5 * time.Second

// oneShot is claude -p.
type oneShot struct {
	child
	r              *run
	stream         stream.Splitter
	events, stderr *registry.Log
	tail           *supervise.Tail
	exitTime       func() time.Duration
	heard          atomic.Int64 // when it last printed, as a time.Duration since the launch

	// A stream of input stays open for callbacks and wake-ups. Under r.mu:
	input   chan []byte // nil once closed
	turn    string      // the uuid of the message being answered, or ""
	answers int
	batch   *inbox.Batch
	acks    map[string]chan bool
}

func (r *run) newOneShot() (session, error) {
	options := r.options()
	c, err := r.newChild(options)
	if err != nil {
		return nil, err
	}
	s := &oneShot{child: c, r: r, tail: supervise.NewTail(r.secrets), acks: map[string]chan bool{}}
	s.events, s.stderr = r.host.Registry.Log(r.id, registry.EventsFile, r.secrets), r.host.Registry.Log(r.id, registry.StderrFile, r.secrets)
	r.onRelease(func() { s.events.Close(); s.stderr.Close() })
	s.exitTime = sync.OnceValue(func() time.Duration {
		return settings.ExitTime(r.route.ChildEnv, r.settings, r.route.Sources(r.req.Cwd)) // as they are by then
	})
	s.stream = stream.Splitter{Handle: s.handle, Wants: stream.Summarized}
	s.spec.Stdout, s.spec.Stderr = s, io.MultiWriter(s.stderr, s.tail)
	if s.spec.Stdin = strings.NewReader(r.prompt); options.StreamInput {
		s.turn = uuid.NewString()
		s.input = make(chan []byte, 16)
		s.input <- stream.UserLine(s.turn, r.prompt, r.literal())
		s.spec.Stdin = &lines{next: s.input}
	}
	// With its input closed the CLI waits for no wake-up, but a fake may read to the end before it answers.
	if r.req.Name == "" && r.route.Build.Version == "" {
		s.closeInput()
	}
	return s, nil
}

// lines reads from a channel, so that sending never waits for the CLI.
type lines struct {
	next <-chan []byte
	rest []byte
}

func (l *lines) Read(p []byte) (int, error) {
	if len(l.rest) == 0 {
		var open bool
		if l.rest, open = <-l.next; !open {
			return 0, io.EOF
		}
	}
	n := copy(p, l.rest)
	l.rest = l.rest[n:]
	return n, nil
}

func (s *oneShot) closeInput() {
	if s.input != nil {
		close(s.input)
		s.input = nil
	}
}

func (s *oneShot) start(context.Context) *Error {
	problem := s.launch(s.r)
	s.events.Create() // while the CLI loads
	return problem
}

// Write takes the CLI's stdout.
func (s *oneShot) Write(p []byte) (int, error) {
	s.heard.Store(int64(time.Since(s.r.started)))
	_, _ = s.events.Write(p) // a Log keeps its error for later
	return s.stream.Write(p)
}

func (s *oneShot) handle(e *stream.Event) {
	r := s.r
	r.mu.Lock()
	defer r.mu.Unlock()
	r.summary.Add(e)
	ours := e.Type == stream.TypeLifecycle && e.Command == s.turn
	answered := r.summary.Answers > s.answers || ours && e.State == "completed"
	if s.batch != nil && (answered || ours && e.State == "started") {
		r.box.Confirm(s.batch)
		s.batch = nil
	}
	if answered {
		s.turn, s.answers = "", r.summary.Answers
	}
	if ack := s.acks[e.Response.RequestID]; ack != nil && len(ack) == 0 {
		ack <- e.Response.OK()
	}
	r.rouse()
}

func (s *oneShot) step(context.Context) (bool, *Error) {
	r := s.r
	r.mu.Lock()
	defer r.mu.Unlock()
	sum, elapsed := &r.summary, time.Since(r.started)
	if r.OnProgress != nil {
		r.OnProgress(Progress{Elapsed: elapsed, Turn: sum.Replies, Tool: sum.Tool, CostUSD: *cmp.Or(sum.CostUSD, new(0.0))})
	}
	if s.input != nil && r.box != nil {
		s.deliver()
	} else if s.turn == "" && !sum.InTurn && (sum.Wakeup.IsZero() || sum.Problem != nil) {
		s.closeInput()
	}
	switch silent := elapsed - time.Duration(s.heard.Load()); {
	// The CLI counts turns afresh for each message, and callbacks must not buy more.
	case r.box != nil && sum.Answers > 0 && sum.InTurn && sum.Replies > r.req.MaxTurns:
		return true, fault.New(fault.MaxTurns, "the run and its callbacks used all %d turns; raise --max-turns", r.req.MaxTurns)
	case s.isSettled() && (s.input == nil || s.turn == "" && !sum.Wakeup.IsZero()):
		return s.afterResult(silent)
	case silent > r.req.IdleTimeout:
		return true, fault.New(fault.Idle, "claude printed nothing for %s; raise --idle-timeout if its tools take that long", text.Span(r.req.IdleTimeout))
	}
	return false, nil
}

// isSettled reports whether the CLI has answered, and is at work on nothing.
func (s *oneShot) isSettled() bool {
	sum := &s.r.summary
	return sum.Answers > 0 && !sum.InTurn && sum.Background == 0
}

// afterResult decides about a CLI that has answered and is still up. What it has
// pending is waited for, within the deadline. If it merely lingers, it is stopped.
func (s *oneShot) afterResult(silent time.Duration) (done bool, problem *Error) {
	r := s.r
	grace := min(lingerGrace, r.req.IdleTimeout)
	if silent <= grace {
		return false, nil
	}

	if due := r.summary.Wakeup; !due.IsZero() {
		if due.After(r.started.Add(r.req.Timeout)) {
			return true, fault.New(fault.Timeout, "the model asked to go on in %s, which is past the deadline; raise --timeout, or pass --disallowed-tools ScheduleWakeup",
				text.Span(time.Until(due)))
		}
		// Its silence counts from when it should have woken, by the wall clock.
		silent = min(silent, time.Since(due.Add(stream.WakeupSlack).Round(0)))
	}

	if silent <= grace+s.exitTime() {
		return false, nil
	}
	r.note("claude stayed up after its result, and was stopped")
	return true, nil
}

// deliver starts the next turn once the last has ended, or closes stdin when
// nothing is left to say. Messages wait here, not in the CLI, so that their
// order and fate are known and an interrupt cannot reach a later turn.
func (s *oneShot) deliver() {
	r, sum := s.r, &s.r.summary
	if s.turn != "" || sum.InTurn || len(s.acks) > 0 {
		r.box.Busy()
		return
	}
	if sum.Problem != nil || sum.Replies >= r.req.MaxTurns {
		r.box.Refuse()
		s.closeInput()
	} else if s.batch = r.box.Take(); s.batch != nil {
		s.turn, sum.Interrupting = uuid.NewString(), false
		s.input <- stream.UserLine(s.turn, s.batch.Content, true)
	} else if sum.Background == 0 && sum.Wakeup.IsZero() && r.box.Finish() {
		s.closeInput()
	}
}

func (s *oneShot) interrupt(accept func() error) error {
	r, id, ack := s.r, uuid.NewString(), make(chan bool, 1)
	r.mu.Lock()
	err := inbox.ErrEnded
	if len(s.input) >= cap(s.input)-1 && s.input != nil {
		err = errors.New("claude is not reading its input; stop the run instead")
	} else if s.input != nil {
		err = accept()
	}
	if err == nil {
		s.acks[id], r.summary.Interrupting = ack, true
		s.input <- stream.ControlLine(id, stream.Interrupt)
	}
	r.mu.Unlock()
	if err != nil {
		return err
	}
	acknowledged := false
	select {
	case acknowledged = <-ack:
	case <-time.After(inbox.StallLimit):
	}
	r.mu.Lock()
	delete(s.acks, id)
	r.mu.Unlock()
	if r.rouse(); !acknowledged {
		return errors.New("claude did not acknowledge the interrupt; the message stays queued for the end of the turn")
	}
	return nil
}

func (s *oneShot) stop(grace time.Duration) supervise.Exit {
	exit := s.end(grace)
	r := s.r
	r.mu.Lock()
	defer r.mu.Unlock()
	s.closeInput()
	for _, ack := range s.acks {
		if len(ack) == 0 {
			ack <- false
		}
	}
	if err := s.events.Close(); err != nil {
		r.note("the event log is incomplete: %v", err)
	}
	r.stderr = s.tail.String()
	said := stream.Messages(r.stderr)
	if len(said) > 0 && r.summary.Results == 0 && exit.Code != 0 && exit.Code < fault.ExitSignalBase {
		said = said[:len(said)-1] // the hint quotes the last
	}
	r.relay(said)

	if s.stream.Overflowed {
		tooLarge := fault.New(fault.NoResult, "claude's result is over the limit of %s; have the job write a file instead", text.Size(stream.MaxResult))
		r.summary.Problem = cmp.Or(r.summary.Problem, tooLarge)
	}
	return exit
}
