// Package oneshot is the session of a child that works through one prompt and its callbacks, and reports in the events
// of package stream. Both backends use it.
package oneshot

import (
	"bytes"
	"context"
	"io"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// lingerGrace is how long a child that has given its result may keep running.
const lingerGrace = 5 * time.Second

// Program is what a backend knows of its child. Its methods are called one at a time.
type Program interface {
	// Name is what messages call the child.
	Name() string
	// Summary gathers the child's events, and State is derived from them.
	Summary() *stream.Summary
	State() backend.State
	// ExitTime is how long the child may need to exit after its last result.
	ExitTime() time.Duration
	// Conclude adds what the backend can say of how the child ended.
	Conclude(end backend.End) backend.End
}

// Input is what the child reads on stdin.
type Input struct {
	// Preamble comes before all else.
	Preamble []byte
	Prompt   string
	// Streamed makes the prompt the first of a stream of messages. Literal and Closed apply only with Streamed.
	Streamed bool
	// Literal keeps the program from expanding anything in the prompt.
	Literal bool
	// Closed ends the stream after the prompt.
	Closed bool
}

type session struct {
	*backend.Child
	job     *job.Job
	run     backend.Run
	program Program
	tap     *backend.Tap

	// mu guards what the child's output and an interrupt also touch.
	mu      sync.Mutex
	summary *stream.Summary
	conversation
}

// Open returns the session of a child that has not been started.
func Open(
	ctx context.Context, j *job.Job, run backend.Run, child *backend.Child, program Program, input Input,
) (backend.Session, error) {
	s := &session{
		Child:   child,
		job:     j,
		run:     run,
		program: program,
		summary: program.Summary(),
	}
	s.tap = backend.NewTap(j, run, stream.Splitter{Handle: s.handle, Wants: stream.Summarized})

	s.Spec.Stdin = io.MultiReader(bytes.NewReader(input.Preamble), s.openInput(input))
	s.Spec.Stdout = s.tap
	s.Spec.Stderr = s.tap.Stderr()
	if err := s.Prepare(ctx, run.Launcher); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *session) Start(_ context.Context, box *inbox.Box) error {
	s.box = box
	return s.tap.Start(s.Child)
}

func (s *session) handle(e *stream.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.summary.Add(e)
	s.followTurn(e)
	s.run.Wake()
}

func (s *session) State() backend.State {
	s.mu.Lock()
	defer s.mu.Unlock()

	state := s.program.State()
	state.PID = s.PID()
	return state
}

func (s *session) Step(context.Context) (bool, *fault.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.converse()

	sum := s.summary
	silent := s.tap.Silence()
	answered := sum.Answers > 0 && !sum.InTurn && sum.Background == 0
	awaitsWakeup := s.turn == "" && !sum.Wakeup.IsZero()

	switch {
	// Claude Code counts turns afresh for each message, and callbacks must not buy more.
	case s.box != nil && sum.Answers > 0 && sum.InTurn && sum.Replies > s.job.MaxTurns:
		return true, fault.New(fault.MaxTurns, "the run and its callbacks used all %d turns; raise --max-turns",
			s.job.MaxTurns)
	case answered && (s.input == nil || awaitsWakeup):
		return s.afterResult(silent)
	case silent > s.job.IdleTimeout:
		return true, backend.Idle(s.program.Name(), s.job.IdleTimeout)
	}
	return false, nil
}

// afterResult decides about a child that has answered and is still up. A pending wake-up is waited for, within the
// deadline. A child that merely lingers is stopped.
func (s *session) afterResult(silent time.Duration) (done bool, problem *fault.Error) {
	grace := min(lingerGrace, s.job.IdleTimeout)
	if silent <= grace {
		return false, nil
	}

	if due := s.summary.Wakeup; !due.IsZero() {
		if due.After(s.tap.Started.Add(s.job.Timeout)) {
			return true, fault.New(fault.Timeout, "the model asked to go on in %s, which is past the deadline",
				text.Span(time.Until(due))).
				Try("raise --timeout, or pass --disallowed-tools ScheduleWakeup")
		}
		// Count the child's silence from when it should have woken, by the wall clock.
		silent = min(silent, time.Since(due.Add(stream.WakeupSlack).Round(0)))
	}

	if silent <= grace+s.program.ExitTime() {
		return false, nil
	}
	s.run.Note(s.program.Name() + " stayed up after its result, and was stopped")
	return true, nil
}

func (s *session) Stop(grace time.Duration) backend.End {
	exitCode := s.Terminate(grace)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.endConversation()

	end := s.tap.End(s.program.Name(), s.summary, exitCode)
	end.State = s.program.State()
	return s.program.Conclude(end)
}

func (s *session) Close() {
	s.Child.Close()
	s.tap.Close()
}
