package stream

import "encoding/json"

// Input is a line for the CLI's stream-json stdin, or for a session's inbox.
type Input struct {
	Type    string `json:"type"`
	UUID    string `json:"uuid,omitempty"`
	Message struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	} `json:"message,omitzero"`
	// Composed turns off @ mentions and slash commands.
	Composed  bool   `json:"client_composed,omitempty"`
	Priority  string `json:"priority,omitempty"`
	RequestID string `json:"request_id,omitempty"`
	Request   struct {
		Subtype string `json:"subtype"`
	} `json:"request,omitzero"`
}

// Control requests.
const (
	Interrupt   = "interrupt"
	GetSettings = "get_settings"
	Initialize  = "initialize"
)

// UserLine is a user's turn. With literal, nothing in it is expanded.
func UserLine(id, content string, literal bool) []byte {
	in := Input{
		Type:     TypeUser,
		UUID:     id,
		Composed: literal,
		Priority: "later",
	}
	in.Message.Role = TypeUser
	in.Message.Content = content
	return in.line()
}

// InboxLine is a message for a running session's inbox.
func InboxLine(content string) []byte {
	in := Input{Type: TypeUser}
	in.Message.Role = TypeUser
	in.Message.Content = content
	return in.line()
}

// ControlLine is a control request.
func ControlLine(id, subtype string) []byte {
	in := Input{Type: TypeRequest, RequestID: id}
	in.Request.Subtype = subtype
	return in.line()
}

func (in Input) line() []byte {
	data, _ := json.Marshal(in) // strings always encode
	return append(data, '\n')
}
