package door

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// MaxMessage bounds a line of the caller's input, which may hold images.
const MaxMessage = 256 * text.MiB

// harmlessRequests change no settings, mode, folder or server, and give the model nothing new.
var harmlessRequests = []string{
	"background_tasks", "cancel_async_message", "end_session", "export_conversation", "file_suggestions",
	"generate_session_title", "get_binary_version", "get_context_usage", "get_hooks_listing", "get_plan",
	"get_session_cost", "get_settings", "get_status", "get_task_output", "get_usage", stream.Interrupt, "list_models",
	"list_permission_rules", "mcp_message", "mcp_read_resource", "mcp_reconnect", "mcp_status", "mcp_toggle",
	"reload_output_styles", "reload_skills", "rename_session", "rewind_conversation", "rewind_files", "set_color",
	"set_has_subscribers", "set_max_thinking_tokens", "set_model", "set_prompt_suggestions_paused", "side_question",
	"stop_task", "update_queued_message",
}

// Message is a line of the caller's stream of input.
type Message struct {
	Demand
	Type string
	// ID is a request's id. For a reply, it is the id of the CLI's request that the reply answers.
	ID string
	// Request is the subtype of a control request.
	Request string
	// Allows is true of a reply that permits a tool call.
	Allows bool
}

// SetMode is the request that changes the permission mode.
const SetMode = "set_permission_mode"

// ReadMessage parses a line, and fails unless it is a JSON object. The CLI's parser may accept what ours does not, so
// such a line must not reach the CLI.
func ReadMessage(line []byte) (Message, error) {
	var fields object
	if json.Unmarshal(bytes.TrimPrefix(line, []byte("\ufeff")), &fields) != nil {
		return Message{}, fault.New(fault.Usage, "a line on stdin is no JSON object").
			Try("with --input-format stream-json, send one on each line")
	}

	m := Message{Type: fields.text("type"), ID: idOf(fields)}
	switch m.Type {
	case stream.TypeRequest:
		m.readRequest(fields.object("request"))
	case stream.TypeControl:
		m.readReply(fields.object("response"))
	case "update_environment_variables":
		m.addSettings(fmt.Appendf(nil, `{"env":%s}`, fields["variables"]))
	case stream.TypeUser:
		if fields["file_attachments"] != nil {
			m.Unvetted = "a message's file_attachments"
		}
	case stream.TypeAssistant, stream.TypeSystem, stream.TypeCancel, "keep_alive":
	default:
		m.Unvetted = "a message of type " + text.Line(m.Type, job.MaxLabel)
	}
	return m, nil
}

func idOf(fields object) string { return cmp.Or(fields.text("request_id"), fields.text("requestId")) }

func (m *Message) readRequest(request object) {
	m.Request = request.text("subtype")
	switch m.Request {
	case "initialize":
		m.readInitialize(request)
	case SetMode, "set_mcp_permission_mode_override":
		m.addMode(request.text("mode"))
	case "apply_flag_settings", "update_settings":
		m.addSettings(request["settings"])
	case "mcp_set_servers":
		m.addServers(request.object("servers"))
	case "reload_plugins":
		m.addPlugins(request.objects("add_plugins"))
	case "register_repo_root":
		m.Dirs = append(m.Dirs, request.text("directory"))
	case "read_file", "seed_read_state":
		m.Files = append(m.Files, request.text("path"))
	case "claude_authenticate", "claude_oauth_callback", "claim_session":
		m.Forbidden = m.Request + " could change the run's credential, which its lane decides"
	default:
		if !slices.Contains(harmlessRequests, m.Request) {
			m.Unvetted = "the request " + text.Line(m.Request, job.MaxLabel)
		}
	}
}

func (m *Message) readInitialize(request object) {
	m.addSettings(request["settings"])
	m.addServers(request.object("mcpServers"))
	m.addAgents(request.object("agents"))
	m.addPlugins(request.objects("plugins"))
	m.Dirs = request.texts("additionalDirectories")

	if len(request.object("managedSettings")) > 0 {
		m.Unvetted = "managedSettings"
	}
}

// readReply reads the caller's reply to a permission request or to a hook's callback.
func (m *Message) readReply(response object) {
	m.ID = idOf(response)
	body := response.object("response")
	hook := body.object("hookSpecificOutput")

	// A PreToolUse hook has two more ways to say "allow".
	m.Allows = hook.text("permissionDecision") == "allow" || body.text("decision") == "approve"
	for _, decision := range []object{body, hook.object("decision")} {
		m.Allows = m.Allows || decision.text("behavior") == "allow"
		m.addUpdates(decision.objects("updatedPermissions"))
	}
}

// Response returns the line that answers a control request: a success if refusal is nil, and otherwise an error.
func Response(id string, refusal error) []byte {
	type response struct {
		Subtype   string `json:"subtype"`
		RequestID string `json:"request_id"`
		Error     string `json:"error,omitempty"`
	}
	r := response{Subtype: "success", RequestID: id}
	if refusal != nil {
		r.Subtype = "error"
		r.Error = "chokepoint: " + refusal.Error()
	}

	line, _ := json.Marshal(struct { // strings always encode
		Type     string   `json:"type"`
		Response response `json:"response"`
	}{stream.TypeControl, r})
	return append(line, '\n')
}
