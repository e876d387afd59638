package claudecli

import (
	"cmp"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

// listener gathers a session's events, and converts them to a backend.State.
type listener struct {
	*agent
	summary stream.Summary
	budget  meter.Budget
	// earlier is the conversation that the session resumes.
	earlier job.Conversation

	// usage is the latest reading of the subscription's usage, and limit is the event that it came from.
	usage *preflight.Observation
	limit *stream.RateLimit
}

func newListener(a *agent, budget meter.Budget) listener {
	summary := stream.Summary{Secrets: a.job.Secrets, Tariff: a.tariff}
	return listener{agent: a, budget: budget, earlier: a.job.Conversation, summary: summary}
}

func (l *listener) state() backend.State {
	s := &l.summary
	state := backend.StateOf(s)
	state.Version = s.Version
	state.Unfit = CheckVersion(s.Version)
	state.Warnings = claudeSays(s.Warnings)
	state.Usage = l.latestUsage()
	state.Overage = s.Overage
	state.Finish = s.Finish

	state.Spending = ownSpending(s, l.earlier)
	state.ForgotEarlierCost = state.Spending.ReportedUSD > 0 && !totalIncludes(s, l.earlier)
	// If the CLI takes no prices, the budget is kept here, by the tokens that it shows.
	countsByOtherPrices := !l.route.takesPrices() && (l.tariff.Own != nil || s.UnreportedIsAssumed)
	if countsByOtherPrices && s.InTurn {
		state.Unfit = cmp.Or(state.Unfit, l.budget.Check(state.Spending, meter.Spending{}))
	}
	if s.BrokenGuard != "" && l.inside != nil {
		unguarded := fault.New(fault.Settings, "a hook that guards the run's tools failed in the sandbox: %s", s.BrokenGuard)
		state.Unfit = cmp.Or(state.Unfit, unguarded.Try("show it what it needs with --allow-read, or confine.allow_read"))
	}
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
	return l.advice().explain(l.summary.Denials, stderr)
}

func (l *listener) advice() denialAdvice {
	mode := cmp.Or(text.Line(l.summary.PermissionMode, job.MaxLabel), l.job.PermissionMode)
	return denialAdvice{job: &l.job, mode: mode}
}

// withCalls adds to the end of a one-shot session what came of the model's calls.
func (l *listener) withCalls(end backend.End) backend.End {
	s := &l.summary
	advice := l.advice()
	unallowed := advice.wantingRules(s.Denials)
	end.Denied = l.denied(end.Stderr)
	end.Unallowed = advice.explain(unallowed, end.Stderr)

	if len(s.Calls.Edited()) == 0 {
		isOther := func(d registry.Denial) bool { return !slices.Contains(stream.EditTools, d.Tool) }
		end.NoEdit = advice.explain(slices.DeleteFunc(unallowed, isOther), end.Stderr)
	}

	// A fake does its work without reporting a call. A wrapper's version shows only in what it prints.
	b := l.route.build
	isReal := b.Version != "" || (!b.Native && !b.Fake && s.Commands != nil)
	workedUnseen := s.Turns == 0 && end.Spending.USD() > 0 // an old CLI shows no call of a skill that forks
	end.OnlyRead = isReal && s.Calls.Actions == 0 && !workedUnseen
	end.Edited = s.Calls.Edited()
	return end
}
