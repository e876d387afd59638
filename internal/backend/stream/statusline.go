package stream

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// StatusLine is what the CLI gives its status-line command.
type StatusLine struct {
	SessionID  string `json:"session_id"`
	Transcript string `json:"transcript_path"`
	Cost       struct {
		APIDurationMS float64 `json:"total_api_duration_ms"`
	} `json:"cost"`
	Limits struct {
		FiveHour *shownWindow `json:"five_hour"`
		SevenDay *shownWindow `json:"seven_day"`
	} `json:"rate_limits"`
}

type shownWindow struct {
	Percent  *float64    `json:"used_percentage"`
	ResetsAt json.Number `json:"resets_at"`
}

// Windows returns the two windows with Utilization from 0 to 1, as in the stream. Either may be nil.
func (s StatusLine) Windows() (five, seven *Window) {
	return s.Limits.FiveHour.window(), s.Limits.SevenDay.window()
}

func (w *shownWindow) window() *Window {
	if w == nil || w.Percent == nil {
		return nil
	}

	reset, _ := w.ResetsAt.Int64() // 0 stands for an unknown time
	return &Window{Utilization: new(*w.Percent / 100), ResetsAt: reset}
}

// Progress returns a digest that changes when the session has had another response.
func (s StatusLine) Progress() string {
	limits, _ := json.Marshal(s.Limits) // it was parsed from JSON
	return text.Digest(fmt.Sprint(s.Cost.APIDurationMS, string(limits)))
}

// At is when the session last did anything, and so the newest its numbers can be.
func (s StatusLine) At() time.Time {
	if info, err := os.Stat(s.Transcript); err == nil && info.ModTime().Before(time.Now()) {
		return info.ModTime()
	}
	return time.Now()
}
