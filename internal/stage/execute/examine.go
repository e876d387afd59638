package execute

import (
	"cmp"
	"context"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/judge"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// maxPause is the longest that an idle worker's checks are left unmade.
const maxPause = 5 * time.Minute

// examine has the checks report on a session that has ended.
func (s *supervisor) examine(ctx context.Context, end backend.End, stopped *fault.Error) judge.Facts {
	s.latest = findings{moved: s.progress.filesMoved(ctx)}
	if blind := s.look(ctx, s.timeLeft(), (*workspace.Workspace).Look); blind != nil {
		s.row.setChecked()
		return judge.Facts{
			OutOfBounds: cmp.Or(s.outOfBounds(ctx, end.State), unlessStop(blind)),
			Stopped:     cmp.Or(stopped, blind),
			Missing:     blind,
		}
	}

	facts := judge.Facts{
		DeclaresEvidence: len(s.checks.Evidence) > 0,
		ExpectReply:      s.spec.RestsOnItsWord(),
		FailOn:           s.spec.FailOn,
		Stopped:          stopped,
		CutShort:         end.CutShort,
		Denied:           end.Denied,
		OutOfBounds:      s.outOfBounds(ctx, end.State),
		Missing:          s.missingEvidence(ctx, end.State),
	}
	s.row.setChecked()
	if judge.Judge(facts).Status != registry.Completed {
		return facts // no test could make up for that
	}

	// If they passed now, that would be by chance, or thanks to what they left last time.
	if s.standsStill() && s.progress.tests.failure != nil {
		facts.TestFailed = s.progress.tests.failure
		s.latest = findings{tests: testResult{made: true}, feedback: facts.TestFailed.Message}
		s.row.setTestOutput(s.progress.output)
		return facts
	}

	facts.CannotLand = s.commit(ctx, end.State)
	if facts.CannotLand == nil && !s.proof.tested && len(s.checks.Tests) > 0 {
		var blind *fault.Error
		facts.TestFailed, blind = s.test(ctx, end.State)
		s.latest.tests = testResult{made: true, failure: facts.TestFailed}
		facts.OutOfBounds = cmp.Or(s.outOfBounds(ctx, end.State), unlessStop(blind))
		facts.StoppedLate = blind
	}
	if ctx.Err() != nil {
		facts.StoppedLate = fault.Of(ctx)
		return facts
	}
	if facts.TestFailed == nil && len(s.checks.Tests) > 0 {
		facts.Undone = s.missingEvidence(ctx, end.State)
	}
	return facts
}

// unlessStop is nil for a deadline or a signal, which has a status of its own.
func unlessStop(cause *fault.Error) *fault.Error {
	if cause == nil || judge.StatusOf(cause) != registry.Incomplete {
		return nil
	}
	return cause
}

func (s *supervisor) outOfBounds(ctx context.Context, work backend.State) *fault.Error {
	return evidence.FirstFailure(ctx, s.checks.Bounds, work).Problem
}

func (s *supervisor) missingEvidence(ctx context.Context, work backend.State) *fault.Error {
	return s.firstFailure(ctx, s.checks.Evidence, work).Problem
}

// firstFailure also keeps what the model would be told of it.
func (s *supervisor) firstFailure(ctx context.Context, checks []evidence.Check, work backend.State) evidence.Result {
	result := evidence.FirstFailure(ctx, checks, work)
	if result.Problem != nil {
		s.latest.feedback = s.spec.Secrets.Mask(cmp.Or(result.Feedback, result.Problem.Message))
	}
	return result
}

func (s *supervisor) failedTest(ctx context.Context, work backend.State) *fault.Error {
	result := s.firstFailure(ctx, s.checks.Tests, work)
	s.row.setTestOutput(result.Output)
	return result.Problem
}

// proof is how far a background worker is from being proven. Its checks are made
// after each reply, and then ever less often.
type proof struct {
	// lacking is why they last failed.
	lacking string
	// tested is true once its tests have passed, so that they are not made again.
	tested bool

	replies int
	pause   time.Duration
	next    time.Time
}

// isProven reports whether a background worker is done.
func (s *supervisor) isProven(ctx context.Context, state backend.State) bool {
	if !state.Settled || len(s.checks.Evidence) == 0 || !s.proof.isDue(state.Replies) {
		return false
	}
	if state.Failed { // it ends unproven: nobody is there to prompt it again
		return s.box.Finish()
	}

	lacking := s.missingEvidence(ctx, state)
	if lacking != nil {
		lacking = cmp.Or(state.Denied, lacking)
	} else {
		lacking = s.failedTest(ctx, state)
	}
	if lacking != nil {
		s.proof.lacking = s.spec.Secrets.Mask(lacking.Message)
		s.proof.next = time.Now().Add(s.proof.pause)
		return false
	}

	s.proof.tested = s.box.Finish() // false if a message has come meanwhile
	return s.proof.tested
}

// explainStop says what a worker lacked if it sat idle until its deadline, since more time would not have helped.
func (s *supervisor) explainStop(cause *fault.Error) *fault.Error {
	if cause.Reason != fault.Timeout || s.proof.lacking == "" || !s.session.State().Idle {
		return cause
	}
	return fault.New(fault.Timeout, "the run passed its deadline of %s, idle and not proven: %s",
		text.Span(s.spec.Timeout), s.proof.lacking)
}

// isDue reports whether it is time for the checks, and if so sets the pause after them.
func (p *proof) isDue(replies int) bool {
	switch {
	case replies != p.replies:
		p.replies = replies
		p.pause = time.Second
	case time.Now().Before(p.next):
		return false
	default:
		p.pause = min(2*p.pause, maxPause)
	}
	return true
}

// annotate says of an idle worker what its proof lacks.
func (p *proof) annotate(state backend.State) backend.State {
	if state.Attention == "" && state.Idle && p.lacking != "" {
		state.Attention = "idle, and not proven: " + p.lacking
	}
	return state
}
