package settings

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Source is a settings file that the CLI loads by itself.
type Source struct {
	Path     string
	Settings *Settings
	// Data is the file's text. It is nil for .claude.json, which is not a settings file throughout.
	Data []byte
	// Unread is why a file that is there could not be read.
	Unread error
	// Own is true for the user's files, which may choose a proxy and CAs.
	Own bool
	// Remote is true for a repository's file above the run's folder, which not every CLI loads.
	Remote bool
}

// Sources reads the settings files of a run in cwd, weakest first. caller is
// the environment before any lane changed it; cwd may be empty.
func Sources(caller envvar.Env, global claude.Global, cwd string) []Source {
	fromGlobal := Source{
		Path:     claude.GlobalFile(caller),
		Settings: New(),
		Own:      true,
	}
	fromGlobal.Settings.Env = global.Env

	user := readSource(claude.UserSettings(caller))
	user.Own = true

	sources := []Source{fromGlobal, user}
	for _, path := range projectFiles(cwd) {
		source := readSource(path)
		source.Remote = !files.Same(filepath.Dir(path), filepath.Join(cwd, ".claude"))

		// In the home folder, the project's file is the user's own.
		exists := source.Data != nil || source.Unread != nil
		if exists && !files.Same(path, user.Path) {
			sources = append(sources, source)
		}
	}
	return sources
}

func readSource(path string) Source {
	data, err := text.ReadFound(path, MaxSize)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		err = nil
	}

	settings, _ := Parse(data) // whether a broken file matters is the CLI's to say: see Inspection
	return Source{
		Path:     path,
		Settings: settings,
		Data:     data,
		Unread:   err,
	}
}

// ExtraDirs returns the existing folders that the file opens to a run in cwd. A
// relative one is looked for from cwd and from the file's own project.
func (s Source) ExtraDirs(env envvar.Env, cwd string) []string {
	project := filepath.Dir(filepath.Dir(s.Path))
	return slices.Compact(append(s.Settings.ExtraDirs(env, cwd), s.Settings.ExtraDirs(env, project)...))
}

// Restricts reports whether the file forbids a run anything, by a rule, a hook or the sandbox.
func (s Source) Restricts() bool {
	if !json.Valid(s.Data) {
		return looksRestrictive(string(s.Data))
	}

	keys := []string{
		"permissions.deny", "permissions.ask", "permissions.blockReadsOutsideWorkingDirectories", "sandbox.enabled",
		"hooks.PreToolUse", "hooks.PermissionRequest", "deniedMcpServers", "disabledMcpjsonServers",
	}
	return slices.ContainsFunc(keys, func(key string) bool {
		// A value that is not a list counts as a list of one.
		value := s.Settings.get(key)
		return value.Type != gjson.False && len(value.Array()) > 0
	})
}

// looksRestrictive goes by the words of a file that is not JSON, and so has no keys to look up.
func looksRestrictive(content string) bool {
	words := []string{
		`"deny":["`, `"ask":["`, `"deny":[/`, `"deny":"`, `"PreToolUse"`, `"PermissionRequest"`, `"sandbox"`,
	}
	packed := strings.Join(strings.Fields(content), "")
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(packed, word) })
}

// Effective is the value that the strongest document gives a dotted key.
func Effective(key string, overlay *Settings, sources []Source) gjson.Result {
	if value := overlay.get(key); value.Exists() {
		return value
	}
	for _, source := range slices.Backward(sources) {
		if value := source.Settings.get(key); value.Exists() {
			return value
		}
	}
	return gjson.Result{}
}

// Chosen keeps the sources that a list for --setting-sources names. It always keeps .claude.json, as the CLI does.
func Chosen(sources []Source, list string) []Source {
	return slices.DeleteFunc(sources, func(s Source) bool {
		name := "project"
		switch {
		case s.Own && filepath.Base(s.Path) == ".claude.json":
			return false
		case s.Own:
			name = "user"
		case strings.HasSuffix(s.Path, localFile):
			name = "local"
		}
		return !strings.Contains(list, name)
	})
}
