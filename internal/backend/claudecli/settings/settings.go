// Package settings reads the CLI's settings files, and builds the overlay that outranks them.
package settings

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// MaxSize bounds a settings file.
const MaxSize = 2 * text.MiB

const (
	keyHelper = "apiKeyHelper"
	extraDirs = "additionalDirectories"
)

// object keeps the keys that are not ours to interpret exactly as they came.
type object map[string]json.RawMessage

func (o object) set(key string, v any) {
	o[key], _ = json.Marshal(v) // only strings, lists and objects are set
}

// Settings is a settings document.
type Settings struct {
	Env         envvar.Env
	top         object
	permissions object
	allow, deny []string
}

// New returns an empty document.
func New() *Settings {
	return &Settings{Env: envvar.Env{}, top: object{}, permissions: object{}}
}

// Parse reads a document. With an error, it still returns all that it
// could read, since the CLI may forgive what we do not.
func Parse(data []byte) (*Settings, error) {
	s := New()
	if err := json.Unmarshal(data, &s.top); err != nil || s.top == nil {
		return New(), errors.New("is not a JSON object")
	}
	s.Env = envvar.FromJSON(s.top["env"])

	raw := s.top["permissions"]
	if raw != nil && (json.Unmarshal(raw, &s.permissions) != nil || s.permissions == nil) {
		s.permissions = object{}
		return s, errors.New(`has a "permissions" that is not an object`)
	}
	return s, cmp.Or(s.readRules("allow", &s.allow), s.readRules("deny", &s.deny))
}

func (s *Settings) readRules(key string, rules *[]string) error {
	raw := s.permissions[key]
	if raw == nil || json.Unmarshal(raw, rules) == nil {
		return nil
	}
	*rules = slices.DeleteFunc(*rules, func(rule string) bool { return rule == "" })
	return fmt.Errorf(`has a "permissions.%s" that is not a list of strings`, key)
}

// Read reads a file that the CLI would load. Like the CLI, it takes one
// that is missing or is not JSON to be empty.
func Read(path string) *Settings {
	data, _ := text.ReadFound(path, MaxSize)
	s, _ := Parse(data)
	return s
}

// IsInline reports whether the value of --settings or --mcp-config is JSON, not
// a path. JSON that is broken at its start counts too: taken for a path, it
// would be quoted in an error, secrets and all.
func IsInline(value string) bool {
	if strings.HasPrefix(strings.TrimSpace(value), "{") {
		return true
	}
	if !strings.ContainsAny(value, `{}"`) {
		return false
	}
	_, err := os.Lstat(value)
	return err != nil
}

// Document returns the JSON that such a value is, or names.
func Document(ctx context.Context, value string) ([]byte, error) {
	if IsInline(value) {
		return []byte(value), nil
	}
	return text.ReadFile(ctx, value, MaxSize)
}

// SelectsBypass reports whether the document defaults to bypass.
func (s *Settings) SelectsBypass() bool {
	return claude.IsBypass(gjson.ParseBytes(s.permissions["defaultMode"]).String())
}

// FromCaller parses the document that --settings gave, and refuses one that
// asks for bypass or for another credential or endpoint.
func FromCaller(data []byte) (*Settings, error) {
	refuse := func(reason fault.Reason, format string, args ...any) (*Settings, error) {
		return nil, fault.New(reason, "--settings "+format, args...).On("settings")
	}

	s, err := Parse(data)
	if err != nil {
		return refuse(fault.Settings, "%v; correct it, since Claude Code would ignore it in silence", err)
	}
	if s.SelectsBypass() {
		return refuse(fault.Policy, "sets permissions.defaultMode to bypassPermissions, which is never allowed; remove that key")
	}
	if keys := s.Overrides(claude.LaneDecides); len(keys) > 0 {
		return refuse(fault.Settings, "sets %s, which the lane decides; remove that and use --lane or --model", strings.Join(keys, ", "))
	}
	return s, nil
}

// Overrides names the keys that set a credential or a protected variable.
func (s *Settings) Overrides(protected func(name string) bool) []string {
	var keys []string
	for _, name := range s.Env.Names() {
		if s.Env[name] != "" && (protected(name) || claude.MovesLogin(name)) {
			keys = append(keys, "env."+name)
		}
	}
	if gjson.ParseBytes(s.top[keyHelper]).String() != "" {
		keys = append(keys, keyHelper)
	}
	return keys
}

// Only returns some top-level keys as inline settings, or "" if it has none of them.
func (s *Settings) Only(keys ...string) string {
	kept := maps.Clone(s.top)
	maps.DeleteFunc(kept, func(key string, _ json.RawMessage) bool { return !slices.Contains(keys, key) })
	if len(kept) == 0 {
		return ""
	}

	data, _ := json.Marshal(kept) // it was parsed from JSON
	return string(data)
}

// ExtraDirs returns the existing folders that the document opens to a run in cwd.
func (s *Settings) ExtraDirs(env envvar.Env, cwd string) []string {
	var paths []string
	for _, dir := range gjson.ParseBytes(s.permissions[extraDirs]).Array() {
		paths = append(paths, dir.Str)
	}
	return existing(env, cwd, paths)
}

// DenyReads keeps the file tools and @ mentions out of absolute paths.
func (s *Settings) DenyReads(paths []string) {
	for _, path := range paths {
		if rule := readRule(path); !slices.Contains(s.deny, rule) {
			s.deny = append(s.deny, rule)
		}
	}
}

// KeepDenyRules adds those of another document. A path that begins with one
// slash is relative to that document, and cannot be moved.
func (s *Settings) KeepDenyRules(other *Settings) {
	for _, rule := range other.deny {
		_, argument, _ := strings.Cut(rule, "(")
		isAnchored := strings.HasPrefix(argument, "/") && !strings.HasPrefix(argument, "//")
		if !isAnchored && !slices.Contains(s.deny, rule) {
			s.deny = append(s.deny, rule)
		}
	}
}

// AllowReads lets the file tools read a folder outside the working directory.
func (s *Settings) AllowReads(dir string) { s.allow = append(s.allow, readRule(dir)) }

// A rule holds a gitignore pattern, in which // begins an absolute path.
func readRule(path string) string {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`)
	return fmt.Sprintf("Read(/%s/**)", strings.TrimSuffix(escape.Replace(path), "/"))
}

// ForWorker lets a worker's session take messages on its inbox socket. With
// inPlace it edits the folder it was started in, not a git worktree of its own.
// statusLine, if not empty, is run with each update of its usage.
func (s *Settings) ForWorker(inPlace bool, statusLine string) {
	s.top.set("crossSessionInbound", "accept")
	if inPlace {
		s.setWithin("worktree", "bgIsolation", "none")
	}
	if statusLine != "" && s.top["statusLine"] == nil {
		s.top.set("statusLine", map[string]string{"type": "command", "command": statusLine})
	}
}

// ForLane drops what must not follow the user's settings to another provider.
func (s *Settings) ForLane() {
	delete(s.top, "model")
	delete(s.top, keyHelper)
	delete(s.permissions, extraDirs)
	delete(s.top, "permissions") // JSON puts back what is left of them
	maps.DeleteFunc(s.Env, func(name, _ string) bool {
		return claude.LaneDecides(name) || claude.MovesLogin(name) || secret.Named(name) || claude.Transports(name) ||
			name == "CLAUDE_CODE_AUTO_MODE_SERVER"
	})
}

// JSON encodes the document.
func (s *Settings) JSON() []byte {
	top, permissions := maps.Clone(s.top), maps.Clone(s.permissions)
	for key, rules := range map[string][]string{"allow": s.allow, "deny": s.deny} {
		if len(rules) > 0 {
			permissions.set(key, rules)
		}
	}
	if len(permissions) > 0 {
		top.set("permissions", permissions)
	}
	top.set("env", s.Env)
	data, _ := json.Marshal(top) // every part is valid JSON already
	return data
}

// ProtectiveKeys are the top-level keys that restrict a run.
var ProtectiveKeys = []string{"permissions", "hooks", "sandbox"}

// Protective reports whether a dotted key of a settings document is among those that restrict a run.
func Protective(key string) bool {
	top, _, _ := strings.Cut(key, ".")
	return slices.Contains(ProtectiveKeys, top)
}

// get returns the value at a dotted key, outside env.
func (s *Settings) get(key string) gjson.Result {
	top, rest, nested := strings.Cut(key, ".")
	if !nested {
		return gjson.ParseBytes(s.top[top])
	}
	return gjson.GetBytes(s.top[top], rest)
}

// setWithin sets a key of a top-level object, and keeps its other keys.
func (s *Settings) setWithin(top, key string, value any) {
	var inner object
	if json.Unmarshal(s.top[top], &inner) != nil || inner == nil {
		inner = object{}
	}
	inner.set(key, value)
	s.top.set(top, inner)
}

// RequireSandbox makes the CLI refuse to start, where it would run commands without its sandbox.
func (s *Settings) RequireSandbox() {
	s.setWithin("sandbox", "enabled", true)
	s.setWithin("sandbox", "failIfUnavailable", true)
}

// GuardReads has a shell command pass or deny each call of a tool that reads files.
func (s *Settings) GuardReads(command string) {
	type hook struct {
		Type    string `json:"type"`
		Command string `json:"command"`
	}
	entry, _ := json.Marshal(struct { // strings always encode
		Matcher string `json:"matcher"`
		Hooks   []hook `json:"hooks"`
	}{"Read|Grep|Glob|Edit|NotebookEdit", []hook{{"command", command}}})

	var entries []json.RawMessage
	_ = json.Unmarshal([]byte(s.get("hooks.PreToolUse").Raw), &entries) // most documents have none
	s.setWithin("hooks", "PreToolUse", append(entries, entry))
}

// HasHooks reports whether the document sets any.
func (s *Settings) HasHooks() bool { return len(s.get("hooks").Map()) > 0 }

// BlockOutsideReads keeps the file tools to the run's own folders, and to
// reading the others that are named. No allow rule would open those.
func (s *Settings) BlockOutsideReads(except []string) {
	s.permissions.set("blockReadsOutsideWorkingDirectories", true)
	if len(except) == 0 {
		return
	}

	var dirs []string
	_ = json.Unmarshal(s.permissions[extraDirs], &dirs) // most documents have none
	s.permissions.set(extraDirs, append(dirs, except...))
	for _, dir := range except {
		s.deny = append(s.deny, "Edit"+strings.TrimPrefix(readRule(dir), "Read"))
	}
}
