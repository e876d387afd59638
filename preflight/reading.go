package preflight

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
)

// Window is the use of one of the subscription's two windows.
type Window struct {
	// Percent runs from 0 to 100.
	Percent  float64   `json:"utilization"`
	ResetsAt time.Time `json:"resets_at,omitzero"`
}

func (w *Window) over(now time.Time) bool {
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

// reading is the cache document. Its format is shared with the shell scripts,
// whose writers vary, so it is read field by field and an odd one is absent.
type reading struct {
	five, seven *Window
	account     string
	source      string
	refreshed   time.Time
	// A limit or overage stops every run until the block is lifted.
	blockedBy string
	blockedAt time.Time
	blockEnds time.Time
	extra     string
	// models holds the limits that bind single families.
	models map[string]modelLimit
}

const (
	blockLimit   = "usage-limit"
	blockOverage = "overage"
)

func parseReading(data []byte) (reading, bool) {
	doc := gjson.ParseBytes(data)
	if !json.Valid(data) || !doc.IsObject() {
		return reading{}, false
	}

	var models map[string]modelLimit
	_ = json.Unmarshal([]byte(doc.Get("model_limits").Raw), &models) // most readings have none
	return reading{
		models: models,
		five:   parseWindow(doc.Get("five_hour")), seven: parseWindow(doc.Get("seven_day")),
		account: doc.Get("account").Str, source: doc.Get("source").Str, refreshed: epoch(doc.Get("primaries_refreshed_at").String()),
		blockedBy: doc.Get("blocked_by").Str, blockedAt: epoch(doc.Get("blocked_at").Raw), blockEnds: epoch(doc.Get("blocked_until").Raw),
		extra: doc.Get("extra_usage").Raw,
	}, true
}

func parseWindow(v gjson.Result) *Window {
	used := v
	if v.IsObject() {
		used = v.Get("utilization")
	}
	if used.Type != gjson.Number || used.Num < 0 {
		return nil
	}
	w := &Window{Percent: min(used.Num, 100), ResetsAt: epoch(v.Get("resets_at").String())}
	if t, err := time.Parse(time.RFC3339, v.Get("resets_at").Str); err == nil {
		w.ResetsAt = t.UTC()
	}
	return w
}

// epoch reads whole seconds. It rejects years that time.Time cannot encode.
func epoch(s string) time.Time {
	n, err := strconv.ParseUint(s, 10, 36)
	if err != nil || n == 0 {
		return time.Time{}
	}
	return time.Unix(int64(n), 0).UTC()
}

func (r reading) encode(now time.Time) ([]byte, error) {
	type window struct {
		Utilization *float64 `json:"utilization,omitempty"`
		ResetsAt    string   `json:"resets_at,omitempty"`
	}
	seconds := func(t time.Time) int64 { return max(t.Unix(), 0) }
	convert := func(w *Window) (out window) {
		if w != nil {
			out.Utilization = &w.Percent
			if !w.ResetsAt.IsZero() {
				out.ResetsAt = strconv.FormatInt(w.ResetsAt.Unix(), 10)
			}
		}
		return out
	}
	return json.Marshal(struct {
		FiveHour     window          `json:"five_hour"`
		SevenDay     window          `json:"seven_day"`
		Extra        json.RawMessage `json:"extra_usage,omitempty"`
		Account      string          `json:"account"`
		DerivedAt    int64           `json:"derived_at"`
		ProducedBy   string          `json:"produced_by"`
		Refreshed    int64           `json:"primaries_refreshed_at,omitempty"`
		Source       string          `json:"source"`
		BlockedBy    string          `json:"blocked_by,omitempty"`
		BlockedAt    int64           `json:"blocked_at,omitempty"`
		BlockedUntil int64           `json:"blocked_until,omitempty"`

		Models map[string]modelLimit `json:"model_limits,omitempty"`
	}{
		convert(r.five), convert(r.seven), json.RawMessage(r.extra), r.account, now.Unix(), "chokepoint",
		seconds(r.refreshed), r.source, r.blockedBy, seconds(r.blockedAt), seconds(r.blockEnds),
		r.models,
	})
}

// take merges in an observation, made at the given time by a request for model.
func (r *reading) take(o Observation, model string, at time.Time) {
	r.takeModelLimits(o, model, at)

	if o.FiveHour != nil || o.SevenDay != nil {
		// A window that did not come is carried as a lower bound, until it resets.
		carry := func(fresh, old *Window) *Window {
			if fresh == nil && old != nil && old.ResetsAt.After(at) {
				return old
			}
			return fresh
		}
		r.five, r.seven, r.source = carry(o.FiveHour, r.five), carry(o.SevenDay, r.seven), o.Source
		if at.After(r.refreshed) || r.refreshed.After(time.Now()) {
			r.refreshed = at
		}
	}
	switch {
	case o.Exhausted && o.Only == "":
		r.blockedBy, r.blockedAt, r.blockEnds = blockLimit, at, o.ResetsAt
	case o.Overage && o.Only == "":
		r.blockedBy, r.blockedAt, r.blockEnds = blockOverage, at, o.ResetsAt
	case o.Source == sourceProbe: // a run's response may be older than the block
		r.blockedBy, r.blockedAt, r.blockEnds = "", time.Time{}, time.Time{}
	}
}
