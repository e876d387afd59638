package claudecli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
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

// oneShot is the session of claude -p.
type oneShot struct {
	*child
	run backend.Run
	// streamed is true if the CLI reads its input as a stream of messages.
	streamed bool

	splitter   stream.Splitter
	eventLog   *registry.Log
	stderrLog  *registry.Log
	stderrTail *supervise.Tail

	started time.Time
	// lastHeard is when the CLI last printed, as a time.Duration since it started.
	lastHeard atomic.Int64
	// exitTime is how long its hooks may keep it up after its last result.
	exitTime func() time.Duration

	// mu guards what the CLI's output and an interrupt also touch.
	mu sync.Mutex
	listener
	conversation
}

func openOneShot(a *agent, run backend.Run) (backend.Session, error) {
	options := a.options(run.BudgetUSD)
	c, err := newChild(a, run, options)
	if err != nil {
		return nil, err
	}

	s := &oneShot{
		child:      c,
		run:        run,
		streamed:   options.StreamInput,
		eventLog:   run.Registry.Log(a.job.ID, registry.EventsFile, a.job.Secrets),
		stderrLog:  run.Registry.Log(a.job.ID, registry.StderrFile, a.job.Secrets),
		stderrTail: supervise.NewTail(a.job.Secrets),
		listener:   newListener(a),
	}
	s.splitter = stream.Splitter{Handle: s.handle, Wants: stream.Summarized}
	s.exitTime = sync.OnceValue(func() time.Duration {
		return settings.ExitTime(a.route.Env, a.overlay.Settings, a.route.sources(a.job.Cwd)) // as they are by then
	})

	s.spec.Stdin = s.openInput()
	s.spec.Stdout = s
	s.spec.Stderr = io.MultiWriter(s.stderrLog, s.stderrTail)
	return s, nil
}

func (s *oneShot) Start(_ context.Context, box *inbox.Box) error {
	s.box = box
	s.started = time.Now()
	if err := s.start(); err != nil {
		return err
	}

	// There is time for these while the CLI loads.
	s.eventLog.Create()
	stream.WarmUp()
	return nil
}

// Write takes the CLI's stdout.
func (s *oneShot) Write(p []byte) (int, error) {
	s.lastHeard.Store(int64(time.Since(s.started)))
	_, _ = s.eventLog.Write(p) // a Log keeps its error for later
	return s.splitter.Write(p)
}

func (s *oneShot) handle(e *stream.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.summary.Add(e)
	s.followTurn(e)
	s.run.Wake()
}

func (s *oneShot) State() backend.State {
	s.mu.Lock()
	defer s.mu.Unlock()

	state := s.state()
	if s.process != nil {
		state.PID = s.process.PID
	}
	return state
}

func (s *oneShot) Step(context.Context) (bool, *fault.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.converse()

	sum := &s.summary
	silent := time.Since(s.started) - time.Duration(s.lastHeard.Load())
	answered := sum.Answers > 0 && !sum.InTurn && sum.Background == 0
	awaitsWakeup := s.turn == "" && !sum.Wakeup.IsZero()

	switch {
	// The CLI counts turns afresh for each message, and callbacks must not buy more.
	case s.box != nil && sum.Answers > 0 && sum.InTurn && sum.Replies > s.job.MaxTurns:
		return true, fault.New(fault.MaxTurns, "the run and its callbacks used all %d turns; raise --max-turns",
			s.job.MaxTurns)
	case answered && (s.input == nil || awaitsWakeup):
		return s.afterResult(silent)
	case silent > s.job.IdleTimeout:
		return true, fault.New(fault.Idle,
			"claude printed nothing for %s; raise --idle-timeout if its tools take that long",
			text.Span(s.job.IdleTimeout))
	}
	return false, nil
}

// afterResult decides about a CLI that has answered and is still up. What it has
// pending is waited for, within the deadline. If it merely lingers, it is stopped.
func (s *oneShot) afterResult(silent time.Duration) (done bool, problem *fault.Error) {
	grace := min(lingerGrace, s.job.IdleTimeout)
	if silent <= grace {
		return false, nil
	}

	if due := s.summary.Wakeup; !due.IsZero() {
		if due.After(s.started.Add(s.job.Timeout)) {
			return true, fault.New(fault.Timeout, "the model asked to go on in %s, which is past the deadline",
				text.Span(time.Until(due))).
				Try("raise --timeout, or pass --disallowed-tools ScheduleWakeup")
		}
		// Its silence counts from when it should have woken, by the wall clock.
		silent = min(silent, time.Since(due.Add(stream.WakeupSlack).Round(0)))
	}

	if silent <= grace+s.exitTime() {
		return false, nil
	}
	s.run.Note("claude stayed up after its result, and was stopped")
	return true, nil
}

func (s *oneShot) Stop(grace time.Duration) backend.End {
	exitCode := s.stop(grace)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.endConversation()
	if err := s.eventLog.Close(); err != nil {
		s.run.Note(fmt.Sprint("the event log is incomplete: ", err))
	}
	if s.splitter.Overflowed && s.summary.Problem == nil {
		s.summary.Problem = fault.New(fault.NoResult,
			"claude's result is over the limit of %s; have the job write a file instead",
			text.Size(stream.MaxResult))
	}

	stderr := s.stderrTail.String()
	end := backend.End{
		State:    s.state(),
		ExitCode: exitCode,
		CutShort: s.cutShort(exitCode, s.unfinished(exitCode, stderr)),
		Silent:   s.summary.Results == 0,
		Stderr:   stderr,
	}
	end.Denied = s.denied(stderr)
	end.Warnings = slices.Concat(stderrWarnings(end), end.Warnings)
	end.Diagnose = func(ctx context.Context) *fault.Error { return s.diagnose(ctx, end) }
	return end
}

func (s *oneShot) unfinished(exitCode int, stderr string) *fault.Error {
	sum := &s.summary
	if sum.Answers > 0 && !sum.InTurn && !sum.Aborted {
		return nil
	}
	said := cmp.Or(stream.LastMessage(stderr), "it said nothing on stderr")
	return fault.New(fault.NoResult, "claude ended without a result (exit %d): %s", exitCode, said)
}

// stderrWarnings are the CLI's messages, less a last one that the run's hint quotes.
func stderrWarnings(end backend.End) []string {
	said := stream.Messages(end.Stderr)
	failed := end.ExitCode != 0 && end.ExitCode < fault.ExitSignalBase
	if len(said) > 0 && end.Silent && failed {
		return said[:len(said)-1]
	}
	return said
}

func (s *oneShot) diagnose(ctx context.Context, end backend.End) *fault.Error {
	if end.ExitCode != 0 && end.Stderr != "" { // an old CLI may have failed on one of our flags
		if tooOld := s.route.tooOld(ctx, &s.summary); tooOld != nil {
			return tooOld
		}
	}
	return s.missedWakeup()
}

// missedWakeup judges a CLI that ended before a wake-up. That is the run's fault
// only if plain claude -p would have waited, and our form of input kept it from that.
func (s *oneShot) missedWakeup() *fault.Error {
	if s.summary.Problem != nil || !s.summary.Wakeup.After(time.Now()) {
		return nil
	}

	const missed = "the model asked to go on later, but claude ended without waiting for that"
	if s.streamed {
		return fault.New(fault.NoResult, missed).Try("pass --disallowed-tools ScheduleWakeup")
	}
	s.run.Note(missed)
	return nil
}

func (s *oneShot) Close() {
	s.eventLog.Close()
	s.stderrLog.Close()
	s.close()
}
