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

// A row keeps this many denials, each with at most this much of its input.
const (
	maxDenials     = 100
	maxDenialInput = 2 * text.KiB
	maxSubject     = 64 * text.KiB
)

// Values of Denial.ReasonType.
const (
	DeniedAsSensitive = "safetyCheck"
	DeniedAsOutside   = "workingDir"
	// DeniedByGuard is ours, for a call that the CLI failed without asking anyone: a hook or a deny rule did it.
	DeniedByGuard = "rule-or-hook"
)

type explanation struct{ reason, kind string }

// explain remembers why a call failed, until the result says whether it was denied.
func (s *Summary) explain(call, said, kind string) {
	if _, known := s.explained[call]; known || len(s.explained) >= 10*maxDenials {
		return
	}
	if s.explained == nil {
		s.explained = map[string]explanation{}
	}

	said, _, _ = strings.Cut(said, " IMPORTANT:") // the rest instructs the model
	said = strings.NewReplacer("<tool_use_error>", "", "</tool_use_error>", "").Replace(said)
	if kind == "rule" || kind == "hook" || strings.HasSuffix(said, "has been denied.") {
		kind = DeniedByGuard
	}
	s.explained[call] = explanation{s.quote(said), kind}
}

// toolResults takes the errors in a user event. An event has come first for any denial but a guard's.
func (s *Summary) toolResults(e *Event) {
	for _, block := range e.Message.Content {
		if block.Type != BlockToolResult || !block.IsError {
			continue
		}

		s.explain(block.Call, block.Content.Text(), DeniedByGuard)
		if block.Call == s.wakeupCall {
			s.Wakeup = time.Time{}
		}
	}
}

// denials takes those of a result, which may repeat an earlier result's.
func (s *Summary) denials(denied []registry.Denial) {
	for _, d := range denied {
		seen := d.ID != "" && slices.ContainsFunc(s.Denials, func(old registry.Denial) bool { return old.ID == d.ID })
		if seen || len(s.Denials) >= maxDenials {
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
