package batch

import (
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// A task has one of these statuses, a row's status, or announce.Refused.
const (
	Skipped    = "skipped" // proven by an earlier batch
	TryLater   = "try-later"
	NotStarted = "not-started"
)

// Result is how a task ended.
type Result struct {
	Index      int          `json:"index"`
	Task       string       `json:"task"`
	Status     string       `json:"status"`
	Reason     fault.Reason `json:"reason,omitempty"`
	Hint       string       `json:"hint,omitempty"`
	Run        string       `json:"id,omitempty"`
	ReplyFile  string       `json:"reply_file,omitempty"`
	Attempts   int          `json:"attempts"`
	CostUSD    float64      `json:"cost_usd"`
	DurationMS int64        `json:"duration_ms"`

	CostEstimated bool              `json:"cost_estimated,omitempty"`
	Changes       *registry.Changes `json:"changes,omitempty"`
	VerifyOutput  []string          `json:"verify_output,omitempty"`
}

// Proven reports whether the task's work is done.
func (r Result) Proven() bool { return r.Status == string(registry.Completed) || r.Status == Skipped }

// NeverStarted reports whether the task has had no run.
func (r Result) NeverStarted() bool { return r.Run == "" }

func (j *Job) result(status string) Result {
	return Result{
		Index:         j.Index,
		Task:          j.ID,
		Status:        status,
		Run:           j.run,
		Attempts:      j.attempts,
		CostUSD:       j.costUSD,
		CostEstimated: j.costEstimated,
	}
}
