package claude

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// usualPlaces are searched after PATH, which cron and launchd keep short.
var usualPlaces = []string{
	"~/.local/bin", "~/.claude/local", "~/.npm-global/bin", "~/.bun/bin", "~/.volta/bin", "~/.nvm/versions/node/*/bin",
	"/usr/local/bin", "/opt/homebrew/bin", "/home/linuxbrew/.linuxbrew/bin",
}

// Find returns the path of the CLI.
func Find(env envvar.Env) (string, error) {
	if name := env.Get(envvar.ClaudeBin); name != "" {
		if path, ok := supervise.LookPath(env.Expand(name), env.Get(envvar.Path)); ok {
			return path, nil
		}
		return "", fault.New(fault.NoClaude, "%s=%s is not an executable file; correct it or unset it", envvar.ClaudeBin.Name(), name)
	}
	if path, ok := supervise.LookPath("claude", env.Get(envvar.Path)); ok {
		return path, nil
	}
	for _, place := range usualPlaces {
		matches, _ := filepath.Glob(filepath.Join(env.Expand(place), "claude"))
		for _, match := range slices.Backward(matches) {
			if path, ok := supervise.LookPath(match, ""); ok {
				return path, nil
			}
		}
	}
	return "", fault.New(fault.NoClaude, "claude is not on PATH (%s) or in %s; install Claude Code, or set %s to its path",
		env.Get(envvar.Path), strings.Join(usualPlaces, ", "), envvar.ClaudeBin.Name())
}

// ConfigDir is the profile that the CLI uses in env.
func ConfigDir(env envvar.Env) string {
	if dir := env.Get(envvar.ClaudeConfigDir); dir != "" {
		return dir
	}
	return filepath.Join(env.Home(), ".claude")
}

// UserSettings is the user's own settings file in env.
func UserSettings(env envvar.Env) string { return filepath.Join(ConfigDir(env), "settings.json") }

// GlobalFile is .claude.json, where the CLI keeps who is logged in.
func GlobalFile(env envvar.Env) string {
	if dir := env.Get(envvar.ClaudeConfigDir); dir != "" {
		return filepath.Join(dir, ".claude.json")
	}
	return filepath.Join(env.Home(), ".claude.json")
}

// Global is what we use of .claude.json.
type Global struct {
	Version string     `json:"version"` // of the file that this was read from
	Account string     `json:"account"` // a digest, or "" when nobody is logged in
	Env     envvar.Env `json:"-"`
}

// ReadGlobal reads a .claude.json; a missing or broken one says nothing. The
// file grows to megabytes, so the answer for a large one is kept in cacheDir.
func ReadGlobal(path, cacheDir string) Global {
	const large, limit = 128 * text.KiB, 512 * text.MiB
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return Global{}
	}
	g := Global{Version: fmt.Sprint(info.ModTime().UnixNano(), info.Size())}
	cache := filepath.Join(cacheDir, "identity-"+text.Digest(path)+".json")
	if info.Size() > large && cacheDir != "" {
		var cached Global
		if data, err := os.ReadFile(cache); err == nil && json.Unmarshal(data, &cached) == nil && cached.Version == g.Version {
			return cached
		}
	}
	data, _ := os.ReadFile(path) // a regular file, of the CLI's own writing
	if id := gjson.GetBytes(data, "oauthAccount.accountUuid"); id.Type == gjson.String && id.Str != "" {
		g.Account = text.Digest(id.Str)
	}
	g.Env = envvar.FromJSON([]byte(gjson.GetBytes(data, "env").Raw))
	if info.Size() > large && len(g.Env) == 0 && cacheDir != "" { // an env block may hold secrets
		_ = state.Update(cache, state.Buffered, func([]byte) ([]byte, error) { return json.Marshal(g) }) // only a cache
	}
	return g
}

// LoginVersion changes when someone logs in or out. It looks at the
// credentials file from outside only.
func LoginVersion(env envvar.Env) string {
	info, err := os.Stat(filepath.Join(ConfigDir(env), ".credentials.json"))
	if err != nil {
		return ""
	}
	return info.ModTime().String()
}
