package claude

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Size limits for .claude.json. Above largeGlobal the result of reading it is cached, and
// above maxGlobal it is not read.
const (
	largeGlobal = 128 * text.KiB
	maxGlobal   = 512 * text.MiB
)

// ConfigDir is the profile that the CLI uses in env: the folder of its settings and login.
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
	Version string     `json:"version"` // the time and size of the file that this was read from
	Account string     `json:"account"` // a digest, or "" when nobody is logged in
	Verbose bool       `json:"verbose,omitempty"`
	Env     envvar.Env `json:"-"`
}

// ReadGlobal reads a .claude.json; a missing or broken file gives an empty Global. The file
// grows to megabytes, so the result for a large one is cached in cacheDir, unless that is "".
func ReadGlobal(path, cacheDir string) Global {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxGlobal {
		return Global{}
	}

	version := fmt.Sprint(info.ModTime().UnixNano(), info.Size())
	if info.Size() <= largeGlobal || cacheDir == "" {
		return parseGlobal(path, version)
	}

	cache := filepath.Join(cacheDir, "identity-"+text.Digest(path)+".json")
	if cached, ok := readCachedGlobal(cache); ok && cached.Version == version {
		return cached
	}

	// An env block may hold secrets, so a file that has one is never cached.
	global := parseGlobal(path, version)
	if len(global.Env) == 0 {
		encode := func([]byte) ([]byte, error) { return json.Marshal(global) }
		_ = state.Update(cache, state.Buffered, encode) // only a cache
	}
	return global
}

func parseGlobal(path, version string) Global {
	data, _ := os.ReadFile(path) // a regular file, of the CLI's own writing
	global := Global{
		Version: version,
		Verbose: gjson.GetBytes(data, "verbose").Bool(),
		Env:     envvar.FromJSON([]byte(gjson.GetBytes(data, "env").Raw)),
	}

	id := gjson.GetBytes(data, "oauthAccount.accountUuid")
	if id.Type == gjson.String && id.Str != "" {
		global.Account = text.Digest(id.Str)
	}
	return global
}

func readCachedGlobal(cache string) (Global, bool) {
	data, err := state.Read(cache)
	if err != nil {
		return Global{}, false
	}

	var global Global
	err = json.Unmarshal(data, &global)
	return global, err == nil
}

// GlobalFor returns a .claude.json that keeps only the projects at or above the given
// folders. It also drops their history, the list of GitHub repositories and the API key.
func GlobalFor(path string, folders ...string) []byte {
	var global map[string]json.RawMessage
	data, _ := text.ReadFound(path, maxGlobal)
	if json.Unmarshal(data, &global) != nil || global == nil {
		return []byte("{}")
	}

	var projects map[string]map[string]json.RawMessage
	_ = json.Unmarshal(global["projects"], &projects) // it may have none
	maps.DeleteFunc(projects, func(dir string, _ map[string]json.RawMessage) bool {
		return !slices.ContainsFunc(folders, func(own string) bool { return files.Within(own, dir) })
	})
	for _, project := range projects {
		delete(project, "history")
	}

	delete(global, "projects")
	delete(global, "githubRepoPaths")
	delete(global, "primaryApiKey")
	if len(projects) > 0 {
		global["projects"], _ = json.Marshal(projects) // it was decoded from JSON
	}
	data, _ = json.Marshal(global)
	return data
}

// LoginDir is the folder of the subscription's login.
func LoginDir(env envvar.Env) string {
	dir, isSet := env[LoginDirVariable]
	if !isSet {
		return ConfigDir(env)
	}
	return cmp.Or(dir, filepath.Join(env.Home(), ".claude"))
}

// CredentialsFile holds the subscription's login, which only the CLI may open.
func CredentialsFile(env envvar.Env) string {
	return filepath.Join(LoginDir(env), ".credentials.json")
}

// LoginVersion changes when someone logs in or out. It never opens the credentials file.
func LoginVersion(env envvar.Env) string {
	info, err := os.Stat(CredentialsFile(env))
	if err != nil {
		return ""
	}
	return info.ModTime().String()
}
