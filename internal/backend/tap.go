package backend

import (
	"cmp"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Tap takes a child's output. It keeps the logs, and gives each event to a handler.
type Tap struct {
	run        Run
	splitter   stream.Splitter
	eventLog   *registry.Log
	stderrLog  *registry.Log
	stderrTail *supervise.Tail

	Started time.Time
	// lastHeard is when the child last printed, as a time.Duration since Started.
	lastHeard atomic.Int64
}

// NewTap returns a Tap that logs to the run's folder. It creates no file yet. The caller must call Close.
func NewTap(j *job.Job, run Run, events stream.Splitter) *Tap {
	eventsFile := registry.EventsFile
	if j.IsApart {
		eventsFile = registry.ReviewFile
	}
	return &Tap{
		run:        run,
		splitter:   events,
		eventLog:   run.Registry.Log(j.ID, eventsFile, j.Secrets).Appending(),
		stderrLog:  run.Registry.Log(j.ID, registry.StderrFile, j.Secrets).Appending(),
		stderrTail: supervise.NewTail(j.Secrets),
	}
}

// Start spawns the child.
func (t *Tap) Start(child *Child) error {
	t.Started = time.Now()
	return child.Spawn()
}

// Write takes the child's stdout.
func (t *Tap) Write(p []byte) (int, error) {
	t.ResetIdle()
	_, _ = t.eventLog.Write(p) // a Log keeps its error for later
	return t.splitter.Write(p)
}

// Stderr returns the writer for the child's stderr.
func (t *Tap) Stderr() io.Writer { return io.MultiWriter(t.stderrLog, t.stderrTail) }

// ResetIdle resets Silence to zero, as if the child had just printed.
func (t *Tap) ResetIdle() { t.lastHeard.Store(int64(time.Since(t.Started))) }

// Silence is how long the child has printed nothing.
func (t *Tap) Silence() time.Duration {
	return time.Since(t.Started) - time.Duration(t.lastHeard.Load())
}

// End reports how the child ended, as far as its output tells. Call it after the child has exited.
func (t *Tap) End(program string, summary *stream.Summary, exitCode int) End {
	if err := t.eventLog.Close(); err != nil {
		t.run.Note(fmt.Sprint("the event log is incomplete: ", err))
	}
	if t.splitter.Overflowed && summary.Problem == nil {
		summary.Problem = fault.New(fault.NoResult,
			"%s's result is over the limit of %s; have the job write a file instead",
			program, text.Size(stream.MaxResult))
	}

	end := End{ExitCode: exitCode, CutShort: summary.Problem, Silent: summary.Results == 0, Stderr: t.stderrTail.String()}
	answered := summary.Answers > 0 && !summary.InTurn && !summary.Aborted
	if end.CutShort == nil && !answered {
		said := cmp.Or(stream.LastMessage(end.Stderr), "it said nothing on stderr")
		silent := fault.New(fault.NoResult, "%s ended without a result (exit %d): %s", program, exitCode, said)
		end.CutShort = Unfinished(program, exitCode, silent)
	}
	return end
}

// Close closes the logs.
func (t *Tap) Close() {
	t.eventLog.Close()
	t.stderrLog.Close()
}

// Idle returns the error for a program that has been silent for longer than limit.
func Idle(program string, limit time.Duration) *fault.Error {
	return fault.New(fault.Idle, "%s printed nothing for %s; raise --idle-timeout if its tools take that long",
		program, text.Span(limit))
}
