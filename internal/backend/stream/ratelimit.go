package stream

import "github.com/chokepoint-cli/chokepoint/internal/claude"

// RateLimit is the subscription's state, from the headers of a response.
type RateLimit struct {
	Status   string `json:"status"`
	ResetsAt int64  `json:"resetsAt,omitempty"`
	Window   string `json:"rateLimitType,omitempty"`
	Overage  bool   `json:"isUsingOverage"`
	// OverageInUse can be true while the status is still "allowed".
	OverageInUse bool `json:"overageInUse,omitempty"`
	Windows      struct {
		FiveHour *Window `json:"five_hour,omitempty"`
		SevenDay *Window `json:"seven_day,omitempty"`
		// Fable has a weekly allowance within the plan.
		Fable *Window `json:"seven_day_overage_included,omitempty"`
	} `json:"unifiedWindows,omitzero"`
}

// Window is one usage window; Utilization runs from 0 to 1.
type Window struct {
	Utilization *float64 `json:"utilization"`
	ResetsAt    int64    `json:"resetsAt"`
}

// Exhausted tells a usage limit from a plain 429, which is also "rejected"
// but names no window.
func (r *RateLimit) Exhausted() bool {
	if r == nil || r.Status != "rejected" || r.Paid() {
		return false
	}
	return r.Window != "" || r.ResetsAt != 0
}

// Paid reports whether the request was billed as extra usage.
func (r *RateLimit) Paid() bool { return r.Overage || r.OverageInUse }

// Only returns the family of models that the limit applies to, or "" for all models. model is the model
// that the request asked for.
func (r *RateLimit) Only(model string) string {
	switch r.Window {
	case "seven_day_opus":
		return claude.Opus
	case "seven_day_sonnet":
		return claude.Sonnet
	case "seven_day_overage_included":
		return claude.Fable
	}

	// Some plans bill each request for Fable, while the other models stay within the plan.
	if r.OverageInUse && r.Status != "rejected" && claude.Family(model) == claude.Fable {
		return claude.Fable
	}
	return ""
}
