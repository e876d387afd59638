package record

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

func TestTheSessionsAccountIsMasked(t *testing.T) {
	var secrets secret.Set
	secrets.AddCredential("hunter2-key")
	var end backend.End
	end.Structured = json.RawMessage(`{"key":"hunter2-key"}`)
	end.Denials = []registry.Denial{{Tool: "Bash", Input: json.RawMessage(`{"command":"echo hunter2-key"}`)}}

	data, err := json.Marshal(reported(end, "", secrets))
	if err != nil || strings.Contains(string(data), "hunter2") || !strings.Contains(string(data), "echo ***") {
		t.Errorf("got %s, %v", data, err)
	}
}

func TestASilentSessionLeavesTheEndOfItsStderr(t *testing.T) {
	end := backend.End{Silent: true, Stderr: strings.Repeat("é", maxStderrTail) + "why"}
	got := reported(end, "", secret.Set{})

	if got.IsError != nil || !got.ParseError {
		t.Errorf("got %+v", got)
	}
	if len(got.StderrTail) > maxStderrTail || !strings.HasSuffix(got.StderrTail, "why") || !utf8.ValidString(got.StderrTail) {
		t.Errorf("the tail is %q", got.StderrTail)
	}
}
