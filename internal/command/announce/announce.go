// Package announce tells the outside how a dispatch ended: a command of the
// user's, a Prometheus textfile and GitHub Actions. None changes the verdict.
package announce

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// Refused is the status of a dispatch that started nothing.
const Refused = "refused"

// Outcome is how a dispatch ended.
type Outcome struct {
	// Row has no ID after a refusal.
	Row registry.Row `json:"row"`
	// Problem is nil if the run completed.
	Problem *fault.Error `json:"problem,omitempty"`
}

// Of is the outcome of what Dispatch returned.
func Of(row registry.Row, err error) Outcome {
	o := Outcome{Row: row}
	if err != nil {
		o.Problem = fault.From(err, fault.Config)
	}
	return o
}

// For is Of with the request's labels, which a refusal has no row to carry.
func For(req job.Request, row registry.Row, err error) Outcome {
	if row.ID == "" {
		row.Role = req.Role
		row.Ticket = req.Ticket
	}
	return Of(row, err)
}

// Status is the row's, or Refused.
func (o Outcome) Status() string { return cmp.Or(string(o.Row.Status), Refused) }

// Cause is the reason and the hint, which a completed run may have too.
func (o Outcome) Cause() (fault.Reason, string) {
	if o.Problem != nil {
		return o.Problem.Reason, o.Problem.Message
	}
	return o.Row.Reason, o.Row.Hint
}

// WithAnswer is the outcome for the caller's own stdout, on which structured
// output is as whole as the answer.
func (o Outcome) WithAnswer() Outcome {
	if o.Row.Answer.Structured {
		reported := *o.Row.Outcome
		reported.Structured = json.RawMessage(o.Row.Answer.Text)
		o.Row.Outcome = &reported
	}
	return o
}

// Public is the row or the refusal, as --json prints it.
func (o Outcome) Public() any {
	if o.Row.ID != "" {
		return o.Row
	}
	return struct {
		Status  string       `json:"status"`
		Reason  fault.Reason `json:"reason"`
		Message string       `json:"message"`
		RetryAt time.Time    `json:"retry_at,omitzero"`
		Role    string       `json:"role,omitempty"`
		Ticket  string       `json:"ticket,omitempty"`
	}{
		Status:  Refused,
		Reason:  o.Problem.Reason,
		Message: o.Problem.Message,
		RetryAt: o.Problem.RetryAt,
		Role:    o.Row.Role,
		Ticket:  o.Row.Ticket,
	}
}
