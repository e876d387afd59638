package batch

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/command/announce"
	"github.com/chokepoint-cli/chokepoint/internal/command/waiting"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Notice is what the command in notify.batch is told when a batch ends.
type Notice struct {
	File   string `json:"file"`
	Status string `json:"status"`
	// Headline is all of it in a sentence.
	Headline string `json:"headline"`
	// Text is the headline and all that needs the user, for a mail or a chat.
	Text     string  `json:"text"`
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

// Complete adds what waits for the user, and puts the notice into words.
func (n *Notice) Complete(file string, entries []waiting.Entry) {
	n.File = file
	n.Waiting = entries
	n.Headline += "; " + waiting.Count(entries)

	// No line starts with the model's text: mail takes a leading ~ as a command.
	lines := []string{"chokepoint: " + n.Headline}
	for _, problem := range n.Faults {
		lines = append(lines, "fault: "+problem.Message)
	}
	for _, result := range slices.Concat(n.Failed, n.NeverStarted) {
		lines = append(lines, "task "+result.Task+": "+cmp.Or(result.Hint, result.Status))
	}
	for _, entry := range entries {
		lines = append(lines, entry.Subject()+": "+entry.Summary, "next: "+entry.Next)
	}

	for i, line := range lines {
		lines[i] = text.Harmless(strings.ReplaceAll(line, "\n", " "))
	}
	n.Text = strings.Join(lines, "\n")
}
