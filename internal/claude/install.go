package claude

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

// usualPlaces are searched after PATH, which cron and launchd keep short.
var usualPlaces = []string{
	"~/.local/bin",
	"~/.claude/local",
	"~/.npm-global/bin",
	"~/.bun/bin",
	"~/.volta/bin",
	"~/.nvm/versions/node/*/bin",
	"/usr/local/bin",
	"/opt/homebrew/bin",
	"/home/linuxbrew/.linuxbrew/bin",
}

// Find returns the path of the CLI. If a variable names one, no other will do.
func Find(env envvar.Env) (string, error) {
	searchPath := env.Get(envvar.Path)
	variable := envvar.ClaudeBin.Name()

	if name := env.Get(envvar.ClaudeBin); name != "" {
		path, ok := supervise.LookPath(env.Expand(name), searchPath)
		if !ok {
			return "", fault.New(fault.NoClaude, "%s=%s is not an executable file", variable, name).
				Try("correct it or unset it")
		}
		return path, nil
	}

	if path, ok := supervise.LookPath("claude", searchPath); ok {
		return path, nil
	}
	if path, ok := findInUsualPlaces(env); ok {
		return path, nil
	}

	places := strings.Join(usualPlaces, ", ")
	return "", fault.New(fault.NoClaude, "claude is not on PATH (%s) or in %s", searchPath, places).
		Try("install Claude Code, or set %s to its path", variable)
}

func findInUsualPlaces(env envvar.Env) (string, bool) {
	for _, place := range usualPlaces {
		// Of several versions of Node, the one whose name sorts last is tried first.
		matches, _ := filepath.Glob(filepath.Join(env.Expand(place), "claude"))
		for _, match := range slices.Backward(matches) {
			if path, ok := supervise.LookPath(match, ""); ok {
				return path, true
			}
		}
	}
	return "", false
}
