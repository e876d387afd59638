package stream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// maxQuote is how many characters of the CLI's words a message holds.
const maxQuote = 300

// Summary is what a run's events have said so far.
type Summary struct {
	// Secrets are masked in each message, before the message is cut to length.
	Secrets secret.Set
	Tariff  meter.Tariff

	SessionID      string
	PermissionMode string
	APIKeySource   string
	Model, Version string
	MCPServers     []MCPStatus
	// Commands are the slash commands that the CLI knows. A fake lists none.
	Commands []string

	// Answers counts the results that answer a message, and not the results of turns that a background job started.
	Answers int
	// Results counts both kinds.
	Results int
	// InTurn is true between the start of a turn and its result.
	InTurn bool
	// Background counts the background jobs that are running.
	Background int
	// Tool is the tool that the model's last message called, or "".
	Tool string
	// Replies counts the model's messages as they come; Turns is the CLI's count.
	Replies, Turns int

	Reply      string
	Structured json.RawMessage
	Denials    []registry.Denial
	Calls      Calls

	// CostUSD is the CLI's total, by the tariff. Unpriced is true if a price had to be guessed or assumed.
	CostUSD  *float64
	Unpriced bool
	// CostedOutput counts the output tokens in that total.
	CostedOutput int64
	// Usage is what the results have reported. Unreported is what the model's messages have shown since the last
	// result, and UnreportedUSD is our estimate of its cost, which may rest on an assumed price.
	Usage, Unreported   registry.Usage
	UnreportedUSD       float64
	UnreportedIsAssumed bool
	APIDurationMS       int64
	RateLimit           *RateLimit
	// Overage is true once any request was paid for as extra usage.
	Overage bool

	// Finish is the last call of [FinishTool] since the model was last told something. It is nil if that was
	// a done that is void.
	Finish *registry.Finish
	// Account is the latest Account from the built-in loop.
	Account Account

	// Problem is the first thing that cut a turn short.
	Problem *fault.Error
	// Interrupting is set by a caller that has asked to abort the current turn, so that the abort
	// does not count as a Problem.
	Interrupting bool
	// Aborted is true if the last turn ended in such an abort.
	Aborted bool
	// Wakeup is when the model has asked to be woken, or the zero time.
	Wakeup time.Time
	// BrokenGuard is what a PreToolUse hook has said of a file that it lacks, or "".
	BrokenGuard string
	// Warnings are what the CLI has reported as failed or skipped.
	Warnings []string

	// wakeupCall and finishCall are the ids of the calls that set Wakeup and Finish.
	wakeupCall string
	finishCall string
	// finishMessage is the id of the message that set Finish. callFailed is true if a call of the last message has failed.
	finishMessage string
	callFailed    bool
	// explained holds why this turn's calls failed, by their id.
	explained map[string]explanation
	// messageID and apiError come from the model's last message.
	messageID string
	apiError  string
	// counted is the last message whose tokens were counted, for the main thread and each subagent.
	counted map[string]string
}

// Summarized reports whether Add has a use for an event. The output of tools is most of a stream, and
// only a failed call is wanted.
func Summarized(eventType string, data []byte) bool {
	switch eventType {
	case TypeUser:
		return bytes.Contains(data, []byte(`"is_error":true`))
	case TypeSystem, TypeAssistant, TypeResult, TypeRateLimit, TypeControl, TypeLifecycle:
		return true
	}
	return false
}

// Add takes the next event of a stream.
func (s *Summary) Add(e *Event) {
	s.SessionID = cmp.Or(e.SessionID, s.SessionID)
	if e.Account != nil {
		s.Account = *e.Account
	}

	switch {
	case e.Type == TypeSystem:
		s.addSystem(e)
	case e.Type == TypeUser:
		s.addToolResults(e)
	case e.Type == TypeLifecycle && e.WakeupSource != "":
		s.Wakeup = time.Time{}
	case e.Type == TypeAssistant && e.Parent != "": // a subagent's
		s.countTokens(e)
		s.Calls.add(e)
	case e.Type == TypeAssistant:
		s.InTurn = true
		s.Calls.add(e)
		s.addAssistant(e)
	case e.Type == TypeRateLimit && e.RateLimit != nil:
		s.RateLimit = e.RateLimit
		s.Overage = s.Overage || e.RateLimit.Paid()
	case e.Type == TypeResult:
		s.addResult(e)
	}
}

func (s *Summary) addSystem(e *Event) {
	switch e.Subtype {
	case SubtypeInit:
		s.InTurn = true
		s.APIKeySource = e.APIKeySource
		s.MCPServers = e.MCPServers
		s.PermissionMode = e.PermissionMode
		s.Commands = e.Commands
		s.Model = e.Model
		s.Version = e.Version
		s.addNotice(e)
	case SubtypeBackground:
		s.Background = len(e.Tasks)
	default:
		s.PermissionMode = cmp.Or(e.PermissionMode, s.PermissionMode)
		s.addNotice(e)
	}
}

// AddTranscript takes the next line of a worker's transcript, which has no results: the model's last message
// stands in for the result.
func (s *Summary) AddTranscript(e *Event) {
	s.PermissionMode = cmp.Or(e.PermissionMode, s.PermissionMode)
	if e.Sidechain { // a subagent's
		return
	}

	switch e.Type {
	case TypeUser:
		s.InTurn = true
		if e.DenialKind != "" && len(s.Denials) < maxDenials {
			s.Denials = append(s.Denials, registry.Denial{Tool: s.Tool})
		}
	case TypeAssistant:
		s.addAssistant(e)
		s.takeAsResult(e)
	}
}

// takeAsResult lets a message of the model's end the turn, unless it calls a tool.
func (s *Summary) takeAsResult(e *Event) {
	s.Turns = s.Replies
	s.InTurn = s.Tool != ""

	said := e.Message.Content.Text()
	if e.Error == "" {
		s.Reply = said
		s.Problem = nil
		return
	}

	s.RateLimit = cmp.Or(e.Quota, s.RateLimit)
	s.Reply = ""
	s.Problem = s.diagnose(&Event{Result: said, APIStatus: e.HTTPStatus})
}

// countTokens adds a message's tokens once. Each block of a message comes as an event, and repeats the message's usage.
func (s *Summary) countTokens(e *Event) {
	if e.Message.ID != "" && s.counted[e.Parent] == e.Message.ID {
		return
	}
	if s.counted == nil {
		s.counted = map[string]string{}
	}

	s.counted[e.Parent] = e.Message.ID
	s.Unreported.Add(e.Message.Usage)

	// A provider may answer under a longer name than the one that was asked for.
	usd, source := s.Tariff.CostOf(e.Message.Model, e.Message.Usage)
	if !source.IsKnown() {
		usd, source = s.Tariff.CostOf(s.Model, e.Message.Usage)
	}
	s.UnreportedIsAssumed = s.UnreportedIsAssumed || source == meter.Assumed
	s.UnreportedUSD += usd
}

// Tokens is all that the run is known to have used.
func (s *Summary) Tokens() registry.Usage {
	tokens := s.Usage
	tokens.Add(s.Unreported)
	return tokens
}

// Began reports whether the CLI got as far as a turn. Before the first turn the CLI makes no request.
func (s *Summary) Began() bool { return s.InTurn || s.Results > 0 }

func (s *Summary) addAssistant(e *Event) {
	s.countTokens(e)
	if e.Message.ID == "" || e.Message.ID != s.messageID {
		s.Replies++
		s.callFailed = false
	}
	s.messageID = e.Message.ID
	s.apiError = e.Error

	s.Tool = ""
	for _, block := range e.Message.Content {
		if block.Type == BlockToolUse {
			s.Tool = block.Name
			s.noteWakeup(block)
			s.noteFinish(block)
		}
	}
}

// quote masks the CLI's words and cuts them to one line, for use in a message.
func (s *Summary) quote(said string) string {
	return s.Secrets.Line(said, maxQuote)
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
