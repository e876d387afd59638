package stream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// maxQuote is how many characters of the CLI's words a message holds.
const maxQuote = 300

// Summary is what a run's events have said so far.
type Summary struct {
	// Secrets are masked in each message, before that is cut to length.
	Secrets secret.Set

	SessionID      string
	PermissionMode string
	APIKeySource   string
	Model, Version string
	MCPServers     []MCPStatus

	// Answers counts the results that answer a message, as opposed to those
	// of turns that a background job set off.
	Answers int
	// Results counts both kinds.
	Results int
	// InTurn is true between the start of a turn and its result.
	InTurn     bool
	Background int
	Tool       string
	// Replies counts the model's messages as they come; Turns is the CLI's count.
	Replies, Turns int

	Reply      string
	Structured json.RawMessage
	Denials    []registry.Denial
	// CostUSD is the CLI's own total, and Unpriced is true if it had to guess a price.
	CostUSD  *float64
	Unpriced bool
	// Usage is what the results have reported. Unreported is what the model's
	// messages have shown since the last, and UnreportedUSD our estimate of that.
	Usage, Unreported registry.Usage
	UnreportedUSD     float64
	APIDurationMS     int64
	RateLimit         *RateLimit
	// Overage is true once any request was paid for as extra usage.
	Overage bool
	// Problem is the first thing that cut a turn short.
	Problem *fault.Error
	// Interrupting excuses the abort of the current turn.
	Interrupting bool
	// Aborted is true if the last turn ended so.
	Aborted bool
	// Wakeup is when the model has asked to go on, or the zero time.
	Wakeup     time.Time
	wakeupCall string
	// Warnings are what the CLI has reported as failed or passed over.
	Warnings []string

	explained           map[string]explanation
	messageID, apiError string
	// counted is the last message whose tokens were counted, for the main thread and each subagent.
	counted map[string]string
}

// Summarized reports whether Add has a use for an event. The output of tools is
// most of a stream, and only a failure in it is wanted.
func Summarized(eventType string, data []byte) bool {
	if eventType == TypeUser {
		return bytes.Contains(data, []byte(`"is_error":true`))
	}
	return slices.Contains([]string{TypeSystem, TypeAssistant, TypeResult, TypeRateLimit, TypeControl, TypeLifecycle}, eventType)
}

// Add takes the next event of a stream.
func (s *Summary) Add(e *Event) {
	s.SessionID = cmp.Or(e.SessionID, s.SessionID)
	switch {
	case e.Type == TypeSystem && e.Subtype == SubtypeInit:
		s.InTurn, s.APIKeySource, s.MCPServers = true, e.APIKeySource, e.MCPServers
		s.PermissionMode, s.Model, s.Version = e.PermissionMode, e.Model, e.Version
		s.notice(e)
	case e.Type == TypeSystem && e.Subtype == SubtypeBackground:
		s.Background = len(e.Tasks)
	case e.Type == TypeSystem:
		s.PermissionMode = cmp.Or(e.PermissionMode, s.PermissionMode)
		s.notice(e)
	case e.Type == TypeUser:
		s.toolResults(e)
	case e.Type == TypeLifecycle && e.WakeupSource != "":
		s.Wakeup = time.Time{}
	case e.Type == TypeAssistant && e.Parent != "":
		s.count(e)
	case e.Type == TypeAssistant:
		s.InTurn = true
		s.assistant(e)
	case e.Type == TypeRateLimit && e.RateLimit != nil:
		s.RateLimit, s.Overage = e.RateLimit, s.Overage || e.RateLimit.Paid()
	case e.Type == TypeResult:
		s.result(e)
	}
}

// AddTranscript takes the next line of a worker's transcript, which has no
// results: the model's last message stands for one.
func (s *Summary) AddTranscript(e *Event) {
	s.PermissionMode = cmp.Or(e.PermissionMode, s.PermissionMode)
	if e.Type == TypeUser && !e.Sidechain {
		if s.InTurn = true; e.DenialKind != "" && len(s.Denials) < maxDenials {
			s.Denials = append(s.Denials, registry.Denial{Tool: s.Tool})
		}
	}
	if e.Type != TypeAssistant || e.Sidechain {
		return
	}
	s.assistant(e)
	s.Turns, s.Reply, s.Problem, s.InTurn = s.Replies, e.Message.Content.Text(), nil, s.Tool != ""
	if e.Error != "" {
		s.RateLimit = cmp.Or(e.Quota, s.RateLimit)
		s.Problem, s.Reply = s.diagnose(&Event{Result: s.Reply, APIStatus: e.HTTPStatus}), ""
	}
}

// count adds a message's tokens. Each of its blocks comes as an event, and repeats them.
func (s *Summary) count(e *Event) {
	if e.Message.ID != "" && s.counted[e.Parent] == e.Message.ID {
		return
	}
	if s.counted == nil {
		s.counted = map[string]string{}
	}

	s.counted[e.Parent] = e.Message.ID
	s.Unreported.Add(e.Message.Usage)
	s.UnreportedUSD += estimateUSD(cmp.Or(e.Message.Model, s.Model), e.Message.Usage)
}

// Tokens is all that the run is known to have used.
func (s *Summary) Tokens() registry.Usage {
	tokens := s.Usage
	tokens.Add(s.Unreported)
	return tokens
}

// Began reports whether the CLI got as far as a turn. Before that it makes no request.
func (s *Summary) Began() bool { return s.InTurn || s.Results > 0 }

func (s *Summary) assistant(e *Event) {
	s.count(e)
	if e.Message.ID == "" || e.Message.ID != s.messageID {
		s.Replies++
	}
	s.messageID, s.apiError, s.Tool = e.Message.ID, e.Error, ""
	for _, block := range e.Message.Content {
		if block.Type == BlockToolUse {
			s.Tool = block.Name
			s.noteWakeup(block)
		}
	}
}

func (s *Summary) result(e *Event) {
	s.Results++
	if e.Origin.Kind == "" || e.Origin.Kind == "human" {
		s.Answers++
	}
	s.InTurn, s.Tool = false, ""
	s.Turns += e.Turns
	s.Usage.Add(e.Usage)
	s.Unreported = registry.Usage{}
	s.UnreportedUSD = 0
	for _, model := range e.ModelUsage {
		s.Unpriced = s.Unpriced || model.CostBasis == "unknown"
	}
	s.APIDurationMS = max(s.APIDurationMS, e.APIDurationMS)
	if e.CostUSD != nil && *e.CostUSD >= 0 && (s.CostUSD == nil || *e.CostUSD > *s.CostUSD) { // it is cumulative
		s.CostUSD = e.CostUSD
	}
	s.denials(e.Denials)
	s.Aborted, s.Interrupting = s.Interrupting && strings.HasPrefix(e.TerminalReason, "aborted"), false
	switch {
	case s.Aborted:
	case e.IsError != nil && *e.IsError || strings.HasPrefix(e.Subtype, "error"):
		s.Problem = cmp.Or(s.Problem, s.diagnose(e))
	default:
		// A later empty result must not erase an earlier answer.
		s.Reply = cmp.Or(e.Result, s.Reply)
		if len(e.Structured) > 0 && string(e.Structured) != "null" {
			s.Structured = e.Structured
		}
		if n := e.Subagents.Killed.System; n > 0 {
			s.Problem = cmp.Or(s.Problem, fault.New(fault.NoResult, "%d subagents were stopped before they finished", n))
		}
	}
}

// diagnose names the cause of an error result. It goes by structured fields
// first, and reads prose only there: never in a reply or a tool's output.
func (s *Summary) diagnose(e *Event) *fault.Error {
	said := s.quote(cmp.Or(e.Result, strings.Join(e.Errors, "; "), e.TerminalReason, e.Subtype, "an error"))
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(strings.ToLower(said), p) })
	}
	limitProse := says("you've hit your", "usage limit reached", "out of extra usage", "usage allocation", "spend limit reached")
	switch {
	case strings.HasPrefix(e.TerminalReason, "aborted"):
		return fault.New(fault.Signal, "claude was interrupted in the middle of a turn")
	case s.Replies == 0 && says("sandbox required"):
		return fault.New(fault.Settings, "claude would not start: %s", said)
	case e.Subtype == "error_max_turns":
		return fault.New(fault.MaxTurns, "the run used all its turns; raise --max-turns")
	case e.Subtype == "error_max_budget_usd":
		return fault.New(fault.Budget, "the run used all its budget; raise --max-budget-usd")
	case strings.Contains(e.Subtype, "structured_output"):
		return fault.New(fault.Schema, "the model gave no output that fits the schema; simplify --json-schema-file")
	case e.APIError == "usage_limit_reached" || s.RateLimit.Exhausted() || limitProse:
		problem := fault.New(fault.UsageLimit, "the usage limit is reached: %s", said)
		if s.RateLimit.Exhausted() {
			problem.Model = s.RateLimit.Only(s.Model)
		}
		if s.RateLimit.Exhausted() && s.RateLimit.ResetsAt > 0 {
			problem.RetryAt = time.Unix(s.RateLimit.ResetsAt, 0).UTC()
			problem.Message += "; try again after " + problem.RetryAt.Format(time.RFC3339)
		}
		return problem
	case s.apiError == "billing_error" || e.APIStatus == http.StatusPaymentRequired || says("credit balance"):
		return fault.New(fault.Billing, "the provider wants payment: %s; add credit, or check which key the lane uses", said)
	case s.apiError == "authentication_failed" || e.APIStatus == http.StatusUnauthorized || says("not logged in", "invalid api key"):
		return fault.New(fault.Auth, "authentication failed: %s", said)
	case e.APIStatus == http.StatusTooManyRequests || e.APIStatus == statusOverloaded:
		return fault.New(fault.RateLimit, "the provider is busy: %s; try again later", said)
	}
	problem := fault.New(fault.APIError, "the run ended in an error: %s", said)
	problem.Transient = s.apiError == "server_error" || e.APIStatus >= http.StatusInternalServerError
	return problem
}

const statusOverloaded = 529

// quote makes the CLI's words fit for a message.
func (s *Summary) quote(said string) string {
	return text.Line(s.Secrets.Mask(said), maxQuote)
}

// Metered reports whether the CLI says that it pays with an API key.
func (s *Summary) Metered() bool {
	return s.APIKeySource != "" && s.APIKeySource != "none" && s.APIKeySource != "oauth"
}

// FailedServers names the MCP servers that did not start.
func (s *Summary) FailedServers() []string {
	var names []string
	for _, server := range s.MCPServers {
		if server.Status != "connected" && server.Status != "pending" {
			names = append(names, server.Name)
		}
	}
	return names
}
