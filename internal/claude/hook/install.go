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

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	matcher = "Bash|PowerShell|Monitor|Write|Edit|MultiEdit|NotebookEdit"
	// firstMatcher is the matcher that earlier releases installed.
	firstMatcher = "Bash|Monitor|Write|Edit|MultiEdit|NotebookEdit"
	signature    = settings.OurHook
	listPath     = "hooks." + eventName
)

// entries returns our hook's entries in a settings document, as compact JSON.
func entries(document string) []string {
	var found []string
	var doc struct {
		Hooks map[string][]json.RawMessage `json:"hooks"`
	}
	_ = json.Unmarshal([]byte(document), &doc) // a malformed list holds no hook
	for _, entry := range doc.Hooks[eventName] {
		var compact bytes.Buffer
		if json.Compact(&compact, entry) == nil && strings.Contains(compact.String(), signature) {
			found = append(found, compact.String())
		}
	}
	return found
}

// IsIn reports whether a settings document holds the hook.
func IsIn(document []byte) bool {
	_, command := locate(document)
	return command != ""
}

// locate returns the JSON path of our hook's command, and the command.
func locate(document []byte) (path, command string) {
	for i, entry := range gjson.GetBytes(document, listPath).Array() {
		for j, h := range entry.Get("hooks").Array() {
			if command := h.Get("command").Str; strings.Contains(command, signature) {
				return fmt.Sprintf("%s.%d.hooks.%d.command", listPath, i, j), command
			}
		}
	}
	return "", ""
}

// outdatedMatcher returns the JSON path of our hook's matcher if that is still firstMatcher, or else "".
func outdatedMatcher(document []byte) string {
	at, _ := locate(document)
	entry, _, found := strings.Cut(at, ".hooks.")
	if !found || gjson.GetBytes(document, entry+".matcher").Str != firstMatcher {
		return ""
	}
	return entry + ".matcher"
}

// Installation is the state of the hook in a settings file.
type Installation struct {
	// Command is "" if the hook is not there, or is switched off.
	Command string
	// Runs is true if its program can be found.
	Runs bool
	// Outdated is true if the hook has an earlier release's matcher, which covers fewer tools.
	Outdated bool
}

// Examine looks at the hook in the user's settings.
func Examine(env envvar.Env) Installation {
	data, _ := text.ReadFound(claude.UserSettings(env), settings.MaxSize)
	if gjson.GetBytes(data, "disableAllHooks").Bool() {
		return Installation{}
	}

	_, command := locate(data)
	program, _, _ := strings.Cut(command, " "+signature)
	program = strings.TrimSuffix(program, " hook") // the applet may be called by its own name
	_, runs := supervise.LookPath(strings.Trim(program, `'"`), env.Get(envvar.Path))
	return Installation{Command: command, Runs: runs, Outdated: outdatedMatcher(data) != ""}
}

// AddTo gives a run's settings the hook. The CLI runs it once, even if it is installed too.
func AddTo(s *settings.Settings, self string) { s.BeforeTools(matcher, commandOf(self)) }

func commandOf(self string) string { return text.Quote(self) + " " + signature }

// Install adds the hook to a settings file, or points it at self, and keeps
// all else. It reports whether the file changed.
func Install(path, self string) (bool, error) {
	path = files.Real(path) // it may be a link into dotfiles
	data, err := readEditable(path)
	if err != nil {
		return false, err
	}

	command := commandOf(self)
	if _, current := locate(data); current == command && outdatedMatcher(data) == "" {
		return false, nil
	}
	data, err = withHook(data, command)
	if err != nil {
		return false, err
	}

	return true, save(path, data)
}

// Uninstall removes the hook from a settings file, and any list or object that this leaves
// empty. It reports whether the hook was there.
func Uninstall(path string) (bool, error) {
	path = files.Real(path)
	data, _ := text.ReadFound(path, settings.MaxSize)
	at, _ := locate(data)
	if at == "" {
		return false, nil
	}
	data, err := readEditable(path)
	if err != nil {
		return true, err
	}

	entry, _, _ := strings.Cut(at, ".hooks.")
	data, _ = sjson.DeleteBytes(data, strings.TrimSuffix(at, ".command")) // each of these paths is there
	levels := []struct{ holder, content string }{{entry, entry + ".hooks"}, {listPath, listPath}, {"hooks", "hooks.@keys"}}
	for _, level := range levels {
		if len(gjson.GetBytes(data, level.content).Array()) > 0 {
			break
		}
		data, _ = sjson.DeleteBytes(data, level.holder)
	}
	return true, save(path, data)
}

func save(path string, data []byte) error {
	var indented bytes.Buffer
	if err := json.Indent(&indented, bytes.TrimSpace(data), "", "  "); err != nil {
		return err
	}

	mode := fs.FileMode(state.FileMode)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	return state.ReplaceAs(path, append(indented.Bytes(), '\n'), mode, state.Synced)
}

// readEditable returns a settings document that has room for a hook.
func readEditable(path string) ([]byte, error) {
	data, err := text.ReadFound(path, settings.MaxSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return []byte("{}"), nil
	}

	hooks := gjson.GetBytes(data, "hooks")
	list := gjson.GetBytes(data, listPath)
	isObject := json.Valid(data) && gjson.ParseBytes(data).IsObject()
	hooksFit := !hooks.Exists() || hooks.IsObject()
	listFits := !list.Exists() || list.IsArray()
	if !isObject || !hooksFit || !listFits {
		return nil, fmt.Errorf("%s is not valid settings JSON, and was left as it is; correct it first", path)
	}
	return data, nil
}

func withHook(document []byte, command string) ([]byte, error) {
	at, _ := locate(document)
	if at == "" {
		quoted, _ := json.Marshal(command) // a string always encodes
		entry := fmt.Appendf(nil, `{"matcher":%q,"hooks":[{"type":"command","command":%s}]}`, matcher, quoted)
		return sjson.SetRawBytes(document, listPath+".-1", entry)
	}

	document, err := sjson.SetBytes(document, at, command)
	if outdated := outdatedMatcher(document); err == nil && outdated != "" {
		return sjson.SetBytes(document, outdated, matcher)
	}
	return document, err
}
