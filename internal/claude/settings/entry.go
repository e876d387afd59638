package settings

import (
	"strings"

	"github.com/tidwall/gjson"
)

// Entry is a deny rule, an ask rule or a hook, under its dotted key.
type Entry struct{ Key, Value string }

// IsHook reports whether Value is a hook's command, URL or prompt.
func (e Entry) IsHook() bool { return strings.HasPrefix(e.Key, "hooks.") }

// Restricts reports whether a run would lose a protection without the entry.
func (e Entry) Restricts() bool {
	if e.IsHook() {
		return strings.EqualFold(e.Key, "hooks.PreToolUse") || strings.EqualFold(e.Key, "hooks.PermissionRequest")
	}
	return strings.TrimSpace(e.Value) != ""
}

// Entries lists the document's rules and hooks.
func (s *Settings) Entries() []Entry { return entries(s.get) }

// EntriesIn lists the rules and hooks of settings that the CLI has reported.
func EntriesIn(document gjson.Result) []Entry { return entries(document.Get) }

// entries lists the rules and hooks of a document. get looks up its dotted keys.
func entries(get func(key string) gjson.Result) []Entry {
	var found []Entry
	for _, key := range []string{"permissions.deny", "permissions.ask"} {
		for _, rule := range get(key).Array() {
			found = append(found, Entry{Key: key, Value: rule.String()})
		}
	}

	get("hooks").ForEach(func(event, matchers gjson.Result) bool {
		for _, hook := range matchers.Get("#.hooks|@flatten").Array() {
			// A hook has one of the three, by its type.
			action := hook.Get("command").Str + hook.Get("url").Str + hook.Get("prompt").Str
			found = append(found, Entry{Key: "hooks." + event.Str, Value: action})
		}
		return true
	})
	return found
}
