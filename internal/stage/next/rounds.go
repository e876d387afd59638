package next

import (
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/judge"
)

// maxIdleRounds is how many rounds in a row may land nothing.
const maxIdleRounds = 2

// Round is what AfterRound needs to know of one round.
type Round struct {
	Verdict   judge.Verdict
	HasLanded bool
	// IsDone is true if --done-when passes on the branch, or without that flag if the model has said that nothing is left.
	IsDone bool
}

// AfterRound decides whether a run with rounds is over, and if so gives the run's verdict. history must not be empty.
func AfterRound(history []Round, most int) (verdict judge.Verdict, isOver bool) {
	last := history[len(history)-1]
	verdict = last.Verdict
	hasFailed := verdict.Status != registry.Completed
	recent := history[max(0, len(history)-maxIdleRounds):]
	isStuck := len(recent) == maxIdleRounds && !slices.ContainsFunc(recent, func(r Round) bool { return r.HasLanded })

	switch {
	case last.IsDone && !hasFailed:
		return verdict, true
	case hasFailed && EndsAllRounds(verdict.Problem):
		return verdict, true
	case hasFailed && isStuck:
		verdict.Problem = after(verdict.Problem, "two rounds in a row committed nothing, and in the last")
		return verdict, true
	case len(history) < most && !isStuck:
		return verdict, false
	case hasFailed:
		verdict.Problem = after(verdict.Problem, "the work is not finished, and in the last round")
		return verdict, true
	}

	verdict.Status = registry.Incomplete
	verdict.Problem = fault.New(fault.Rounds, "the work is not finished after round %d", len(history)).
		Try("run the job again to continue on its branch, or raise --rounds")
	return verdict, true
}

// EndsAllRounds reports whether the problem of one round would be the next round's too.
func EndsAllRounds(problem *fault.Error) bool {
	lasting := []fault.Reason{fault.Signal, fault.Lease, fault.Auth, fault.Billing, fault.Budget, fault.Git, fault.Duplicate}
	return IsSpent(problem) || slices.Contains(lasting, problem.Reason)
}

func after(problem *fault.Error, context string) *fault.Error {
	longer := *problem
	longer.Message = context + ", " + problem.Message
	return &longer
}
