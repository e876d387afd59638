package stage

import (
	"context"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
	"github.com/chokepoint-cli/chokepoint/internal/stage/judge"
	"github.com/chokepoint-cli/chokepoint/internal/stage/next"
)

// attempts runs one attempt after another until the run must stop. It returns the last
// attempt's outcome, and total with all attempts added.
func (p *Pipeline) attempts(
	ctx context.Context, run *execute.Run, session *execute.Session, total execute.Total, until time.Time,
) (execute.Outcome, execute.Total) {
	spec := run.Spec
	budget, _ := run.Budget.After(total.Spending) // no round begins without some
	limits := next.Limits{
		Attempts:  spec.Attempts,
		Deadline:  time.Now().Add(spec.Timeout),
		Until:     until,
		Budget:    budget,
		CanResume: spec.Can.Resume,
		CanAsk:    spec.Invocation.OffersFinish,
	}
	if spec.Rechecked != nil || spec.Can.Relay { // there is no conversation that we could continue
		limits = next.Limits{Deadline: limits.Deadline}
	}
	terms := execute.Terms{Deadline: limits.Deadline}

	var history []next.Attempt
	for {
		terms.Earlier = total
		outcome := p.attempt(ctx, run, session, terms)
		total = total.Plus(outcome)
		history = append(history, summarize(run, outcome, terms))
		latest := &history[len(history)-1]

		var err error
		step := next.Next(history, limits, time.Now())
		if step.Action == next.Sleep {
			if latest.Slept, err = p.sleep(ctx, run, step.Limit, until); err != nil {
				return conclude(ctx, run, outcome, err.Error()), total
			}
			step = next.Next(history, limits, time.Now())
		}
		if step.Action == next.Stop {
			return conclude(ctx, run, outcome, step.Why), total
		}

		terms.Deadline = step.Deadline
		switch {
		case step.Action == next.Ask:
			terms.Questioned = &outcome.End
		case latest.Slept == 0: // after a sleep, the last failed attempt is still the one to compare with
			terms.Baseline = run.TakeBaseline(ctx, outcome)
		}
		if session, err = p.reopen(ctx, run, step, total); err != nil {
			return conclude(ctx, run, outcome, err.Error()), total
		}
	}
}

func summarize(run *execute.Run, outcome execute.Outcome, terms execute.Terms) next.Attempt {
	verdict := judge.Judge(outcome.Facts)
	isUnchecked := verdict.Problem != nil && verdict.Problem == outcome.Facts.Unchecked
	return next.Attempt{
		Facts:     outcome.Facts,
		Status:    verdict.Status,
		Feedback:  outcome.Feedback,
		SessionID: run.Row.Snapshot().SessionID,
		Spending:  outcome.Spending(),
		Tested:    outcome.Tested,
		Unchanged: outcome.Unchanged,

		Doubted:     isUnchecked && outcome.End.Finish == nil,
		WasQuestion: terms.Questioned != nil,
	}
}

// conclude returns the run's final outcome, and notes why no attempt follows. why is "" if none was called for.
func conclude(ctx context.Context, run *execute.Run, outcome execute.Outcome, why string) execute.Outcome {
	switch {
	case why == "":
	case ctx.Err() != nil:
		outcome.Facts.Stopped = fault.Of(ctx)
	default:
		run.Row.Note("the run did not continue: " + why)
	}
	return outcome
}

// reopen opens the session that a step asks for. The gates are asked again, since the
// run may have changed its settings or instruction files.
func (p *Pipeline) reopen(
	ctx context.Context, run *execute.Run, step next.Step, total execute.Total,
) (*execute.Session, error) {
	row := run.Row.Snapshot()
	j := *run.Spec.Job
	j.Name = row.Name // the run may have been renamed
	j.Timeout = time.Until(step.Deadline)

	message := j.Secrets.Mask(step.Message)
	if step.Action == next.Fresh {
		j = j.Adding(message)
	} else {
		j = j.Resuming(run.Conversation(total), message)
	}
	if step.Action == next.Ask {
		j.ExpectFinish = true
		j.Inputs.Schema = ""
	}

	spec, err := p.vetAgain(ctx, run.Spec, j)
	if err != nil {
		return nil, err
	}
	return run.Reopen(ctx, spec, step.Budget, step.Try)
}
