package batch

import (
	"github.com/chokepoint-cli/chokepoint/internal/command/announce"
	"github.com/chokepoint-cli/chokepoint/internal/command/waiting"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// Notice is what the command in notify.batch is told when a batch ends.
type Notice struct {
	File   string `json:"file"`
	Status string `json:"status"`
	// Headline is all of it in a sentence.
	Headline string  `json:"headline"`
	ExitCode int     `json:"exit_code"`
	CostUSD  float64 `json:"cost_usd"`
	// Faults are what refused the batch, or stopped it early.
	Faults []*fault.Error `json:"faults"`

	Proven       []Result        `json:"proven"`
	Failed       []Result        `json:"failed"`
	NeverStarted []Result        `json:"never_started"`
	Waiting      []waiting.Entry `json:"waiting"`
}

// newNotice has empty lists, and not nil ones, for the JSON.
func newNotice(status, headline string, exitCode int) Notice {
	return Notice{
		Status:   status,
		Headline: headline,
		ExitCode: exitCode,
		Faults:   []*fault.Error{},

		Proven:       []Result{},
		Failed:       []Result{},
		NeverStarted: []Result{},
	}
}

// NoticeOf returns the notice of a batch that has run.
func NoticeOf(s Summary, results []Result) Notice {
	n := newNotice(string(s.Status()), s.Headline(), s.ExitCode())
	n.CostUSD = s.CostUSD
	if s.Halt != nil {
		n.Faults = append(n.Faults, s.Halt)
	}

	for _, result := range results {
		switch {
		case result.Proven():
			n.Proven = append(n.Proven, result)
		case result.NeverStarted():
			n.NeverStarted = append(n.NeverStarted, result)
		default:
			n.Failed = append(n.Failed, result)
		}
	}
	return n
}

// NoticeOfRefusal returns the notice of a batch that started nothing.
func NoticeOfRefusal(refusal *fault.Error, faults []*fault.Error) Notice {
	n := newNotice(announce.Refused, refusal.Message, refusal.ExitCode())
	n.Faults = faults
	return n
}
