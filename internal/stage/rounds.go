package stage

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
	"github.com/chokepoint-cli/chokepoint/internal/stage/judge"
	"github.com/chokepoint-cli/chokepoint/internal/stage/next"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
)

// ending is how a round ended. A run without --rounds is one round.
type ending struct {
	run     *execute.Run
	last    execute.Outcome
	total   execute.Total
	verdict judge.Verdict
}

// round runs a round's attempts, and then lands or keeps its work. earlier is the total of the rounds before it.
func (p *Pipeline) round(ctx context.Context, run *execute.Run, session *execute.Session, earlier execute.Total, until time.Time) ending {
	last, total := p.attempts(ctx, run, session, earlier, until)
	verdict := p.recorder().Keep(ctx, run, last, judge.Judge(last.Facts))
	return ending{run: run, last: last, total: total, verdict: verdict}
}

// moreRounds follows the first round of a run with --rounds, until the run is over. It returns the last round's
// ending, with the verdict on the whole run. spec is as it was vetted, in the user's checkout.
func (p *Pipeline) moreRounds(ctx context.Context, spec vet.Spec, end ending, until time.Time) ending {
	var history []next.Round
	for {
		if p.OnRound != nil {
			p.OnRound(end.run.Row.Snapshot())
		}

		tip, err := p.lookAtTip(ctx, spec, end)
		if err != nil {
			return end.cutShort(ctx, err)
		}
		history = append(history, end.summarize(tip))
		if verdict, isOver := next.AfterRound(history, spec.Rounds); isOver {
			end.verdict = verdict
			return end
		}

		run, session, err := p.beginRound(ctx, spec, end, tip, until)
		if err != nil {
			return end.cutShort(ctx, err)
		}
		end = p.round(ctx, run, session, end.total.ForNextRound(), until)
	}
}

// lookAtTip returns what is known of the branch after a round. It runs --done-when there if the branch has moved, and
// the check too if something else has moved it.
func (p *Pipeline) lookAtTip(ctx context.Context, spec vet.Spec, end ending) (execute.Rehearsal, error) {
	known := end.run.AfterRound()
	if end.verdict.Status != registry.Completed && next.EndsAllRounds(end.verdict.Problem) {
		return known, nil
	}
	if !end.run.Workspace.IsClosed() { // the next workspace would take its place
		return known, fault.New(fault.Git, "the round's repository is still in %s", end.run.Workspace.Dir)
	}

	origin, err := spec.Workspace.Origin(ctx)
	if err != nil {
		return known, err
	}
	if origin.Commit != known.Origin.Commit {
		known = execute.Rehearsal{Start: origin.Commit} // the user has moved the branch, so its tests and scripts are theirs
	}
	known.Origin = origin
	if known.IsComplete(spec) {
		return known, nil
	}
	return p.rehearse(ctx, execute.Place{Spec: spec.ForLaterRound(), Rehearsal: known}, true, nil)
}

// beginRound asks the bank, and opens the first session of the round after end.
func (p *Pipeline) beginRound(
	ctx context.Context, spec vet.Spec, end ending, tip execute.Rehearsal, until time.Time,
) (*execute.Run, *execute.Session, error) {
	earlier := end.run
	if refusal := earlier.Budget.Check(end.total.Spending, execute.Outcome{}.Spending()); refusal != nil {
		return nil, nil, refusal
	}
	if refusal := p.admitter().AskBank(ctx, spec); refusal != nil {
		if _, err := p.sleep(ctx, earlier, refusal, until); err != nil {
			return nil, nil, err
		}

		var err error
		if tip, err = p.lookAtTip(ctx, spec, end); err != nil { // the user may have merged the branch meanwhile
			return nil, nil, err
		}
	}

	spec = spec.ForLaterRound().InRound(earlier.Spec.Round+1, end.news(tip))
	spec.Name = earlier.Row.Snapshot().Name // the run may have been renamed
	if err := earlier.StartNextRound(tip); err != nil {
		return nil, nil, err
	}

	executor := p.executor()
	place, err := p.enter(ctx, execute.Place{Spec: spec, Rehearsal: tip}, true)
	if err != nil {
		executor.Discard(place)
		return nil, nil, err
	}
	run, session, err := earlier.BeginRound(ctx, place, end.total)
	if err != nil {
		executor.Discard(place)
	}
	return run, session, err
}

func (e ending) summarize(tip execute.Rehearsal) next.Round {
	round := next.Round{Verdict: e.verdict, HasLanded: e.run.Workspace.Changes.HasLanded(), IsDone: tip.IsDone()}
	if e.run.Spec.EndsOnItsWord() {
		round.IsDone = !round.HasLanded && e.last.End.Finish.IsDone()
	}
	return round
}

// news is what the next round's model is told of this round, and of the work as a whole.
func (e ending) news(tip execute.Rehearsal) (news string) {
	if e.verdict.Status != registry.Completed {
		cause, _ := fault.Parts(e.verdict.Problem) // the fix is for the user
		news = "The last round failed, so you have none of its work. The cause, as that round's session would be told it:\n\n" + cmp.Or(e.last.Feedback, cause)
	}
	if tip.Goal != nil && tip.Goal.Tail != "" && !tip.IsDone() {
		news += "\n\nThe work as a whole is not finished. The check of that ended with:\n\n" + tip.Goal.Tail
	}
	return news
}

// cutShort returns the ending of a run whose next round cannot begin.
func (e ending) cutShort(ctx context.Context, err error) ending {
	problem := e.run.Spec.Mask(err)
	if ctx.Err() != nil {
		problem = new(*fault.Of(ctx))
	}
	problem.Message = fmt.Sprintf("the run stopped after round %d: %s", e.run.Spec.Round, problem.Message)
	e.verdict.Status = judge.StatusOf(problem)
	e.verdict.Problem = problem
	return e
}
