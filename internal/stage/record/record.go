// Package record stores the result of a run.
//
// It settles the cost, keeps the reply, the artifacts and the change, and writes the final row.
// A run whose record is lost is not a success.
package record

import (
	"fmt"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
	"github.com/chokepoint-cli/chokepoint/internal/stage/judge"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxStderrTail is how much stderr the row keeps if the session gave no result.
const maxStderrTail = 2 * text.KiB

// Recorder writes to one machine's state folder.
type Recorder struct {
	Dirs state.Dirs
	Env  envvar.Env
	Warn func(string)
}

// Refusal adds the one ledger line that a refusal leaves. A worker that is already running does not count as a refusal.
func (r Recorder) Refusal(req job.Request, refusal *fault.Error) {
	if !req.AlreadyRunning(refusal) {
		r.Dirs.LogRefusal(refusal, req.Labels(r.Env))
	}
}

// Record writes the final row and returns it, with an error unless the run is complete.
// It follows Keep. last is the outcome of the last attempt.
func (r Recorder) Record(run *execute.Run, last execute.Outcome, total execute.Total, verdict judge.Verdict) (registry.Row, error) {
	run.Row.Update(func(row *registry.Row) { describe(row, last, total, verdict) })
	settleCost(run, last, total)
	r.noteUnheard(run)
	verdict = withPrice(run, total, withBlockedHosts(run, verdict))

	run.Row.Update(func(row *registry.Row) { row.End(verdict.Status, verdict.Problem) })
	err := run.Row.Write()
	if err != nil {
		r.Warn(fmt.Sprintf("cannot write the row: %v", err))
	}
	if err != nil && verdict.Status == registry.Completed {
		verdict = judge.Verdict{Status: registry.Incomplete, Problem: state.Fault(err)}
		run.Row.Update(func(row *registry.Row) { row.End(verdict.Status, verdict.Problem) })
	}
	if err != nil || last.End.Lingers {
		run.Grant.Leave()
	}

	row := run.Row.Snapshot()
	r.settleEarlier(row, doingsOf(run, total))
	if verdict.Status == registry.Completed {
		return row, nil
	}
	problem := *verdict.Problem
	problem.Message = row.Hint // the row also masks the secrets that were found in the run's own repository
	return row, &problem
}

// Green writes the row of a run that has nothing to do. It declares no evidence, since it has proven no work.
func (r Recorder) Green(live *registry.LiveRow, why string) (registry.Row, error) {
	live.Update(func(row *registry.Row) {
		row.ArtifactCheck = &registry.Check{Verdict: registry.Undeclared, CheckedAt: state.Now()}
		row.End(registry.Completed, fault.New(fault.Green, "%s, so no model was started", why))
	})
	if err := live.Write(); err != nil {
		return registry.Row{}, state.Fault(err)
	}

	row := live.Snapshot()
	r.settleEarlier(row, doings{})
	return row, nil
}

// describe adds to the row what the sessions and the checks have reported.
func describe(row *registry.Row, last execute.Outcome, total execute.Total, verdict judge.Verdict) {
	end := last.End
	row.DurationMS = time.Since(total.Started).Milliseconds()
	row.ArtifactCheck.Verdict = verdict.Evidence
	row.Finish = end.Finish
	row.Outcome = reported(end, total, row.SessionID)
	row.Answer = registry.Answer{Text: answer(end), Structured: end.Structured != nil}
}

// settleCost books the cost of all attempts, on the row and against a daily ceiling.
func settleCost(run *execute.Run, last execute.Outcome, total execute.Total) {
	spending := total.Spending
	stopped := last.Facts.Stopped
	if stopped != nil && judge.StatusOf(stopped) == registry.Timeout && !spending.Began {
		spending.Incomplete = true // a wrapper may hold back all output, and have been spending all along
	}

	usd, basis := spending.Cost(run.Grant.ReservedUSD())
	run.Row.Update(func(row *registry.Row) {
		row.SetCost(usd, basis)
		row.Tokens = spending.Tokens
		row.APIDurationMS = spending.APIDurationMS
	})

	if err := run.Grant.Settle(usd); err != nil {
		run.Row.Note(fmt.Sprintf("the run counts at its full budget, since its cost could not be stored: %v", err))
	}
}

// noteUnheard warns of the input that never reached the model.
func (r Recorder) noteUnheard(run *execute.Run) {
	spec := run.Spec
	var undelivered []registry.Message
	if spec.Name != "" {
		undelivered = registry.Registry(r.Dirs.Registry).Journal(spec.ID).Undelivered()
	}
	if len(undelivered) > 0 {
		run.Row.Update(func(row *registry.Row) { row.Undelivered = undelivered })
		run.Row.Note(fmt.Sprintf("%d callbacks were not delivered; see chokepoint show %s", len(undelivered), spec.ID))
	}

	if spec.HasUnreadStdin() { // the data may have arrived after Vet checked
		run.Row.Note(job.UnreadStdin)
	}
}

// withLoss fails a complete run whose work could not all be kept. Any other run keeps its verdict, and gets a note.
func withLoss(run *execute.Run, verdict judge.Verdict, loss error) judge.Verdict {
	if verdict.Status != registry.Completed {
		run.Row.Note(fmt.Sprintf("not all of the run was kept: %v", loss))
		return verdict
	}

	verdict.Problem = state.Fault(loss)
	verdict.Status = judge.StatusOf(verdict.Problem)
	return verdict
}

// withBlockedHosts tells a confined run that failed how to allow the hosts that it was refused.
func withBlockedHosts(run *execute.Run, verdict judge.Verdict) judge.Verdict {
	if verdict.Status == registry.Completed || run.Spec.Confinement == nil {
		return verdict
	}

	if blocked := run.Row.Snapshot().Confinement.Blocked; len(blocked) > 0 {
		verdict.Problem = new(*verdict.Problem).Try("%s", run.Spec.Confinement.Advice(blocked))
	}
	return verdict
}

// withPrice says that a run was stopped by a cost which rests on the assumed price.
func withPrice(run *execute.Run, total execute.Total, verdict judge.Verdict) judge.Verdict {
	isOverBudget := verdict.Problem != nil && verdict.Problem.Reason == fault.Budget
	if isOverBudget && total.Spending.Unpriced && run.Budget.USD > 0 && total.Spending.USD() >= run.Budget.USD {
		verdict.Problem = meter.WithAssumption(verdict.Problem)
	}
	return verdict
}

// reported returns what the sessions reported about themselves, which never decides the status alone.
func reported(end backend.End, total execute.Total, sessionID string) *registry.Outcome {
	o := &registry.Outcome{
		RC:         end.ExitCode,
		Turns:      total.Turns,
		SessionID:  sessionID,
		Structured: end.Structured,
		Denials:    append([]registry.Denial{}, total.Denials...),
	}
	if end.Silent {
		o.ParseError = true
		o.StderrTail = strings.ToValidUTF8(end.Stderr[max(0, len(end.Stderr)-maxStderrTail):], "")
		return o
	}

	o.IsError = new(end.Failed)
	return o
}

// answer is the structured output if there is one, and otherwise the reply.
func answer(end backend.End) string {
	if end.Structured != nil {
		return string(end.Structured)
	}
	return end.Reply
}
