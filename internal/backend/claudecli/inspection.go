package claudecli

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// settingsCauses joins errors for a message.
func settingsCauses(problems []stream.SettingsError) string {
	var causes []string
	for _, p := range problems {
		cause := p.Path + ": " + p.Message
		causes = append(causes, strings.TrimPrefix(cause, ": ")) // there may be no path
	}
	return text.Line(strings.Join(causes, "; "), maxCauses)
}

// How many characters a message quotes of the causes, of a refusal and of an entry.
const (
	maxCauses  = 500
	maxRefusal = 1000
	maxEntry   = 100
)

// skippedEntry is a rule or a hook that the CLI leaves out of a file that it loads. The CLI reports
// no error for such an entry.
type skippedEntry struct {
	// Entry describes the rule or hook, and where it is.
	Entry string `json:"entry"`
	// File is the Path of the source that holds the entry.
	File string `json:"file"`
	// Restricts is true if skipping the entry costs the run a protection.
	Restricts bool `json:"restricts"`
}

// settingsAnswer is what the CLI said of its settings. It holds no secrets.
type settingsAnswer struct {
	Answered bool                   `json:"answered"`
	Errors   []stream.SettingsError `json:"errors"`
	Skipped  []skippedEntry         `json:"skipped"`

	// Refusal is why the CLI would not start, and Silence all that the CLI said in place of an answer.
	Refusal string `json:"-"`
	Silence string `json:"silence"`
}

// inspection asks the CLI about Files, and gathers the Answer from its events.
type inspection struct {
	Files   []settings.Source
	Secrets secret.Set
	Answer  settingsAnswer
	// Fake is true of a stand-in that took the request for a prompt, and always will.
	Fake bool
}

const inspectionID = "inspect"

// Request is the CLI's input.
func (in *inspection) Request() []byte { return stream.ControlLine(inspectionID, stream.GetSettings) }

// Handle adds the CLI's next event to the Answer.
func (in *inspection) Handle(e *stream.Event) {
	switch e.Type {
	case stream.TypeResult:
		in.handleResult(e)
	case stream.TypeControl:
		in.handleResponse(e.Response)
	}
}

// handleResult reads a result, which the real CLI prints only when it will not start.
func (in *inspection) handleResult(e *stream.Event) {
	if e.IsError == nil || !*e.IsError {
		in.Fake = true
	}
	if len(e.Errors) > 0 {
		in.Answer.Refusal = in.Secrets.Line(strings.Join(e.Errors, "; "), maxRefusal)
	}
}

func (in *inspection) handleResponse(response stream.ControlResponse) {
	if response.RequestID != inspectionID || !response.OK() {
		return
	}

	in.Answer.Answered = true
	for _, problem := range response.Body.Errors {
		problem.Message = in.Secrets.Line(problem.Message, maxCauses)
		in.Answer.Errors = append(in.Answer.Errors, problem)
	}
	if response.Body.Sources != nil {
		in.findSkipped(response.Body.Sources)
	}
}

// findSkipped compares the files with what was loaded. If a whole file was dropped, all its entries count as skipped.
func (in *inspection) findSkipped(sources json.RawMessage) {
	loaded := map[settings.Entry]bool{}
	for _, document := range gjson.GetBytes(sources, "#.settings").Array() {
		for _, e := range settings.EntriesIn(document) {
			loaded[e] = true
		}
	}

	for _, file := range in.Files {
		for _, e := range file.Settings.Entries() {
			if loaded[e] {
				continue
			}
			in.Answer.Skipped = append(in.Answer.Skipped, skippedEntry{
				Entry:     in.describe(e) + " in " + file.Path,
				File:      file.Path,
				Restricts: e.Restricts(),
			})
		}
	}
}

// describe quotes a rule, but not a hook's command, which may hold a secret.
func (in *inspection) describe(e settings.Entry) string {
	what := "a hook"
	if !e.IsHook() {
		what = strconv.Quote(in.Secrets.Line(e.Value, maxEntry))
	}
	return what + " under " + text.Line(e.Key, maxEntry)
}
