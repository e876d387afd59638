package stream_test

import (
	"slices"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// replies writes input in chunks of that size, and returns each event's Result. It also summarizes the events, to catch
// any event that makes Summary panic.
func replies(input string, chunk int) (got []string) {
	var summary stream.Summary
	splitter := stream.Splitter{Handle: func(e *stream.Event) {
		summary.Add(e)
		summary.AddTranscript(e)
		got = append(got, e.Result)
	}}

	for piece := range slices.Chunk([]byte(input), chunk) {
		_, _ = splitter.Write(piece)
	}
	return got
}

// The events do not depend on how the bytes arrive, and no junk hides the next line.
func FuzzStream(f *testing.F) {
	f.Add(`[{"result":"a\\"},{"result":"}\"{"}]`, 1)
	f.Add("{\"a\":{\"b\n\xff{\n", 3)
	f.Add(`{"type":"assistant","message":{"content":null},"permission_denials":[null,1,"x"]}`, 7)

	f.Fuzz(func(t *testing.T, junk string, chunk int) {
		input := junk + "\n" + `{"type":"result","result":"last"}`
		whole := replies(input, len(input))
		if len(whole) == 0 || whole[len(whole)-1] != "last" {
			t.Fatalf("%q gave %q, without its last line", input, whole)
		}

		if inPieces := replies(input, max(1, chunk)); !slices.Equal(whole, inPieces) {
			t.Fatalf("%q gave %q, and in pieces %q", input, whole, inPieces)
		}
	})
}

func TestLimitWordings(t *testing.T) {
	tests := map[string]fault.Reason{
		"You've hit your weekly limit · resets Mon 12:00am":                         fault.UsageLimit,
		"Claude AI usage limit reached|1751295600":                                  fault.UsageLimit,
		"You're out of extra usage · resets 9pm":                                    fault.UsageLimit,
		"API Error: Server is temporarily limiting requests (not your usage limit)": fault.APIError,
		"Credit balance is too low":                                                 fault.Billing,
	}
	for said, want := range tests {
		var summary stream.Summary
		summary.Add(&stream.Event{Type: stream.TypeResult, IsError: new(true), Result: said})

		if got := summary.Problem.Reason; got != want {
			t.Errorf("%q: got %s, want %s", said, got, want)
		}
	}
}
