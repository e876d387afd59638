package settings

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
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
	fromGlobal := New()
	fromGlobal.Env = global.Env
	user := readSource(claude.UserSettings(caller))
	user.Own = true

	sources := []Source{{Path: claude.GlobalFile(caller), Settings: fromGlobal, Own: true}, user}
	for _, path := range projectFiles(cwd) {
		source := readSource(path)
		source.Remote = !files.Same(filepath.Dir(path), filepath.Join(cwd, ".claude"))
		if (source.Data != nil || source.Unread != nil) && !files.Same(path, user.Path) {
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

	settings, _ := Parse(data)
	return Source{Path: path, Settings: settings, Data: data, Unread: err}
}

// projectFiles are those that the CLI loads in cwd. Local settings belong to the
// whole repository, so in a linked worktree the main checkout's apply too.
func projectFiles(cwd string) []string {
	if cwd == "" {
		return nil
	}
	if resolved, err := filepath.EvalSymlinks(cwd); err == nil {
		cwd = resolved
	}

	const shared, local = ".claude/settings.json", ".claude/settings.local.json"
	paths := []string{filepath.Join(cwd, shared), filepath.Join(cwd, local)}
	if root := repositoryRoot(cwd); root != cwd {
		paths = append(paths, filepath.Join(root, local))
	}
	return paths
}

// repositoryRoot is the main checkout of the repository that dir is in, or else dir.
func repositoryRoot(dir string) string {
	for top := dir; ; top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			return mainCheckout(top)
		}
		if top == filepath.Dir(top) {
			return dir
		}
	}
}

// mainCheckout follows a linked worktree's pointers. A bare repository stands for itself.
func mainCheckout(top string) string {
	entry, isLinked := followPointer(top, ".git", "gitdir:")
	if !isLinked {
		return top
	}
	common, isWorktree := followPointer(entry, "commondir", "")
	switch {
	case !isWorktree: // a submodule
		return top
	case filepath.Base(common) == ".git":
		return filepath.Dir(common)
	}
	return common
}

func followPointer(dir, name, prefix string) (string, bool) {
	data, err := text.ReadFound(filepath.Join(dir, name), 8*text.KiB)
	target, ok := strings.CutPrefix(string(data), prefix)
	if err != nil || !ok {
		return "", false
	}

	target = strings.TrimSpace(target)
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	return filepath.Clean(target), true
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
		// It has no keys to look up, so go by its words.
		words := []string{`"deny":["`, `"ask":["`, `"deny":[/`, `"deny":"`, `"PreToolUse"`, `"PermissionRequest"`, `"sandbox"`}
		packed := strings.Join(strings.Fields(string(s.Data)), "")
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(packed, word) })
	}

	keys := []string{
		"permissions.deny", "permissions.ask", "permissions.blockReadsOutsideWorkingDirectories", "sandbox.enabled",
		"hooks.PreToolUse", "hooks.PermissionRequest", "deniedMcpServers", "disabledMcpjsonServers",
	}
	return slices.ContainsFunc(keys, func(key string) bool {
		value := s.Settings.get(key)
		return value.Type != gjson.False && len(value.Array()) > 0
	})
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

// WantsSandbox reports whether the settings turn the sandbox on, and leave open what happens if it cannot start.
func WantsSandbox(overlay *Settings, sources []Source) bool {
	return Effective("sandbox.enabled", overlay, sources).Bool() && Effective("sandbox.failIfUnavailable", overlay, sources).Type != gjson.False
}

// HooksOff says what switches a run's hooks off, or "".
func HooksOff(env envvar.Env, overlay *Settings, sources []Source) string {
	managed := Read(managedSettings())
	blocks := []envvar.Env{env, overlay.Env, managed.Env}
	for _, source := range sources {
		if source.Own { // a project's variables come too late to matter
			blocks = append(blocks, source.Settings.Env)
		}
	}

	for _, name := range []string{claude.SafeMode, claude.BareMode} {
		isOn := func(block envvar.Env) bool { return !slices.Contains([]string{"", "0", "false"}, block[name]) }
		if slices.ContainsFunc(blocks, isOn) {
			return name
		}
	}

	switch {
	case managed.get("allowManagedHooksOnly").Bool():
		return "allowManagedHooksOnly"
	case managed.get("disableAllHooks").Bool(), Effective("disableAllHooks", overlay, sources).Bool():
		return "disableAllHooks"
	}
	return ""
}
