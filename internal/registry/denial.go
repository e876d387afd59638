package registry

import "encoding/json"

// Denial is a tool call that the permission mode refused.
type Denial struct {
	Tool  string          `json:"tool_name"`
	ID    string          `json:"tool_use_id,omitempty"`
	Input json.RawMessage `json:"tool_input,omitempty"`
	// Reason is the CLI's explanation, and ReasonType is the CLI's name for the kind of reason, such as "workingDir".
	Reason     string `json:"reason,omitempty"`
	ReasonType string `json:"reason_type,omitempty"`
	// Subject is the command, path or URL that was denied. It outlasts an Input that is too long to keep.
	Subject string `json:"-"`
}

// UnmarshalJSON also takes a bare tool name, as hand-made fakes print.
func (d *Denial) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &d.Tool)
	}

	type plain Denial                     // without this method, which would call itself
	_ = json.Unmarshal(data, (*plain)(d)) // a denial of unknown form is still a denial
	return nil
}
