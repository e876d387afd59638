// Package judge turns the facts of an attempt into a status and a reason. It looks at
// nothing but its argument, and has no effects.
package judge

import (
	"cmp"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// Facts is all that decides a run's status. Each error is nil if it did not happen.
type Facts struct {
	// DeclaresEvidence is false only for a worker, or a call of the door.
	DeclaresEvidence bool
	// ExpectReply is true if the model's reply or finish is evidence. That evidence fails
	// unless the session ended well.
	ExpectReply bool
	// FailOn is what fails a run whose evidence holds.
	FailOn []string

	// OutOfBounds is a forbidden change that the run made.
	OutOfBounds *fault.Error
	// Stopped is why we ended the session.
	Stopped *fault.Error
	// CutShort is why the session did not finish its work, as the session reported.
	CutShort *fault.Error
	// Denied explains the tool calls that were denied.
	Denied *fault.Error
	// Unchecked is a denial for want of a rule, after which nothing vouches for the work.
	Unchecked *fault.Error
	// Missing is the first evidence that did not hold, or why it could not be checked.
	Missing *fault.Error

	// The remaining fields are set only for a run that is complete by the facts above.

	// StoppedLate is why we gave up after the session had ended.
	StoppedLate *fault.Error
	// CannotLand is why the run's branch cannot take its change.
	CannotLand *fault.Error
	// TestFailed is the first test that did not pass.
	TestFailed *fault.Error
	// Undone is evidence that no longer held after the tests.
	Undone *fault.Error
}

// Verdict is a run's result.
type Verdict struct {
	Status registry.Status
	// Problem is why the run is not complete. For a complete run, it is an error or denial that the caller accepts.
	Problem *fault.Error
	// Evidence is registry.Pass, Fail or Undeclared.
	Evidence string
}

// Judge returns the verdict on the facts. Of several causes it names the one that a user must fix first.
func Judge(f Facts) Verdict {
	evidence := judgeEvidence(f)
	verdict := func(status registry.Status, problem *fault.Error) Verdict {
		return Verdict{Status: status, Problem: problem, Evidence: evidence}
	}

	switch {
	case f.OutOfBounds != nil:
		return verdict(registry.Incomplete, f.OutOfBounds)
	case isStop(f.Stopped):
		return verdict(StatusOf(f.Stopped), f.Stopped)
	case f.Stopped == nil && f.CutShort != nil && f.CutShort.Reason == fault.Signal:
		return verdict(registry.Interrupted, f.CutShort)
	case isStop(f.Missing):
		return verdict(StatusOf(f.Missing), f.Missing)
	case evidence == registry.Fail && f.Undone == nil:
		return verdict(registry.ArtifactMissing, cmp.Or(f.Stopped, f.CutShort, f.Denied, f.Missing))

	case f.Stopped != nil:
		return verdict(registry.Incomplete, f.Stopped)
	case f.CutShort != nil && len(f.FailOn) > 0: // --fail-on denial implies --fail-on error
		return verdict(registry.Incomplete, f.CutShort)
	case f.Denied != nil && slices.Contains(f.FailOn, job.FailOnDenial):
		return verdict(registry.Incomplete, f.Denied)

	case f.Unchecked != nil && slices.Contains(f.FailOn, job.FailOnUnchecked):
		return verdict(registry.Incomplete, f.Unchecked)
	case f.StoppedLate != nil:
		return verdict(StatusOf(f.StoppedLate), f.StoppedLate)
	case f.CannotLand != nil:
		return verdict(StatusOf(f.CannotLand), f.CannotLand)
	case f.TestFailed != nil:
		return verdict(registry.VerifyFailed, f.TestFailed)
	case isStop(f.Undone):
		return verdict(StatusOf(f.Undone), f.Undone)
	case f.Undone != nil:
		undone := fault.New(fault.NoEvidence,
			"--verify passed, but removed or undid an artifact; a check must leave the work in place")
		return verdict(registry.ArtifactMissing, undone)
	}
	return verdict(registry.Completed, cmp.Or(f.CutShort, f.Denied))
}

func judgeEvidence(f Facts) string {
	endedBadly := cmp.Or(f.Stopped, f.CutShort, f.Denied) != nil
	switch {
	case f.Missing != nil, f.Undone != nil, f.ExpectReply && endedBadly:
		return registry.Fail
	case !f.DeclaresEvidence:
		return registry.Undeclared
	}
	return registry.Pass
}

// StatusOf is the status of a run that cause has ended.
func StatusOf(cause *fault.Error) registry.Status {
	switch cause.Reason {
	case fault.Timeout, fault.Idle:
		return registry.Timeout
	case fault.Signal, fault.Lease:
		return registry.Interrupted
	}
	return registry.Incomplete
}

// isStop reports whether cause is a deadline or a signal, which has a status of its own.
func isStop(cause *fault.Error) bool {
	return cause != nil && StatusOf(cause) != registry.Incomplete
}
