package hook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	matcher = "Bash|PowerShell|Monitor|Write|Edit|MultiEdit|NotebookEdit"
	// firstMatcher is the one that earlier releases installed.
	firstMatcher = "Bash|Monitor|Write|Edit|MultiEdit|NotebookEdit"
	signature    = "seam-guard hook"
	listPath     = "hooks." + eventName
)

// entries returns our hook's entries in a settings document, as compact JSON.
func entries(settings string) []string {
	var found []string
	var doc struct {
		Hooks map[string][]json.RawMessage `json:"hooks"`
	}
	_ = json.Unmarshal([]byte(settings), &doc) // a malformed list holds no hook
	for _, entry := range doc.Hooks[eventName] {
		var compact bytes.Buffer
		if json.Compact(&compact, entry) == nil && strings.Contains(compact.String(), signature) {
			found = append(found, compact.String())
		}
	}
	return found
}

// Installed returns the hook's command in a settings file, or "".
func Installed(path string) string {
	data, _ := text.ReadFound(path, settings.MaxSize)
	if gjson.GetBytes(data, "disableAllHooks").Bool() {
		return ""
	}
	_, command := locate(data)
	return command
}

// IsIn reports whether a settings document holds the hook.
func IsIn(settings []byte) bool {
	_, command := locate(settings)
	return command != ""
}

// locate returns the JSON path of our hook's command, and the command.
func locate(settings []byte) (path, command string) {
	for i, entry := range gjson.GetBytes(settings, listPath).Array() {
		for j, h := range entry.Get("hooks").Array() {
			if command := h.Get("command").Str; strings.Contains(command, signature) {
				return fmt.Sprintf("%s.%d.hooks.%d.command", listPath, i, j), command
			}
		}
	}
	return "", ""
}

// Outdated reports whether a settings file has the hook as an earlier release
// installed it, for fewer tools.
func Outdated(path string) bool {
	data, _ := text.ReadFound(path, settings.MaxSize)
	return outdatedMatcher(data) != ""
}

// outdatedMatcher returns the JSON path of such a hook's matcher, or "".
func outdatedMatcher(settings []byte) string {
	at, _ := locate(settings)
	entry, _, found := strings.Cut(at, ".hooks.")
	if !found || gjson.GetBytes(settings, entry+".matcher").Str != firstMatcher {
		return ""
	}
	return entry + ".matcher"
}

// Install adds the hook to a settings file, or points it at self, and keeps
// all else. It reports whether the file changed.
func Install(path, self string) (bool, error) {
	path, mode := host.RealPath(path), fs.FileMode(state.FileMode) // it may be a link into dotfiles
	data, err := text.ReadFound(path, settings.MaxSize)
	if info, statErr := os.Stat(path); statErr == nil {
		mode = info.Mode().Perm()
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(data)) == 0 {
		data, err = []byte("{}"), nil
	}
	if err != nil {
		return false, err
	}
	hooks, list := gjson.GetBytes(data, "hooks"), gjson.GetBytes(data, listPath)
	if !json.Valid(data) || !gjson.ParseBytes(data).IsObject() || hooks.Exists() && !hooks.IsObject() || list.Exists() && !list.IsArray() {
		return false, fmt.Errorf("%s is not valid settings JSON, and was left as it is; correct it first", path)
	}
	command := text.Quote(self) + " " + signature
	outdated := outdatedMatcher(data)
	if outdated != "" {
		if data, err = sjson.SetBytes(data, outdated, matcher); err != nil {
			return false, err
		}
	}

	switch at, current := locate(data); {
	case current == command && outdated == "":
		return false, nil
	case current == "":
		quoted, _ := json.Marshal(command) // a string always encodes
		data, err = sjson.SetRawBytes(data, listPath+".-1", fmt.Appendf(nil, `{"matcher":%q,"hooks":[{"type":"command","command":%s}]}`, matcher, quoted))
	default:
		data, err = sjson.SetBytes(data, at, command)
	}
	var indented bytes.Buffer
	if err == nil {
		err = json.Indent(&indented, bytes.TrimSpace(data), "", "  ")
	}
	if err != nil {
		return false, err
	}
	return true, state.ReplaceAs(path, append(indented.Bytes(), '\n'), mode, state.Synced)
}
