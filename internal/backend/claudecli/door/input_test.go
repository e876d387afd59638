package door

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

func passOn(line []byte) ([]byte, error) { return line, nil }

func TestInputPassesWholeLines(t *testing.T) {
	long := strings.Repeat("x", 200_000)
	ends := 0
	in := NewInput(iotest.HalfReader(strings.NewReader("a\r\n\n"+long+"\nlast")), passOn, func(cause error) {
		if ends++; cause != nil {
			t.Error(cause)
		}
	})

	got, err := io.ReadAll(in)
	if err != nil || string(got) != "a\n"+long+"\nlast\n" || ends != 1 {
		t.Errorf("got %d bytes and %d ends, %v", len(got), ends, err)
	}
}

// endlessLine gives a little at a time, as a pipe does.
type endlessLine struct{}

func (endlessLine) Read(p []byte) (int, error) { return min(len(p), 4096), nil }

func TestAnEndlessLineIsRefused(t *testing.T) {
	var cause error
	got, _ := io.ReadAll(NewInput(endlessLine{}, passOn, func(err error) { cause = err }))
	if len(got) > 0 || cause == nil || !strings.Contains(cause.Error(), "over the limit of 256 MiB") {
		t.Errorf("got %d bytes, %v", len(got), cause)
	}
}

func BenchmarkALongLine(b *testing.B) {
	const size = 64 * text.MiB
	b.SetBytes(size)
	for b.Loop() {
		_, _ = io.Copy(io.Discard, NewInput(io.LimitReader(endlessLine{}, size), passOn, func(error) {}))
	}
}
