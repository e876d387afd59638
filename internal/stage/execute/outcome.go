package execute

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/judge"
)

// Terms are what one attempt is given.
type Terms struct {
	// Deadline counts only for a job with a timeout.
	Deadline time.Time
	// Earlier is the total of the attempts before this one, for the row and the progress line.
	Earlier Total
	// Baseline is how the last failed attempt left the files, or nil.
	Baseline *Baseline
	// Questioned is the end of the session before, if this session only asks the model how that one ended.
	Questioned *backend.End
}

// withEarlier adds to the end of a session what still counts of the sessions before it.
func (t Terms) withEarlier(end backend.End) backend.End {
	end.OnlyRead = end.OnlyRead && !t.Earlier.hasActed
	end.Unallowed = cmp.Or(end.Unallowed, t.Earlier.unallowed)
	if before := t.Questioned; before != nil {
		end.Reply = before.Reply
		end.Structured = before.Structured
		end.Denied = cmp.Or(before.Denied, end.Denied)
	}
	return end
}

// Outcome is what came of one attempt.
type Outcome struct {
	// Facts are what Judge needs.
	Facts judge.Facts
	End   backend.End
	// Feedback tells the model which check failed, or is "".
	Feedback string
	// Tested is true once the run's tests have been run.
	Tested bool
	// Unchanged is true if the files are still as in the baseline.
	Unchanged bool

	// checksCost is what the attempt's checks have spent.
	checksCost meter.Spending
	// filesMoved is true if a file of the baseline had changed when the session ended.
	filesMoved bool
}

// Spending is what the attempt has cost: its session and its checks.
func (o Outcome) Spending() meter.Spending { return o.End.Spending.Plus(o.checksCost) }

// check runs checks until one fails, and counts their cost.
func (o *Outcome) check(ctx context.Context, checks []evidence.Check) evidence.Result {
	result := evidence.FirstFailure(ctx, checks, o.End.State)
	o.checksCost = o.checksCost.Plus(result.Spending)
	return result
}

// checkWithFeedback is like check, and also stores what to tell the model about a failure.
func (o *Outcome) checkWithFeedback(ctx context.Context, checks []evidence.Check) evidence.Result {
	result := o.check(ctx, checks)
	if result.Problem != nil {
		o.takeFeedback(result)
	}
	return result
}

func (o *Outcome) takeFeedback(failure evidence.Result) {
	o.Feedback = cmp.Or(failure.Feedback, failure.Problem.Message)
	if failure.IsFinal {
		o.Feedback = ""
	}
}

// Total is the sum of a run's attempts.
type Total struct {
	Started time.Time
	Turns   int
	Replies int
	Denials []registry.Denial
	// Spending is what the sessions and the checks have cost.
	Spending meter.Spending
	// conversation is what the backend may count again when it resumes. It includes the runs before a follow-up.
	conversation meter.Spending
	// hasActed is true once a session may have changed a file. unallowed explains the latest denial for want of a rule.
	hasActed  bool
	unallowed *fault.Error
}

// NewTotal returns the total of a run that starts now.
func (r *Run) NewTotal() Total {
	earlier := r.Spec.Conversation
	return Total{
		Started:      time.Now(),
		conversation: meter.Spending{ReportedUSD: earlier.CostUSD, ReportedOutput: earlier.OutputTokens},
	}
}

// HasActed reports whether a session may have changed a file.
func (t Total) HasActed() bool { return t.hasActed }

// ForNextRound returns the total without what belongs to the conversation and the files of one round.
func (t Total) ForNextRound() Total {
	return Total{Started: t.Started, Turns: t.Turns, Replies: t.Replies, Denials: t.Denials, Spending: t.Spending}
}

// Plus adds an attempt.
func (t Total) Plus(o Outcome) Total {
	t.Turns += o.End.Turns
	t.Replies += o.End.Replies
	t.Denials = slices.Concat(t.Denials, o.End.Denials)
	t.hasActed = !o.End.OnlyRead
	t.unallowed = o.End.Unallowed
	t.Spending = t.Spending.Plus(o.Spending())

	if o.End.ForgotEarlierCost {
		t.conversation = meter.Spending{}
	}
	t.conversation = t.conversation.Plus(o.End.Spending)
	return t
}
