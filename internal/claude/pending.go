package claude

import (
	"runtime"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

// The CLI keeps a wake-up's delay within these, and rounds its time up to a whole minute.
const (
	minWakeup = time.Minute
	maxWakeup = time.Hour
	// WakeupSlack is how long after it is due a wake-up may still come.
	WakeupSlack = time.Minute + 15*time.Second
)

// noteWakeup takes a call of ScheduleWakeup, after which claude -p stays up past its result.
func (s *Summary) noteWakeup(call Block) {
	if call.Name != "ScheduleWakeup" {
		return
	}
	if gjson.GetBytes(call.Input, "stop").Bool() {
		s.Wakeup = time.Time{}
		return
	}

	seconds := min(gjson.GetBytes(call.Input, "delaySeconds").Float(), maxWakeup.Seconds())
	s.wakeupCall = call.ID
	s.Wakeup = time.Now().Add(max(minWakeup, time.Duration(seconds)*time.Second))
}

// ExitTime is how long the CLI may take over SessionEnd hooks after its last
// result. Its stream says nothing of them, so this goes by their timeouts.
func ExitTime(env envvar.Env, overlay *Settings, sources []Source) time.Duration {
	const variable = "CLAUDE_CODE_SESSIONEND_HOOKS_TIMEOUT_MS"
	documents := []*Settings{overlay, {Env: env}, ReadSettings(managedSettings())}
	for _, source := range sources {
		documents = append(documents, source.Settings)
	}

	seconds := 0.0
	for _, document := range documents {
		for _, timeout := range document.get("hooks.SessionEnd.#.hooks.#.timeout|@flatten").Array() {
			seconds = max(seconds, timeout.Float())
		}
		milliseconds, _ := strconv.Atoi(document.Env[variable])
		seconds = max(seconds, float64(milliseconds)/1000)
	}
	return time.Duration(min(seconds, 24*time.Hour.Seconds()) * float64(time.Second))
}

func managedSettings() string {
	if runtime.GOOS == "darwin" {
		return "/Library/Application Support/ClaudeCode/managed-settings.json"
	}
	return "/etc/claude-code/managed-settings.json"
}
