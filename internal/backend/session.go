package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

// Session is a run's program at work. Its methods are called in the order given
// here and from one goroutine, except for Interrupt.
type Session interface {
	// Start launches the program. From now on the session takes its messages from box, which is nil for a run without a
	// name. Call Stop even if Start fails.
	Start(ctx context.Context, box *inbox.Box) error
	// Confirm returns once the session is known to be up.
	Confirm(ctx context.Context) (Launch, error)

	// Exited is closed when the program has ended by itself. It may be nil.
	Exited() <-chan struct{}
	// Step hands the session its waiting messages. It ends the run by returning
	// done, with a problem unless all went well.
	Step(ctx context.Context) (done bool, problem *fault.Error)
	// State is what the session's events have said so far. It may be called at any time.
	State() State
	// Interrupt calls accept and stops the current turn, as one step.
	Interrupt(accept func() error) error

	// Stop ends the program and its descendants, by force after grace.
	Stop(grace time.Duration) End
	// Close frees what Open took, whether or not the session was started.
	Close()
}

// Launch describes a session that has started.
type Launch struct {
	Record registry.Row
	Argv   []string
	// Settings is a background session's settings file.
	Settings string
}

// String is the line that reports a background launch.
func (l Launch) String() string {
	row := l.Record
	return fmt.Sprintf("headless=1 pid=%d session-id=%s short-id=%s name=%s settings=%s argv=%s",
		row.WorkerPID, cmp.Or(row.SessionID, "-"), cmp.Or(row.ShortID, "-"), row.Name, l.Settings,
		text.Quote(l.Argv...))
}

// State is what a session has said so far. A field that has not been reported yet is zero.
type State struct {
	PID       int
	SessionID string
	// ShortID is a background session's handle.
	ShortID    string
	Transcript string

	Version        string
	Model          string
	PermissionMode string
	// KeySource names the API key that pays, if one does.
	KeySource string
	// FailedServers are the MCP servers that did not start.
	FailedServers []string
	Warnings      []string
	// Attention says why the session needs a person.
	Attention string
	// Unfit is why the program must be stopped, such as a version that is too old.
	Unfit *fault.Error

	// Replies counts the model's messages as they come. Turns is the program's own count.
	Replies int
	Turns   int
	// Tool is the tool that is running.
	Tool string
	// Idle is true of a worker that waits for input, and Settled if it has also answered every message.
	Idle    bool
	Settled bool
	// Failed is true once an error has cut a turn short.
	Failed bool

	Reply      string
	Structured json.RawMessage
	// Finish is how the model says its work on the latest message ended, if the model has a finish tool.
	Finish  *registry.Finish
	Denials []registry.Denial
	// Denied explains the denials, and how to allow them. It is set when Settled, and at the end.
	Denied *fault.Error
	// Unallowed is Denied for the calls that an allow rule would have let through. It is set at the end of a one-shot run.
	Unallowed *fault.Error
	// NoEdit is Unallowed for the edits, if none has succeeded.
	NoEdit *fault.Error
	// Edited are files that the model's edits have changed, as it named them. It is set at the end.
	Edited []string
	// OnlyRead is true if the model is known to have made no successful call that can change a file.
	OnlyRead bool

	// Spending covers this session alone, even if the session resumes a conversation.
	Spending meter.Spending
	// ForgotEarlierCost is true if a program that counts a conversation's earlier sessions again has not done so.
	// The next session is then told only of this session's cost.
	ForgotEarlierCost bool
	// Usage is the subscription's usage. Each new reading is a new pointer.
	Usage *preflight.Observation
	// Overage is true once any request was paid for as extra usage.
	Overage bool
}

// End is how a session ended.
type End struct {
	State
	ExitCode int
	// CutShort is why the session did not finish its work, as the session itself reports it.
	CutShort *fault.Error
	// Silent is true if the program gave no result at all. Stderr is then the only clue.
	Silent bool
	Stderr string
	// Lingers is true if the session could not be stopped, and so still counts against the cap.
	Lingers bool

	// Diagnose, if not nil, is called for a session that nobody stopped. It returns a problem that fails the run all
	// the same, or nil. It may run the program again.
	Diagnose func(ctx context.Context) *fault.Error
}

// Entry is one thing that happened in a run, as a person would read it.
type Entry struct {
	Who  string `json:"who"`
	Text string `json:"text"`
}

// String formats the entry. It indents later lines, so that no text can pass for another entry.
func (e Entry) String() string {
	return fmt.Sprintf("%-7s %s", e.Who, strings.ReplaceAll(strings.TrimSpace(e.Text), "\n", "\n        "))
}
