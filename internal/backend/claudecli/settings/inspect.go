package settings

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// Causes joins errors for a message.
func Causes(problems []stream.SettingsError) string {
	var causes []string
	for _, p := range problems {
		cause := p.Path + ": " + p.Message
		causes = append(causes, strings.TrimPrefix(cause, ": ")) // there may be no path
	}
	return text.Line(strings.Join(causes, "; "), maxCauses)
}

// How many characters of each a message holds.
const (
	maxCauses  = 500
	maxRefusal = 1000
	maxEntry   = 100
)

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
	switch e.Type {
	case stream.TypeResult:
		in.handleResult(e)
	case stream.TypeControl:
		in.handleResponse(e.Response)
	}
}

// handleResult takes what the real CLI prints only when it will not start.
func (in *Inspection) handleResult(e *stream.Event) {
	if e.IsError == nil || !*e.IsError {
		in.Fake = true
	}
	if len(e.Errors) > 0 {
		in.Report.Refusal = text.Line(in.Secrets.Mask(strings.Join(e.Errors, "; ")), maxRefusal)
	}
}

func (in *Inspection) handleResponse(response stream.ControlResponse) {
	if response.RequestID != inspectionID || !response.OK() {
		return
	}

	in.Report.Answered = true
	for _, problem := range response.Body.Errors {
		problem.Message = in.Secrets.Mask(problem.Message)
		in.Report.Errors = append(in.Report.Errors, problem)
	}
	if response.Body.Sources != nil {
		in.findSkipped(response.Body.Sources)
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
			in.Report.Skipped = append(in.Report.Skipped, Skipped{
				Entry:     in.describe(e) + " in " + file.Path,
				File:      file.Path,
				Restricts: e.restricts(),
			})
		}
	}
}

// describe quotes a rule, but not a hook's command, which may hold a secret.
func (in *Inspection) describe(e entry) string {
	what := "a hook"
	if !e.isHook() {
		what = strconv.Quote(text.Line(in.Secrets.Mask(e.value), maxEntry))
	}
	return what + " under " + text.Line(e.key, maxEntry)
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

// entries lists the rules and hooks of a document. get looks up its dotted keys.
func entries(get func(key string) gjson.Result) []entry {
	var found []entry
	for _, key := range []string{"permissions.deny", "permissions.ask"} {
		for _, rule := range get(key).Array() {
			found = append(found, entry{key: key, value: rule.String()})
		}
	}

	get("hooks").ForEach(func(event, matchers gjson.Result) bool {
		for _, hook := range matchers.Get("#.hooks|@flatten").Array() {
			// A hook has one of the three, by its type.
			action := hook.Get("command").Str + hook.Get("url").Str + hook.Get("prompt").Str
			found = append(found, entry{key: "hooks." + event.Str, value: action})
		}
		return true
	})
	return found
}
