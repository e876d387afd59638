package loop

import (
	"encoding/json"
	"errors"
	"io"
)

// Errand is what the loop has its supervisor do, since a sandbox holds neither the
// run's folder, nor the config, nor other runs' sockets. It is a line of JSON.
type Errand struct {
	// Save is a line for the conversation's file. It gets no answer.
	Save json.RawMessage `json:",omitempty"`
	// To names a run. Without a Text, the errand only asks whether one may go there.
	To   string `json:",omitempty"`
	Text string `json:",omitempty"`
}

// Answer is the supervisor's.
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
	d.errands.SetEscapeHTML(false) // masking knows a secret in its plain JSON form
	return d
}

// save may fail only if the supervisor is gone, and then a signal ends us.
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
