package stream

import (
	"time"

	"github.com/tidwall/gjson"
)

// The CLI keeps a wake-up's delay within these bounds, and rounds the due time up to a whole minute.
const (
	minWakeup = time.Minute
	maxWakeup = time.Hour
	// WakeupSlack is how long after it is due a wake-up may still come.
	WakeupSlack = time.Minute + 15*time.Second
)

// noteWakeup records a call of ScheduleWakeup, after which claude -p stays up past its result.
func (s *Summary) noteWakeup(call Block) {
	if call.Name != "ScheduleWakeup" {
		return
	}
	if gjson.GetBytes(call.Input, "stop").Bool() {
		s.Wakeup = time.Time{}
		return
	}

	seconds := min(gjson.GetBytes(call.Input, "delaySeconds").Float(), maxWakeup.Seconds())
	delay := max(minWakeup, time.Duration(seconds)*time.Second)
	s.Wakeup = time.Now().Add(delay)
	s.wakeupCall = call.ID
}
