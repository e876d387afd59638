package loop

import (
	"encoding/json"
	"errors"
	"io"
)

// Errand is a request from the loop to its supervisor, sent as a line of JSON. The loop cannot do these things itself,
// since a sandbox holds neither the run's folder, nor the config, nor other runs' sockets.
type Errand struct {
	// Save is a line for the conversation's file. It gets no answer.
	Save json.RawMessage `json:",omitempty"`
	// To names a run. Without a Text, the errand only asks whether a message to that run is allowed.
	To   string `json:",omitempty"`
	Text string `json:",omitempty"`
}

// Answer is the supervisor's reply to an Errand that has a To.
type Answer struct {
	Delivery string
	Refusal  string
}

// desk is the loop's end of the link.
type desk struct {
	errands *json.Encoder
	answers *json.Decoder
}

func newDesk(link io.ReadWriter) *desk {
	d := &desk{errands: json.NewEncoder(link), answers: json.NewDecoder(link)}
	d.errands.SetEscapeHTML(false) // masking recognizes a secret only in its plain JSON form
	return d
}

// save adds a line to the conversation's file. It can fail only if the supervisor is gone, and
// then a signal ends the loop.
func (d *desk) save(value any) {
	_ = d.errands.Encode(struct{ Save any }{value})
}

func (d *desk) mayTell(name string) error {
	_, err := d.send(name, "")
	return err
}

func (d *desk) send(name, text string) (delivery string, err error) {
	if err := d.errands.Encode(Errand{To: name, Text: text}); err != nil {
		return "", err
	}

	var answer Answer
	if err := d.answers.Decode(&answer); err != nil {
		return "", err
	}
	if answer.Refusal != "" {
		return "", errors.New(answer.Refusal)
	}
	return answer.Delivery, nil
}
