package model

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// doneMark is the data of the last event in Chat Completions.
const doneMark = "[DONE]"

// errCutShort is for a stream that ended before its closing event.
var errCutShort = errors.New("its response broke off")

// readEvents gives a parser the data of each server-sent event, until an event closes the response or the stream ends.
// The parser knows whether the response is complete.
func readEvents(stream io.Reader, p parser) error {
	lines := bufio.NewReader(stream) // not a Scanner: one line can be megabytes
	if first, _ := lines.Peek(1); bytes.ContainsAny(first, "{[<") {
		return notAStream(lines)
	}

	for {
		data, err := nextEvent(lines)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		ended := err != nil

		switch {
		case string(data) == doneMark:
			return nil
		case len(data) == 0:
		case !json.Valid(data) && ended:
			return errCutShort
		case !json.Valid(data): // the event may have held a part of a call
			return errors.New("it sent an event that is not JSON")
		default:
			if closed, err := p.add(data); closed || err != nil {
				return err
			}
		}

		if ended {
			return nil
		}
	}
}

// nextEvent returns the data of the lines up to the next blank line. Comments and other fields are skipped. At the end
// of the stream it returns io.EOF, with the last data.
func nextEvent(lines *bufio.Reader) ([]byte, error) {
	var parts [][]byte
	for {
		line, err := lines.ReadBytes('\n')
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		if value, isData := bytes.CutPrefix(line, []byte("data:")); isData {
			parts = append(parts, value)
		}

		if len(line) == 0 || err != nil {
			return bytes.TrimSpace(bytes.Join(parts, []byte("\n"))), err
		}
	}
}

// notAStream explains a 200 that is a JSON document or a web page.
func notAStream(body io.Reader) error {
	data, _ := io.ReadAll(io.LimitReader(body, maxError))
	if refused := refusalOf(data); refused != nil {
		return refused
	}
	return &refusal{kind: "invalid_request", message: "the answer is not a stream of events, so check base_url"}
}
