package next

import (
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

const (
	// blindPause is the sleep for a bank that did not say when it resets.
	blindPause = time.Minute
	// resetMargin allows for a reset time that is in whole seconds.
	resetMargin = time.Second
)

// IsSpent reports whether a problem, which may be nil, ends when the bank resets.
func IsSpent(problem *fault.Error) bool {
	return problem != nil && slices.Contains([]fault.Reason{fault.Bank, fault.UsageLimit, fault.Overage}, problem.Reason)
}

// LiftsAt is when a problem ends by the wall clock, or a guess if the problem does not say.
func LiftsAt(problem *fault.Error, now time.Time) time.Time {
	if problem.RetryAt.Add(resetMargin).After(now) {
		return problem.RetryAt
	}
	return now.Add(blindPause - resetMargin).Round(0)
}

// Wake decides whether to wait out a spent bank or a server that is down, and when to try
// again. Runs, admission and batches all wait by this rule. problem may be nil.
func Wake(problem *fault.Error, until, now time.Time) (wake time.Time, waits bool) {
	willPass := IsSpent(problem) || (problem != nil && problem.Transient)
	if !willPass {
		return wake, false
	}
	wake = LiftsAt(problem, now).Add(resetMargin)
	return wake, !wake.After(until)
}
