package stream_test

import (
	"slices"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stream"
)

func replies(input string, chunk int) (got []string) {
	var summary stream.Summary
	stream := stream.Splitter{Handle: func(e *stream.Event) {
		summary.Add(e)
		summary.AddTranscript(e)
		got = append(got, e.Result)
	}}
	for piece := range slices.Chunk([]byte(input), chunk) {
		_, _ = stream.Write(piece)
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
		if len(whole) == 0 || whole[len(whole)-1] != "last" || !slices.Equal(whole, replies(input, max(1, chunk))) {
			t.Fatalf("%q gave %q, and in pieces %q", input, whole, replies(input, max(1, chunk)))
		}
	})
}

func TestLimitWordings(t *testing.T) {
	for said, want := range map[string]string{
		"You've hit your weekly limit · resets Mon 12:00am":                         "usage-limit",
		"Claude AI usage limit reached|1751295600":                                  "usage-limit",
		"You're out of extra usage · resets 9pm":                                    "usage-limit",
		"API Error: Server is temporarily limiting requests (not your usage limit)": "api-error",
		"Credit balance is too low":                                                 "billing",
	} {
		var s stream.Summary
		if s.Add(&stream.Event{Type: stream.TypeResult, IsError: new(true), Result: said}); string(s.Problem.Reason) != want {
			t.Errorf("%q: got %s, want %s", said, s.Problem.Reason, want)
		}
	}
}
