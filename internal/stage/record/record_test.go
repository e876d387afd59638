package record

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
)

func TestASilentSessionLeavesTheEndOfItsStderr(t *testing.T) {
	end := backend.End{Silent: true, Stderr: strings.Repeat("é", maxStderrTail) + "why"}
	got := reported(end, execute.Total{}, "")

	if got.IsError != nil || !got.ParseError {
		t.Errorf("got %+v", got)
	}
	if len(got.StderrTail) > maxStderrTail || !strings.HasSuffix(got.StderrTail, "why") || !utf8.ValidString(got.StderrTail) {
		t.Errorf("the tail is %q", got.StderrTail)
	}
}
