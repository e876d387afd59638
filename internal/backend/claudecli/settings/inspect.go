package settings

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stream"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// Causes joins errors for a message.
func Causes(problems []stream.SettingsError) string {
	var causes []string
	for _, p := range problems {
		causes = append(causes, strings.TrimPrefix(p.Path+": "+p.Message, ": "))
	}
	return text.Line(strings.Join(causes, "; "), 500)
}

// Skipped is a rule or a hook that the CLI leaves out of a file that it loads. It reports no error for that.
type Skipped struct {
	// Entry says what and where it is.
	Entry string `json:"entry"`
	// File is the Path of the source that holds it.
	File string `json:"file"`
	// Restricts is true if a run that loads the file loses a protection with it.
	Restricts bool `json:"restricts"`
}

// Report is what the CLI said of its settings. It holds none of their secrets.
type Report struct {
	Answered bool                   `json:"answered"`
	Errors   []stream.SettingsError `json:"errors"`
	Skipped  []Skipped              `json:"skipped"`

	// Refusal is why the CLI would not start, and Silence all that it said in place of an answer.
	Refusal string `json:"-"`
	Silence string `json:"silence"`
}

// Inspection asks the CLI about Files, and gathers the Report from its events.
type Inspection struct {
	Files   []Source
	Secrets secret.Set
	Report  Report
	// Fake is true of a stand-in that took the request for a prompt, and always will.
	Fake bool
}

const inspectionID = "inspect"

// Request is the CLI's input.
func (in *Inspection) Request() []byte { return stream.ControlLine(inspectionID, stream.GetSettings) }

// Handle takes the next event.
func (in *Inspection) Handle(e *stream.Event) {
	in.Fake = in.Fake || e.Type == stream.TypeResult && (e.IsError == nil || !*e.IsError)
	if e.Type == stream.TypeResult && len(e.Errors) > 0 {
		in.Report.Refusal = text.Line(in.Secrets.Mask(strings.Join(e.Errors, "; ")), 1000)
	}
	if e.Type != stream.TypeControl || e.Response.RequestID != inspectionID || !e.Response.OK() {
		return
	}

	in.Report.Answered = true
	for _, problem := range e.Response.Body.Errors {
		problem.Message = in.Secrets.Mask(problem.Message)
		in.Report.Errors = append(in.Report.Errors, problem)
	}
	if e.Response.Body.Sources != nil {
		in.findSkipped(e.Response.Body.Sources)
	}
}

// findSkipped compares the files with what was loaded. Of a file that was dropped, it finds every entry.
func (in *Inspection) findSkipped(sources json.RawMessage) {
	loaded := map[entry]bool{}
	for _, document := range gjson.GetBytes(sources, "#.settings").Array() {
		for _, e := range entries(document.Get) {
			loaded[e] = true
		}
	}

	for _, file := range in.Files {
		for _, e := range entries(file.Settings.get) {
			if loaded[e] {
				continue
			}
			where := text.Line(e.key, 100) + " in " + file.Path
			what := "a hook"
			if !e.isHook() { // a hook's command is not shown, as it may hold a secret
				what = strconv.Quote(text.Line(in.Secrets.Mask(e.value), 100))
			}
			in.Report.Skipped = append(in.Report.Skipped, Skipped{Entry: what + " under " + where, File: file.Path, Restricts: e.restricts()})
		}
	}
}

// entry is a deny rule, an ask rule or a hook, under its dotted key.
type entry struct{ key, value string }

func (e entry) isHook() bool { return strings.HasPrefix(e.key, "hooks.") }

func (e entry) restricts() bool {
	if e.isHook() {
		return strings.EqualFold(e.key, "hooks.PreToolUse") || strings.EqualFold(e.key, "hooks.PermissionRequest")
	}
	return strings.TrimSpace(e.value) != ""
}

// entries lists those of the document whose keys get looks up.
func entries(get func(key string) gjson.Result) []entry {
	var found []entry
	for _, key := range []string{"permissions.deny", "permissions.ask"} {
		for _, rule := range get(key).Array() {
			found = append(found, entry{key, rule.String()})
		}
	}

	get("hooks").ForEach(func(event, matchers gjson.Result) bool {
		for _, hook := range matchers.Get("#.hooks|@flatten").Array() {
			found = append(found, entry{"hooks." + event.Str, hook.Get("command").Str + hook.Get("url").Str + hook.Get("prompt").Str})
		}
		return true
	})
	return found
}
