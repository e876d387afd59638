package settings

import (
	"runtime"
	"strconv"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

// ExitTime is how long the CLI may take over SessionEnd hooks after its last
// result. Its stream says nothing of them, so this goes by their timeouts.
func ExitTime(env envvar.Env, overlay *Settings, sources []Source) time.Duration {
	const variable = "CLAUDE_CODE_SESSIONEND_HOOKS_TIMEOUT_MS"
	documents := []*Settings{overlay, {Env: env}, Read(managedSettings())}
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
