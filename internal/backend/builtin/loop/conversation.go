package loop

import (
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
	"github.com/chokepoint-cli/chokepoint/lane"
)

const conversationVersion = 1

// Conversation is what a run leaves for a follow-up. Its file is JSON lines: these
// fields first, and then a [line] for each change. Secrets in it are masked.
type Conversation struct {
	Version int `json:"version"`
	// Wire is the protocol of the model's own messages. They cannot be replayed in another protocol.
	Wire lane.WireAPI `json:"wire_api"`
	// Brief is the task, if it was in the system prompt.
	Brief   string        `json:"brief,omitempty"`
	Entries []model.Entry `json:"entries,omitempty"`
}

type line struct {
	// Restart drops all earlier entries, which have been compacted.
	Restart bool         `json:"restart,omitempty"`
	Entry   *model.Entry `json:"entry,omitempty"`
}

// LoadConversation reads the conversation that a run has saved, even if the run was killed.
func LoadConversation(path string) (Conversation, error) {
	var c Conversation
	f, err := os.Open(path)
	if err != nil {
		return c, err
	}
	defer f.Close()

	lines := json.NewDecoder(f)
	if err := lines.Decode(&c); err != nil || c.Version != conversationVersion {
		return c, errors.New("it is empty, or from a later release")
	}
	for {
		var l line
		err := lines.Decode(&l)
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF): // a last line may be torn
			c.answerOpenCalls()
			return c, nil
		case err != nil:
			return c, errors.New("it is damaged")
		case l.Restart:
			c.Entries = nil
		case l.Entry != nil:
			c.Entries = append(c.Entries, *l.Entry)
		}
	}
}

// answerOpenCalls gives a result to the calls during which the run ended.
func (c *Conversation) answerOpenCalls() {
	if len(c.Entries) == 0 {
		return
	}

	results := model.Entry{Role: model.Tools}
	for _, call := range c.Entries[len(c.Entries)-1].Calls {
		const lost = "The run was ended here. This call may or may not have been carried out."
		results.Results = append(results.Results, model.Result{CallID: call.ID, Text: lost, Failed: true})
	}
	if len(results.Results) > 0 {
		c.Entries = append(c.Entries, results)
	}
}
