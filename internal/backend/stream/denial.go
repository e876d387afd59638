package stream

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Bounds on what the record of a run keeps.
const (
	maxDenials     = 100
	maxDenialInput = 2 * text.KiB
	maxSubject     = 64 * text.KiB
	// maxExplained is larger than maxDenials, since most calls that fail were not denied.
	maxExplained = 10 * maxDenials
)

// Values of [registry.Denial.ReasonType].
const (
	DeniedAsSensitive = "safetyCheck"
	DeniedAsOutside   = "workingDir"
	// DeniedByGuard is our own value, for a call that a hook, a rule or the caller's callback stopped.
	DeniedByGuard = "rule-or-hook"
)

// asksForRule are the CLI's words for a call that nothing allows.
var asksForRule = []string{"requires approval", "require approval", "needs approval", "haven't granted it yet", "in don't ask mode"}

// explanation is why a tool call failed.
type explanation struct{ reason, kind string }

// explain remembers the first reason given for a call's failure, until the result says whether it was denied.
func (s *Summary) explain(call, said, kind string) {
	_, known := s.explained[call]
	if known || len(s.explained) >= maxExplained {
		return
	}
	if s.explained == nil {
		s.explained = map[string]explanation{}
	}

	said, _, _ = strings.Cut(said, " IMPORTANT:") // the rest instructs the model
	said = strings.NewReplacer("<tool_use_error>", "", "</tool_use_error>", "").Replace(said)
	if kind == "rule" || kind == "hook" || kind == "permissionPromptTool" || strings.HasSuffix(said, "has been denied.") {
		kind = DeniedByGuard
	}
	s.explained[call] = explanation{reason: s.quote(said), kind: kind}
}

// addToolResults records the failed calls in a user event. A permission_denied event has already explained any denial
// that did not come from a hook or a deny rule.
func (s *Summary) addToolResults(e *Event) {
	for _, block := range e.Message.Content {
		if block.Type != BlockToolResult || !block.IsError {
			continue
		}

		said := block.Content.Text()
		kind := DeniedByGuard
		if containsAny(said, asksForRule...) { // a skill that forks sends no such event
			kind = ""
		}
		s.explain(block.Call, said, kind)
		s.Calls.fail(block.Call, said)
		if e.Parent == "" {
			s.noteFailedCall(block.Call)
		}
		if block.Call == s.wakeupCall {
			s.Wakeup = time.Time{}
		}
	}
}

// addDenials records a result's denials, which may repeat an earlier result's denials.
func (s *Summary) addDenials(denials []registry.Denial) {
	for _, d := range denials {
		s.Calls.fail(d.ID, "")
		if s.hasDenial(d.ID) || len(s.Denials) >= maxDenials {
			continue
		}

		why := s.explained[d.ID]
		d.Reason = cmp.Or(s.quote(d.Reason), why.reason)
		d.ReasonType = why.kind

		for _, field := range gjson.GetManyBytes(d.Input, "command", "file_path", "notebook_path", "url") {
			d.Subject = cmp.Or(d.Subject, text.Cut(s.Secrets.Mask(field.Str), maxSubject))
		}
		if len(d.Input) > maxDenialInput {
			d.Input = nil
		}
		s.Denials = append(s.Denials, d)
	}
	s.explained = nil
}

func (s *Summary) hasDenial(id string) bool {
	return id != "" && slices.ContainsFunc(s.Denials, func(d registry.Denial) bool { return d.ID == id })
}
