// Package stream reads the events that a run's program prints, and writes the lines that the program reads. The format
// is Claude Code's stream-json. The built-in loop speaks a part of it.
package stream

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// Event types that we act on. Any other is kept in the log and ignored.
const (
	TypeSystem    = "system"
	TypeAssistant = "assistant"
	TypeUser      = "user"
	TypeResult    = "result"
	TypeRateLimit = "rate_limit_event"
	TypeControl   = "control_response"
	TypeRequest   = "control_request"
	TypeCancel    = "control_cancel_request"
	TypeLifecycle = "command_lifecycle"

	SubtypeInit       = "init"
	SubtypeBackground = "background_tasks_changed"
)

// Event is a line of the CLI's stream or of a session's transcript. Its fields
// are grouped by the types of event that have them.
type Event struct {
	Type      string `json:"type"`
	Subtype   string `json:"subtype,omitempty"`
	SessionID string `json:"session_id,omitempty"`

	// Raw is the event's JSON, and is valid only during the call of the handler. A large event has lost its long
	// strings, unless it is a result.
	Raw []byte `json:"-"`

	// system
	PermissionMode string            `json:"permissionMode,omitempty"`
	APIKeySource   string            `json:"apiKeySource,omitempty"`
	Model          string            `json:"model,omitempty"`
	Version        string            `json:"claude_code_version,omitempty"`
	MCPServers     []MCPStatus       `json:"mcp_servers,omitempty"`
	Commands       []string          `json:"slash_commands,omitempty"`
	Tasks          []json.RawMessage `json:"tasks,omitempty"`
	// Notice is decoded separately, since its keys have other types in other events.
	Notice Notice `json:"-"`

	// assistant and user
	Message   Message `json:"message,omitzero"`
	Parent    string  `json:"parent_tool_use_id,omitempty"`
	Sidechain bool    `json:"isSidechain,omitempty"`
	Error     string  `json:"error,omitempty"`

	// result
	IsError        *bool                 `json:"is_error,omitempty"`
	Result         string                `json:"result,omitempty"`
	Errors         []string              `json:"errors,omitempty"`
	TerminalReason string                `json:"terminal_reason,omitempty"`
	APIError       string                `json:"api_error,omitempty"`
	APIStatus      int                   `json:"api_error_status,omitempty"`
	Turns          int                   `json:"num_turns,omitempty"`
	CostUSD        *float64              `json:"total_cost_usd,omitempty"`
	APIDurationMS  int64                 `json:"duration_api_ms,omitempty"`
	Usage          registry.Usage        `json:"usage,omitzero"`
	ModelUsage     map[string]ModelUsage `json:"modelUsage,omitempty"`
	Denials        []registry.Denial     `json:"permission_denials,omitzero"`
	Structured     json.RawMessage       `json:"structured_output,omitempty"`
	Origin         struct {
		Kind string `json:"kind"`
	} `json:"origin,omitzero"`
	Subagents struct {
		Killed struct {
			System int `json:"system"`
		} `json:"killed"`
	} `json:"subagent_stats,omitzero"`

	// rate_limit_event, control_response and command_lifecycle
	RateLimit    *RateLimit      `json:"rate_limit_info,omitempty"`
	Response     ControlResponse `json:"response,omitzero"`
	Command      string          `json:"command_uuid,omitempty"`
	State        string          `json:"state,omitempty"`
	WakeupSource string          `json:"wakeup_source,omitempty"`

	// control_request and control_cancel_request
	RequestID string         `json:"request_id,omitempty"`
	Request   ControlRequest `json:"request,omitzero"`

	// events of the built-in loop
	Account *Account `json:"chokepoint,omitempty"`

	// transcripts only
	Operation  string     `json:"operation,omitempty"`
	Queued     string     `json:"content,omitempty"`
	Quota      *RateLimit `json:"quotaLimits,omitempty"`
	HTTPStatus int        `json:"apiErrorStatus,omitempty"`
	DenialKind string     `json:"toolDenialKind,omitempty"`
}

// ModelUsage is one model's part of a result's total.
type ModelUsage struct {
	Input      int64   `json:"inputTokens"`
	Output     int64   `json:"outputTokens"`
	CacheRead  int64   `json:"cacheReadInputTokens"`
	CacheWrite int64   `json:"cacheCreationInputTokens"`
	CostUSD    float64 `json:"costUSD"`
	// CostBasis is "list", "unknown" for a guess, or "managed" for a price that the CLI was given.
	CostBasis string `json:"costBasis"`
}

// MCPStatus is how one MCP server fared at start.
type MCPStatus struct {
	Name   string `json:"name"`
	Status string `json:"status"`
}

// Message is one side's contribution to the conversation.
type Message struct {
	ID      string         `json:"id,omitempty"`
	Role    string         `json:"role"`
	Model   string         `json:"model,omitempty"`
	Content Content        `json:"content"`
	Usage   registry.Usage `json:"usage,omitzero"`
}

// Content is a list of blocks. The CLI may write a lone text as a string.
type Content []Block

// Block is a piece of a message.
type Block struct {
	Type    string          `json:"type"`
	ID      string          `json:"id,omitempty"`
	Text    string          `json:"text,omitempty"`
	Name    string          `json:"name,omitempty"`
	Input   json.RawMessage `json:"input,omitempty"`
	Content Content         `json:"content,omitempty"`
	IsError bool            `json:"is_error,omitempty"`
	// Call is the id of the call that a result answers.
	Call string `json:"tool_use_id,omitempty"`
}

// Block types.
const (
	BlockText       = "text"
	BlockToolUse    = "tool_use"
	BlockToolResult = "tool_result"
)

// UnmarshalJSON implements json.Unmarshaler. JSON of an unknown form decodes as empty.
func (c *Content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*c = Content{{Type: BlockText}}
		return json.Unmarshal(data, &(*c)[0].Text)
	}
	_ = json.Unmarshal(data, (*[]Block)(c))
	return nil
}

// Text joins the text blocks.
func (c Content) Text() string {
	var parts []string
	for _, b := range c {
		if b.Type == BlockText {
			parts = append(parts, b.Text)
		}
	}
	return strings.Join(parts, "\n")
}

// ControlRequest is a question of the CLI's to its caller.
type ControlRequest struct {
	// ToolName is set if the CLI asks for permission, and Input.ToolName if the CLI calls a hook.
	ToolName string `json:"tool_name"`
	Input    struct {
		ToolName string `json:"tool_name"`
	} `json:"input"`
}

// Tool returns the tool that the request is about, or "".
func (r ControlRequest) Tool() string { return cmp.Or(r.ToolName, r.Input.ToolName) }

// ControlResponse answers a control request.
type ControlResponse struct {
	Subtype   string `json:"subtype"`
	RequestID string `json:"request_id"`
	Body      struct {
		Errors  []SettingsError `json:"errors,omitempty"`
		Sources json.RawMessage `json:"sources,omitempty"`
		Models  []struct {
			ID string `json:"resolvedModel"`
		} `json:"models,omitempty"`
	} `json:"response"`
}

// OK reports whether the request was carried out.
func (r ControlResponse) OK() bool { return r.Subtype == "success" }

// eventType finds the type without decoding. A result that is printed by itself may have no type field.
func eventType(data []byte) string {
	if t := gjson.GetBytes(data, "type"); t.Exists() {
		return t.Str
	}
	if gjson.GetBytes(data, "is_error").Exists() || gjson.GetBytes(data, "result").Exists() {
		return TypeResult
	}
	return ""
}

// decodeEvent decodes an event. It tolerates a field whose type a later release has changed.
func decodeEvent(data []byte, kind string) (*Event, bool) {
	e := &Event{Raw: data}
	err := json.Unmarshal(data, e)
	_, onlyTypeDiffers := errors.AsType[*json.UnmarshalTypeError](err)

	e.Type = kind
	if kind == TypeSystem {
		_ = json.Unmarshal(data, &e.Notice) // one mistyped field does not stop the rest from decoding
	}
	return e, err == nil || onlyTypeDiffers
}

// SettingsError is why the CLI drops a settings file.
type SettingsError struct {
	File string `json:"file"`
	// Path is the key at fault.
	Path    string `json:"path"`
	Message string `json:"message"`
}

// Enqueued reports whether a transcript line confirms that a message holding mark has reached the session's queue.
func (e *Event) Enqueued(mark string) bool {
	return e.Operation == "enqueue" && strings.Contains(e.Queued, mark)
}
