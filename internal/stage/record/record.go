// Package record is the fifth stage: make the result last.
//
// It settles the cost, keeps the reply, the artifacts and the change, and writes the final row.
// A run whose record is lost is not a success.
package record

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
	"github.com/chokepoint-cli/chokepoint/internal/stage/judge"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// maxStderrTail is how much of its stderr the row of a run without a result keeps.
const maxStderrTail = 2 * text.KiB

// Recorder writes to one machine's state folder.
type Recorder struct {
	Dirs state.Dirs
	Env  envvar.Env
	Warn func(string)
}

// Refusal adds the one ledger line that a refusal leaves. A worker that is already running is none.
func (r Recorder) Refusal(req job.Request, refusal *fault.Error) {
	if !req.AlreadyRunning(refusal) {
		r.Dirs.LogRefusal(refusal, req.Labels(r.Env))
	}
}

// Record returns the final row, with an error unless the run is complete.
func (r Recorder) Record(
	ctx context.Context, grant *admit.Grant, outcome execute.Outcome, verdict judge.Verdict,
) (registry.Row, error) {
	spec := outcome.Spec
	reg := registry.Registry(r.Dirs.Registry)
	row := describe(spec, outcome, verdict)
	row.SetCost(cost(spec, grant, outcome))
	if spec.Name != "" {
		row.Undelivered = reg.Journal(spec.ID).Undelivered()
	}

	if err := grant.Settle(row.CostUSD); err != nil {
		r.note(&row, spec, "the run counts at its full budget, since its cost could not be stored: %v", err)
	}
	if len(row.Undelivered) > 0 {
		r.note(&row, spec, "%d callbacks were not delivered; see chokepoint show %s", len(row.Undelivered), spec.ID)
	}
	if spec.HasUnreadStdin() { // its writer may have been slow at the start
		r.note(&row, spec, "%s", job.UnreadStdin)
	}

	status, problem := verdict.Status, verdict.Problem
	isCompleted := status == registry.Completed
	if err := r.keep(ctx, &row, outcome, isCompleted); err != nil && isCompleted {
		problem = spec.Mask(err)
		status = judge.StatusOf(problem)
	} else if err != nil {
		r.note(&row, spec, "not all of the run was kept: %v", err)
	}
	if problem != nil {
		problem = spec.Mask(problem)
	}
	if c := row.Confinement; status != registry.Completed && c != nil && len(c.Blocked) > 0 {
		problem = problem.Try("%s", spec.Confinement.Advice(c.Blocked))
	}

	row.End(status, problem)
	err := reg.Write(&row)
	if err != nil {
		r.Warn(fmt.Sprintf("cannot write the row: %v", err))
	}
	if err != nil && status == registry.Completed {
		problem = spec.Mask(err)
		row.End(registry.Incomplete, problem)
	}
	if err != nil || outcome.End.Lingers {
		grant.Leave()
	}

	if row.Status != registry.Completed {
		return row, problem
	}
	return row, nil
}

// note warns, and keeps the warning on the row.
func (r Recorder) note(row *registry.Row, spec vet.Spec, format string, args ...any) {
	message := spec.Secrets.Mask(fmt.Sprintf(format, args...))
	if !slices.Contains(row.Notes, message) {
		row.Notes = append(row.Notes, message)
		r.Warn(message)
	}
}

// describe adds to the row what the session and the checks have reported.
func describe(spec vet.Spec, outcome execute.Outcome, verdict judge.Verdict) registry.Row {
	row := outcome.Row
	end := outcome.End

	row.DurationMS = time.Since(outcome.Started).Milliseconds()
	row.APIDurationMS = end.Spending.APIDurationMS
	row.Tokens = end.Spending.Tokens
	if end.Spending.SessionUSD != nil {
		row.SessionCostUSD = *end.Spending.SessionUSD
	}

	row.ArtifactCheck.Verdict = verdict.Evidence
	row.Finish = end.Finish
	row.Outcome = reported(end, row.SessionID, spec.Secrets)
	row.Answer = registry.Answer{Text: spec.Secrets.Credentials().Mask(answer(end)), Structured: end.Structured != nil}
	return row
}

func cost(spec vet.Spec, grant *admit.Grant, outcome execute.Outcome) (float64, registry.CostBasis) {
	spending := outcome.End.Spending
	stopped := outcome.Facts.Stopped
	if stopped != nil && judge.StatusOf(stopped) == registry.Timeout && !spending.Began {
		spending.InTurn = true // a wrapper may hold back all output, and have been spending all along
	}

	earlierUSD := 0.0
	if spec.Resumed != nil {
		earlierUSD = spec.Resumed.SessionCostUSD
	}
	return spending.Cost(earlierUSD, grant.ReservedUSD())
}

// reported is the session's own account, which never decides the status alone.
func reported(end backend.End, sessionID string, secrets secret.Set) *registry.Outcome {
	o := &registry.Outcome{
		RC:         end.ExitCode,
		Turns:      end.Turns,
		SessionID:  sessionID,
		Structured: maskJSON(end.Structured, secrets),
		Denials:    []registry.Denial{},
	}
	for _, d := range end.Denials {
		d.Input = maskJSON(d.Input, secrets)
		o.Denials = append(o.Denials, d)
	}

	if end.Silent {
		o.ParseError = true
		o.StderrTail = strings.ToValidUTF8(end.Stderr[max(0, len(end.Stderr)-maxStderrTail):], "")
		return o
	}
	o.IsError = new(end.Failed)
	return o
}

func maskJSON(raw json.RawMessage, secrets secret.Set) json.RawMessage {
	if raw == nil {
		return nil
	}
	return json.RawMessage(secrets.Mask(string(raw)))
}

// answer is the structured output if there is one, and otherwise the reply.
func answer(end backend.End) string {
	if end.Structured != nil {
		return string(end.Structured)
	}
	return end.Reply
}
