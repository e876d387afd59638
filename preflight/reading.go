package preflight

import (
	"strconv"
	"time"
)

// Window is the use of one of the subscription's two windows.
type Window struct {
	// Percent runs from 0 to 100.
	Percent  float64   `json:"utilization"`
	ResetsAt time.Time `json:"resets_at,omitzero"`
}

// String is the percentage, or "n/a" for a nil window.
func (w *Window) String() string {
	if w == nil {
		return "n/a"
	}
	return strconv.FormatFloat(w.Percent, 'f', -1, 64)
}

// hasReset reports whether the window is known to have ended by now.
func (w *Window) hasReset(now time.Time) bool {
	return w != nil && !w.ResetsAt.IsZero() && !w.ResetsAt.After(now)
}

// Observation is what one response said of the subscription.
type Observation struct {
	// Source is run, probe or statusline.
	Source             string
	FiveHour, SevenDay *Window
	// Exhausted means that a usage limit refused the request, until ResetsAt.
	Exhausted bool
	ResetsAt  time.Time
	// Overage means that the request was paid for as extra usage.
	Overage bool
	// Only is the family of models, such as "opus", that Exhausted or Overage
	// binds. It is empty if they bind all.
	Only string
	// FamilyWindow is a weekly window that WindowFamily has to itself.
	FamilyWindow *Window
	WindowFamily string
	// Served is the family of the model that was asked.
	Served string
}

// What can block runs, whatever the windows say.
const (
	blockLimit   = "usage-limit"
	blockOverage = "overage"
)

// blockedBy returns blockLimit, blockOverage or "".
func (o Observation) blockedBy() string {
	switch {
	case o.Exhausted:
		return blockLimit
	case o.Overage:
		return blockOverage
	}
	return ""
}

func (o Observation) hasWindow() bool { return o.FiveHour != nil || o.SevenDay != nil }

// reading is all that is known of an account's usage.
type reading struct {
	account  string
	fiveHour *Window
	sevenDay *Window
	// source and refreshed say where the windows came from, and when.
	source    string
	refreshed time.Time
	block     block
	// models holds the limits that bind single families.
	models map[string]modelLimit
	// extraUsage is JSON that another writer stored. It is only carried along.
	extraUsage string
}

// block is a usage limit or overage that binds every model. The zero value means no block.
type block struct {
	by     string
	seenAt time.Time
	// ends is zero if that is unknown.
	ends time.Time
}

// take merges in an observation, made at the given time by a request for model.
func (r *reading) take(o Observation, model string, at time.Time) {
	r.takeModelLimits(o, model, at)

	if o.hasWindow() {
		r.fiveHour = latestWindow(o.FiveHour, r.fiveHour, at)
		r.sevenDay = latestWindow(o.SevenDay, r.sevenDay, at)
		r.source = o.Source

		// The date only moves back to correct one that is in the future.
		if at.After(r.refreshed) || r.refreshed.After(time.Now()) {
			r.refreshed = at
		}
	}

	switch {
	case o.Only == "" && o.blockedBy() != "":
		r.block = block{
			by:     o.blockedBy(),
			seenAt: at,
			ends:   o.ResetsAt,
		}
	case o.Source == sourceProbe: // a run's response lifts no block, as it may be older than the block
		r.block = block{}
	}
}

// latestWindow returns fresh. If fresh is nil, old serves as a lower bound until old resets.
func latestWindow(fresh, old *Window, at time.Time) *Window {
	if fresh == nil && old != nil && old.ResetsAt.After(at) {
		return old
	}
	return fresh
}
