package backend

import (
	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// StateOf returns the part of a State that every program's events report. Each backend adds the rest.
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

// Unfinished explains why a program ended in the middle of its work. If the exit code stands for a signal, even one
// that the program caught, the error names that signal. For any other code it returns otherwise.
func Unfinished(program string, exitCode int, otherwise *fault.Error) *fault.Error {
	const signals = 32
	if signal := exitCode - fault.ExitSignalBase; signal > 0 && signal < signals {
		return fault.New(fault.Signal, "%s was ended by signal %d before its result", program, signal)
	}
	return otherwise
}
