package preflight

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
)

// cacheDocument is a reading as it is stored. The format is shared with shell
// scripts, and its times are in Unix seconds.
type cacheDocument struct {
	FiveHour     cacheWindow           `json:"five_hour"`
	SevenDay     cacheWindow           `json:"seven_day"`
	ExtraUsage   json.RawMessage       `json:"extra_usage,omitempty"`
	Account      string                `json:"account"`
	DerivedAt    int64                 `json:"derived_at"`
	ProducedBy   string                `json:"produced_by"`
	Refreshed    int64                 `json:"primaries_refreshed_at,omitempty"`
	Source       string                `json:"source"`
	BlockedBy    string                `json:"blocked_by,omitempty"`
	BlockedAt    int64                 `json:"blocked_at,omitempty"`
	BlockedUntil int64                 `json:"blocked_until,omitempty"`
	Models       map[string]modelLimit `json:"model_limits,omitempty"`
}

type cacheWindow struct {
	Utilization *float64 `json:"utilization,omitempty"`
	ResetsAt    string   `json:"resets_at,omitempty"`
}

func (r reading) encode(now time.Time) ([]byte, error) {
	return json.Marshal(cacheDocument{
		FiveHour:     encodeWindow(r.fiveHour),
		SevenDay:     encodeWindow(r.sevenDay),
		ExtraUsage:   json.RawMessage(r.extraUsage),
		Account:      r.account,
		DerivedAt:    now.Unix(),
		ProducedBy:   "chokepoint",
		Refreshed:    encodeTime(r.refreshed),
		Source:       r.source,
		BlockedBy:    r.block.by,
		BlockedAt:    encodeTime(r.block.seenAt),
		BlockedUntil: encodeTime(r.block.ends),
		Models:       r.models,
	})
}

func encodeWindow(w *Window) cacheWindow {
	if w == nil {
		return cacheWindow{}
	}

	encoded := cacheWindow{Utilization: &w.Percent}
	if !w.ResetsAt.IsZero() {
		encoded.ResetsAt = strconv.FormatInt(w.ResetsAt.Unix(), 10)
	}
	return encoded
}

// encodeTime gives 0 for the zero time, which the document then omits.
func encodeTime(t time.Time) int64 { return max(t.Unix(), 0) }

// parseReading reads a cacheDocument, and reports whether it is a JSON object.
// The scripts vary in what they write, so it reads field by field, and treats a malformed field as absent.
func parseReading(data []byte) (reading, bool) {
	doc := gjson.ParseBytes(data)
	if !json.Valid(data) || !doc.IsObject() {
		return reading{}, false
	}

	var models map[string]modelLimit
	_ = json.Unmarshal([]byte(doc.Get("model_limits").Raw), &models) // most readings have none

	return reading{
		account:   doc.Get("account").Str,
		fiveHour:  parseWindow(doc.Get("five_hour")),
		sevenDay:  parseWindow(doc.Get("seven_day")),
		source:    doc.Get("source").Str,
		refreshed: parseTime(doc.Get("primaries_refreshed_at").String()),
		block: block{
			by:     doc.Get("blocked_by").Str,
			seenAt: parseTime(doc.Get("blocked_at").Raw),
			ends:   parseTime(doc.Get("blocked_until").Raw),
		},
		models:     models,
		extraUsage: doc.Get("extra_usage").Raw,
	}, true
}

// parseWindow reads a cacheWindow, or a bare percentage. It returns nil for anything else.
func parseWindow(v gjson.Result) *Window {
	used := v
	if v.IsObject() {
		used = v.Get("utilization")
	}
	if used.Type != gjson.Number || used.Num < 0 {
		return nil
	}

	resetsAt := v.Get("resets_at")
	w := &Window{
		Percent:  min(used.Num, 100),
		ResetsAt: parseTime(resetsAt.String()),
	}
	if t, err := time.Parse(time.RFC3339, resetsAt.Str); err == nil {
		w.ResetsAt = t.UTC()
	}
	return w
}

// parseTime reads Unix seconds, and gives the zero time for anything else.
func parseTime(s string) time.Time {
	const bits = 36 // keeps to years that time.Time can encode
	seconds, err := strconv.ParseUint(s, 10, bits)
	if err != nil || seconds == 0 {
		return time.Time{}
	}
	return time.Unix(int64(seconds), 0).UTC()
}
