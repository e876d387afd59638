package door

import (
	"encoding/json"
	"io"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// Opening is the first line on stdin of a caller that sends its settings there, and not in --settings. The CLI then
// accepts no --settings, so our pins must go in that line too.
type Opening struct {
	// Demand is what the line asks for, besides Settings.
	Demand   Demand
	Settings []byte

	fields  object
	request object
	// rest is the input that follows it.
	rest io.Reader
}

// HasOpening reports whether the call's settings come on stdin.
func (c *Call) HasOpening() bool { return strings.Contains(c.Value("--initialize-fields"), "settings") }

// ReadOpening reads the Opening from stdin, and blocks until it arrives.
func ReadOpening(stdin io.Reader) (*Opening, error) {
	o := &Opening{}
	if stdin != nil {
		values := json.NewDecoder(io.LimitReader(stdin, MaxMessage))
		_ = values.Decode(&o.fields) // on an error, the check below fails
		o.rest = io.MultiReader(values.Buffered(), stdin)
	}

	o.request = o.fields.object("request")
	if o.fields.text("type") != stream.TypeRequest || o.request.text("subtype") != "initialize" {
		return nil, fault.New(fault.Usage, "with --initialize-fields, stdin must begin with an initialize request")
	}

	o.Settings = o.request["settings"]
	delete(o.request, "settings")
	var m Message
	m.readInitialize(o.request)
	o.Demand = m.Demand
	return o, nil
}

// With returns the opening line with its settings replaced, and the rest of the input.
func (o *Opening) With(settings []byte) (line []byte, rest io.Reader) {
	o.request["settings"] = settings
	o.fields["request"], _ = json.Marshal(o.request) // every part is valid JSON already
	line, _ = json.Marshal(o.fields)
	return append(line, '\n'), o.rest
}
