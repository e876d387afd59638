// Package next decides what follows an attempt. It looks at nothing but its arguments, and has no effects.
package next

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/judge"
)

// What the model is told when the run continues.
const (
	tryAgain    = "\n\nThe task is not done yet. Put that right, without weakening any check."
	afterLimit  = "A usage limit interrupted you, and has now ended. Go on with the task."
	afterDenial = "One of your tool calls was denied. The task is done only if its result is complete and real all the " +
		"same, and is no placeholder, guess or part. Do no more work."
)

// Attempt is what Next needs to know of one session and its checks.
type Attempt struct {
	Facts  judge.Facts
	Status registry.Status
	// Feedback tells the model which check failed. Without it, the run is not retried.
	Feedback  string
	SessionID string
	Spending  meter.Spending
	// Tested is true if the attempt got as far as the run's tests.
	Tested bool
	// Unchanged is true if the files are as the last failed attempt left them.
	Unchanged bool
	// Doubted is true if only an unchecked denial fails the attempt, and the model has not said how it ended.
	Doubted bool
	// WasQuestion is true if the session only asked the model that.
	WasQuestion bool
	// Slept is how long the run then waited for a usage limit to end, or 0.
	Slept time.Duration
}

// Limits bound all of a run's attempts together.
type Limits struct {
	// Attempts is the most tries. A session that a usage limit cut short does not count as a try.
	Attempts int
	// Deadline does not yet include the time asleep.
	Deadline time.Time
	// Until is the latest reset that the run waits for.
	Until  time.Time
	Budget meter.Budget
	// CanResume is true if the backend can continue a conversation.
	CanResume bool
	// CanAsk is true if a resumed session can have the finish tool.
	CanAsk bool
}

// Action is what the pipeline does next.
type Action int

// The actions.
const (
	// Stop ends the run with the last attempt's verdict.
	Stop Action = iota
	// Resume continues the conversation with Message.
	Resume
	// Fresh starts a new conversation, with Message after the prompt.
	Fresh
	// Ask resumes the conversation with the finish tool, for the model to say how the last attempt ended.
	Ask
	// Sleep gives up the slot until a usage limit ends. The pipeline then sets Slept, and asks again.
	Sleep
)

// Step is a decision.
type Step struct {
	Action Action
	// Why explains a Stop that the user might not expect, and is otherwise "".
	Why string
	// Limit is what a Sleep waits out.
	Limit *fault.Error

	// The remaining fields are for Resume, Fresh and Ask. Try is the number of the next try, from 1.
	Try      int
	Message  string
	Budget   meter.Budget
	Deadline time.Time
}

// Next decides what follows a run's attempts so far. history must not be empty.
func Next(history []Attempt, limits Limits, now time.Time) Step {
	last := history[len(history)-1]
	facts := last.Facts
	if last.Status == registry.Completed || facts.OutOfBounds != nil || facts.StoppedLate != nil || last.WasQuestion {
		return Step{Action: Stop}
	}

	tries := slices.DeleteFunc(slices.Clone(history), func(a Attempt) bool { return a.Slept > 0 })
	if last.Slept > 0 {
		return proceed(history, limits, now, len(tries)+1, afterLimit)
	}

	cause := cmp.Or(facts.Stopped, facts.CutShort)
	if _, waits := Wake(cause, limits.Until, now); waits && IsSpent(cause) {
		return Step{Action: Sleep, Limit: cause}
	}
	if last.Doubted && limits.CanResume && limits.CanAsk {
		step := proceed(history, limits, now, len(tries), afterDenial)
		if step.Action == Resume {
			step.Action = Ask
		}
		return step
	}
	if cause != nil || last.Feedback == "" || len(tries) >= limits.Attempts {
		return Step{Action: Stop}
	}

	if len(tries) > 1 && last.Unchanged && last.Tested == tries[len(tries)-2].Tested {
		return Step{Action: Stop, Why: fmt.Sprintf("attempt %d changed nothing", len(tries))}
	}
	return proceed(history, limits, now, len(tries)+1, last.Feedback+tryAgain)
}

// proceed gives the next session what is left of the deadline and the budget.
func proceed(history []Attempt, limits Limits, now time.Time, try int, message string) Step {
	step := Step{Action: Fresh, Try: try, Message: message, Deadline: limits.Deadline}
	if limits.CanResume {
		step.Action = Resume
	}

	var spent meter.Spending
	for _, attempt := range history {
		spent = spent.Plus(attempt.Spending)
		step.Deadline = step.Deadline.Add(attempt.Slept)
	}
	var hasBudget bool
	step.Budget, hasBudget = limits.Budget.After(spent)

	session := history[len(history)-1].SessionID
	hasSession := session != "" && !strings.HasPrefix(session, "-") // the CLI would take that for a flag
	switch {
	case step.Action == Resume && !hasSession:
		return Step{Action: Stop, Why: "it has no session to continue"}
	case !now.Before(step.Deadline):
		return Step{Action: Stop, Why: "its deadline has passed"}
	case !hasBudget:
		return Step{Action: Stop, Why: "its budget is spent"}
	}
	return step
}
