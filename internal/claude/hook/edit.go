package hook

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// edit returns why a file tool must not change path, or "".
func (g Rules) edit(path string, e *event) string {
	if g.isPolicy(path) {
		return g.refusal(path)
	}
	isUsers := path == g.userSettings()
	isProjects := filepath.Base(filepath.Dir(path)) == ".claude" && strings.HasPrefix(filepath.Base(path), "settings")
	if !isUsers && !isProjects {
		return ""
	}

	data, _ := text.ReadFound(path, settings.MaxSize) // a missing file is empty
	before := string(data)
	after, exact := e.applyTo(before)

	switch {
	case isUsers && !exact: // the Edit tool forgives some differences, so the edit might still apply
		return "old_string is not in " + path + " as written. Copy it exactly."
	case gjson.Get(after, "disableAllHooks").Bool() && !gjson.Get(before, "disableAllHooks").Bool():
		return "disableAllHooks would switch off chokepoint's hook, which only the user may do."
	case isUsers && g.weakens(before, after):
		return g.refusal(path)
	}
	return ""
}

// applyTo returns a file's content after the call, and whether each edit found its text.
func (e *event) applyTo(content string) (after string, exact bool) {
	if e.Input.Content != nil {
		content = *e.Input.Content
	}

	exact = true
	for _, change := range append(e.Input.Edits, e.Input.edit) {
		exact = exact && strings.Contains(content, change.Old)
		times := 1
		if change.All && change.Old != "" {
			times = -1
		}
		content = strings.Replace(content, change.Old, change.New, times)
	}
	return content, exact
}

// weakens reports whether an edit of the user's settings changes our hook or a seam.
func (g Rules) weakens(before, after string) bool {
	now, err := settings.Parse([]byte(after))
	if err != nil || !slices.Equal(entries(before), entries(after)) {
		return true // the CLI drops a broken file whole
	}
	was, err := settings.Parse([]byte(before))
	if err != nil {
		was = settings.New()
	}

	return slices.ContainsFunc(append(g.Policy().AllSeams(), envvar.ClaudeConfigDir.Name()), func(name string) bool {
		old, wasSet := was.Env[name]
		value, isSet := now.Env[name]
		return old != value || wasSet != isSet
	})
}
