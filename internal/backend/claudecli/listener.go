package claudecli

import (
	"cmp"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

// listener gathers a session's events, and converts them to a backend.State.
type listener struct {
	*agent
	summary stream.Summary
	// earlier is the conversation that the session resumes.
	earlier job.Conversation

	// usage is the latest reading of the subscription's usage, and limit is the event that it came from.
	usage *preflight.Observation
	limit *stream.RateLimit
}

func newListener(a *agent) listener {
	return listener{agent: a, earlier: a.job.Conversation, summary: stream.Summary{Secrets: a.job.Secrets}}
}

func (l *listener) state() backend.State {
	s := &l.summary
	state := backend.StateOf(s)
	state.Version = s.Version
	state.Unfit = CheckVersion(s.Version)
	state.Warnings = claudeSays(s.Warnings)
	state.Usage = l.latestUsage()
	state.Overage = s.Overage
	if l.job.ExpectFinish {
		state.Finish = s.Finish
	}

	state.Spending = ownSpending(s, l.earlier)
	state.ForgotEarlierCost = state.Spending.ReportedUSD > 0 && !totalIncludes(s, l.earlier)
	if s.Metered() {
		state.KeySource = s.APIKeySource
	}
	return state
}

func claudeSays(messages []string) (warnings []string) {
	for _, message := range messages {
		warnings = append(warnings, "claude says: "+message)
	}
	return warnings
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

// denied explains the session's denials, or is nil.
func (l *listener) denied(stderr string) *fault.Error {
	mode := cmp.Or(text.Line(l.summary.PermissionMode, job.MaxLabel), l.job.PermissionMode)
	return denialAdvice{job: &l.job, mode: mode}.explain(l.summary.Denials, stderr)
}
