package registry

import (
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// Message is a callback that a run accepted.
type Message struct {
	ID    string      `json:"message_id"`
	At    state.Stamp `json:"at,omitempty"`
	Label string      `json:"label,omitempty"`
	Text  string      `json:"text,omitempty"`
}

// Journal is the file in which a run notes its callbacks, so that none is
// lost with the supervisor.
type Journal string

// journalLine is either a message that was accepted or the ids of messages that were delivered.
type journalLine struct {
	Message
	Delivered []string `json:"delivered,omitempty"`
}

// Journal returns a run's journal.
func (r Registry) Journal(id string) Journal { return Journal(r.RunPath(id, InboxFile)) }

// Accept notes a message before its sender is answered.
func (j Journal) Accept(m Message) error {
	return state.Append(string(j), journalLine{Message: m}, state.Buffered)
}

// Delivered notes that the session has taken these messages.
func (j Journal) Delivered(ids []string) error {
	return state.Append(string(j), journalLine{Delivered: ids}, state.Buffered)
}

// Undelivered returns the accepted messages that never reached the session.
func (j Journal) Undelivered() []Message {
	var pending []Message
	replay := func(line journalLine) {
		if line.ID != "" {
			pending = append(pending, line.Message)
			return
		}
		pending = slices.DeleteFunc(pending, func(m Message) bool { return slices.Contains(line.Delivered, m.ID) })
	}

	_ = state.Scan(string(j), nil, replay) // an unreadable journal just shows fewer messages
	return pending
}
