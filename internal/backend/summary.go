package backend

import (
	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// StateOf is what the events of any program say. A backend adds what only its own does.
func StateOf(s *stream.Summary) State {
	return State{
		SessionID:      s.SessionID,
		Model:          s.Model,
		PermissionMode: s.PermissionMode,
		FailedServers:  s.FailedServers(),
		Warnings:       s.Warnings,

		Replies: s.Replies,
		Turns:   s.Turns,
		Tool:    s.Tool,
		Failed:  s.Problem != nil,

		Reply:      s.Reply,
		Structured: s.Structured,
		Denials:    s.Denials,
	}
}

// Unfinished returns why a program that ended in the middle of its work did so: by a
// signal, also one that it caught itself, or else as otherwise says.
func Unfinished(program string, exitCode int, otherwise *fault.Error) *fault.Error {
	const signals = 32
	if signal := exitCode - fault.ExitSignalBase; signal > 0 && signal < signals {
		return fault.New(fault.Signal, "%s was ended by signal %d before its result", program, signal)
	}
	return otherwise
}
