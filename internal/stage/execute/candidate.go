package execute

import (
	"cmp"
	"context"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// commit makes the candidate of a run on a branch. It returns why the change cannot land, or nil.
func (s *supervisor) commit(ctx context.Context, work backend.State) *fault.Error {
	if s.spec.Branch == "" {
		return nil
	}
	ctx, cancel := workspace.Lenient(ctx, s.spec.Timeout)
	defer cancel()

	result := evidence.FirstFailure(ctx, s.checks.Landing, work)
	if result.Problem != nil {
		s.latest.feedback = s.spec.Secrets.Mask(result.Feedback)
		return result.Problem
	}
	task := s.spec.Secrets.Mask(cmp.Or(s.spec.Brief, s.spec.Prompt))
	return gitFault("cannot commit the change", s.space.Commit(ctx, task))
}

// test makes the run's tests. blind is why git could not do its part.
func (s *supervisor) test(ctx context.Context, work backend.State) (failure, blind *fault.Error) {
	if s.spec.Branch == "" {
		failure = s.failedTest(ctx, work)
		return failure, s.look(ctx, s.spec.Timeout, (*workspace.Workspace).LookAfterTests)
	}

	var result evidence.Result
	setUp := func() bool {
		result = s.setUpAgain(ctx)
		return result.Problem == nil
	}
	test := func() { result = evidence.FirstFailure(ctx, s.checks.Tests, work) }
	if err := s.space.InFreshTree(ctx, s.spec.Timeout, setUp, test); err != nil {
		return nil, gitFault("cannot check the change out", err)
	}

	s.row.setTestOutput(result.Output)
	if result.Problem == nil || ctx.Err() != nil {
		return result.Problem, nil
	}
	limited, cancel := workspace.Lenient(ctx, s.timeLeft())
	defer cancel()
	result = evidence.WithOmitted(limited, s.space, result)
	s.latest.feedback = s.spec.Secrets.Mask(result.Feedback)
	return result.Problem, nil
}

// setUpAgain runs --setup in a fresh tree, as it ran before the session. A failure now counts against the change.
func (s *supervisor) setUpAgain(ctx context.Context) evidence.Result {
	if s.beforeSetup.Setup == "" {
		return evidence.Result{}
	}
	err := s.executor.setUp(ctx, s.beforeSetup)
	if err == nil {
		return evidence.Result{}
	}
	return evidence.Result{
		Problem:  fault.New(fault.Verify, "on a fresh checkout of the change, %v", err),
		Feedback: "Your work was checked out afresh, and the project's set-up failed there: " + err.Error(),
	}
}

func (s *supervisor) timeLeft() time.Duration { return time.Until(s.deadline) }
