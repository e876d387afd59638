// Package settings reads the CLI's settings files, and builds the overlay: the
// document given with --settings, which outranks them.
package settings

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// MaxSize bounds a settings file.
const MaxSize = 2 * text.MiB

const (
	apiKeyHelperKey = "apiKeyHelper"
	defaultModeKey  = "defaultMode"           // under permissions
	extraDirsKey    = "additionalDirectories" // under permissions
)

// object keeps the keys that are not ours to interpret exactly as they came.
type object map[string]json.RawMessage

func (o object) set(key string, v any) {
	o[key], _ = json.Marshal(v) // only plain values, lists and objects are set
}

// Settings is a settings document. The parts that get changed are held apart
// from the rest, and JSON puts them back.
type Settings struct {
	Env envvar.Env

	top         object
	permissions object
	allow       []string
	deny        []string
}

// New returns an empty document.
func New() *Settings {
	return &Settings{
		Env:         envvar.Env{},
		top:         object{},
		permissions: object{},
	}
}

// Parse reads a document. With an error, it still returns all that it
// could read, since the CLI may forgive what we do not.
func Parse(data []byte) (*Settings, error) {
	top, ok := parseObject(data)
	if !ok {
		return New(), errors.New("is not a JSON object")
	}
	s := &Settings{
		Env:         envvar.FromJSON(top["env"]),
		top:         top,
		permissions: object{},
	}

	raw := top["permissions"]
	if raw == nil {
		return s, nil
	}
	s.permissions, ok = parseObject(raw)
	if !ok {
		return s, errors.New(`has a "permissions" that is not an object`)
	}

	allowErr := s.readRules("allow", &s.allow)
	denyErr := s.readRules("deny", &s.deny)
	return s, cmp.Or(allowErr, denyErr)
}

// parseObject returns an empty object and false for any other JSON, null included.
func parseObject(data []byte) (object, bool) {
	var o object
	if json.Unmarshal(data, &o) != nil || o == nil {
		return object{}, false
	}
	return o, true
}

// readRules reads a list under permissions. With an error, it keeps the entries that are strings.
func (s *Settings) readRules(key string, rules *[]string) error {
	raw := s.permissions[key]
	if raw == nil || json.Unmarshal(raw, rules) == nil {
		return nil
	}

	*rules = slices.DeleteFunc(*rules, func(rule string) bool { return rule == "" })
	return fmt.Errorf(`has a "permissions.%s" that is not a list of strings`, key)
}

// Read reads a file that the CLI would load. Like the CLI, it treats a missing or malformed file as empty.
func Read(path string) *Settings {
	data, _ := text.ReadFound(path, MaxSize)
	s, _ := Parse(data)
	return s
}

// JSON encodes the document.
func (s *Settings) JSON() []byte {
	permissions := maps.Clone(s.permissions)
	if len(s.allow) > 0 {
		permissions.set("allow", s.allow)
	}
	if len(s.deny) > 0 {
		permissions.set("deny", s.deny)
	}

	top := maps.Clone(s.top)
	delete(top, "permissions")
	if len(permissions) > 0 {
		top.set("permissions", permissions)
	}
	top.set("env", s.Env)

	data, _ := json.Marshal(top) // every part is valid JSON already
	return data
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

// get returns the value at a dotted key. It does not see changes to the parts that are held apart.
func (s *Settings) get(key string) gjson.Result {
	top, rest, nested := strings.Cut(key, ".")
	if !nested {
		return gjson.ParseBytes(s.top[top])
	}
	return gjson.GetBytes(s.top[top], rest)
}

// setWithin sets a key of a top-level object, and keeps its other keys.
func (s *Settings) setWithin(top, key string, value any) {
	inner, _ := parseObject(s.top[top])
	inner.set(key, value)
	s.top.set(top, inner)
}
