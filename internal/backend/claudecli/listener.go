package claudecli

import (
	"cmp"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stream"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

// listener gathers a session's events, and puts them into the backend's words.
type listener struct {
	*agent
	summary stream.Summary

	// usage is the latest news of the subscription, and limit the event that brought it.
	usage *preflight.Observation
	limit *stream.RateLimit
}

func newListener(a *agent) listener {
	return listener{agent: a, summary: stream.Summary{Secrets: a.job.Secrets}}
}

func (l *listener) state() backend.State {
	s := &l.summary
	state := backend.State{
		SessionID:      s.SessionID,
		Version:        s.Version,
		Model:          s.Model,
		PermissionMode: s.PermissionMode,
		FailedServers:  s.FailedServers(),
		Warnings:       s.Warnings,
		Unfit:          CheckVersion(s.Version),

		Replies: s.Replies,
		Turns:   s.Turns,
		Tool:    s.Tool,
		Failed:  s.Problem != nil,

		Reply:      s.Reply,
		Structured: s.Structured,
		Denials:    s.Denials,

		Usage:   l.latestUsage(),
		Overage: s.Overage,
		Spending: backend.Spending{
			Tokens:        s.Tokens(),
			APIDurationMS: s.APIDurationMS,
			SessionUSD:    s.CostUSD,
			Unpriced:      s.Unpriced,
			UnreportedUSD: s.UnreportedUSD,
			Began:         s.Began(),
			InTurn:        s.InTurn,
		},
	}
	if s.Metered() {
		state.KeySource = s.APIKeySource
	}
	return state
}

func (l *listener) latestUsage() *preflight.Observation {
	seen := observe(&l.summary)
	wasExhausted := l.usage != nil && l.usage.Exhausted
	if l.summary.RateLimit != l.limit || seen.Exhausted != wasExhausted {
		l.limit = l.summary.RateLimit
		l.usage = &seen
	}
	return l.usage
}

// cutShort is why a session did not finish its work. unfinished describes one that
// ended in the middle of it, and is nil otherwise.
func (l *listener) cutShort(exitCode int, unfinished *fault.Error) *fault.Error {
	const signals = 32
	signal := exitCode - fault.ExitSignalBase

	switch {
	case l.summary.Problem != nil:
		return l.route.Advise(l.summary.Problem)
	case unfinished != nil && signal > 0 && signal < signals: // also when it caught the signal itself
		return fault.New(fault.Signal, "claude was ended by signal %d before its result", signal)
	}
	return unfinished
}

// denied explains the session's denials, or is nil.
func (l *listener) denied(stderr string) *fault.Error {
	mode := cmp.Or(text.Line(l.summary.PermissionMode, job.MaxLabel), l.job.PermissionMode)
	return denialAdvice{job: &l.job, mode: mode}.explain(l.summary.Denials, stderr)
}
