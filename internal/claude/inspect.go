package claude

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/secret"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// SettingsError is why the CLI drops a settings file.
type SettingsError struct {
	File string `json:"file"`
	// Path is the key at fault.
	Path    string `json:"path"`
	Message string `json:"message"`
}

// Causes joins errors for a message.
func Causes(problems []SettingsError) string {
	var causes []string
	for _, p := range problems {
		causes = append(causes, strings.TrimPrefix(p.Path+": "+p.Message, ": "))
	}
	return text.Line(strings.Join(causes, "; "), 500)
}

// SettingsReport is what the CLI said of its settings. It holds none of their secrets.
type SettingsReport struct {
	Answered bool            `json:"answered"`
	Errors   []SettingsError `json:"errors"`
	// SkippedRules has a line for each deny or ask rule that was left out of a file that loaded.
	SkippedRules []string `json:"skipped_rules"`

	// Refusal is why the CLI would not start, and Silence all that it said in place of an answer.
	Refusal string `json:"-"`
	Silence string `json:"silence"`
}

// Inspection asks the CLI about Files, and gathers the Report from its events.
type Inspection struct {
	Files   []Source
	Secrets secret.Set
	Report  SettingsReport
	// Fake is true of a stand-in that took the request for a prompt, and always will.
	Fake bool
}

const inspectionID = "inspect"

// Request is the CLI's input.
func (in *Inspection) Request() []byte { return ControlLine(inspectionID, GetSettings) }

// Handle takes the next event.
func (in *Inspection) Handle(e *Event) {
	in.Fake = in.Fake || e.Type == TypeResult && (e.IsError == nil || !*e.IsError)
	if e.Type == TypeResult && len(e.Errors) > 0 {
		in.Report.Refusal = text.Line(in.Secrets.Mask(strings.Join(e.Errors, "; ")), 1000)
	}
	if e.Type != TypeControl || e.Response.RequestID != inspectionID || !e.Response.OK() {
		return
	}

	in.Report.Answered = true
	for _, problem := range e.Response.Body.Errors {
		problem.Message = in.Secrets.Mask(problem.Message)
		in.Report.Errors = append(in.Report.Errors, problem)
	}
	if len(in.Report.Errors) == 0 && e.Response.Body.Sources != nil {
		in.findSkippedRules(e.Response.Body.Sources)
	}
}

// findSkippedRules compares the files with what was loaded, since a malformed rule is no error.
func (in *Inspection) findSkippedRules(sources json.RawMessage) {
	for _, key := range []string{"permissions.deny", "permissions.ask"} {
		loaded := map[string]bool{}
		for _, rule := range gjson.GetBytes(sources, "#.settings."+key+"|@flatten").Array() {
			loaded[rule.String()] = true
		}

		for _, file := range in.Files {
			for _, rule := range file.Settings.get(key).Array() {
				if !loaded[rule.String()] {
					shown := text.Line(in.Secrets.Mask(rule.String()), 100)
					in.Report.SkippedRules = append(in.Report.SkippedRules, fmt.Sprintf("claude ignores %q under %s in %s, as it is no valid rule", shown, key, file.Path))
				}
			}
		}
	}
}
