package execute

import (
	"cmp"
	"context"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxPause is the longest that an idle worker goes unchecked.
const maxPause = 5 * time.Minute

// proof tracks whether a background worker has proven its work. The checks run after each
// reply, and then at growing intervals.
type proof struct {
	// lacking is why the checks last failed.
	lacking string
	// tested is true once the tests have passed, so that they are not run again.
	tested bool
	cost   meter.Spending

	replies int
	pause   time.Duration
	next    time.Time
}

// isProven reports whether a background worker is done.
func (p *proof) isProven(ctx context.Context, run *Run, box *inbox.Box, state backend.State) bool {
	if !state.Settled || len(run.Checks.Evidence) == 0 || !p.isDue(state.Replies) {
		return false
	}
	if state.Failed { // the worker ends unproven: nobody is there to prompt it again
		return box.Finish()
	}

	if lacking := p.check(ctx, run, state); lacking != nil {
		p.lacking = lacking.Message
		p.next = time.Now().Add(p.pause)
		return false
	}
	p.tested = box.Finish() // false if a message has come meanwhile
	return p.tested
}

func (p *proof) check(ctx context.Context, run *Run, state backend.State) *fault.Error {
	result := evidence.FirstFailure(ctx, run.Checks.Evidence, state)
	p.cost = p.cost.Plus(result.Spending)
	if result.Problem != nil {
		return cmp.Or(state.Denied, result.Problem)
	}

	result = evidence.FirstFailure(ctx, run.Checks.Tests, state)
	p.cost = p.cost.Plus(result.Spending)
	run.setTestOutput(result.Output)
	return result.Problem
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

// annotate adds to an idle worker's state why its checks last failed.
func (p *proof) annotate(state backend.State) backend.State {
	if state.Attention == "" && state.Idle && p.lacking != "" {
		state.Attention = "idle, and not proven: " + p.lacking
	}
	return state
}

// explainStop says what a worker lacked if it sat idle until its deadline, since more time would not have helped.
func (p *proof) explainStop(cause *fault.Error, state backend.State, timeout time.Duration) *fault.Error {
	if cause.Reason != fault.Timeout || p.lacking == "" || !state.Idle {
		return cause
	}
	return fault.New(fault.Timeout, "the run passed its deadline of %s, idle and not proven: %s",
		text.Span(timeout), p.lacking)
}
