package report

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stream"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	maxToolLine = 300
	maxTail     = 8 * text.KiB
)

// Entry is one thing that happened in a run.
type Entry struct {
	Who  string `json:"who"`
	Text string `json:"text"`
}

// String indents later lines, so that no text can pass for another entry.
func (e Entry) String() string {
	return fmt.Sprintf("%-7s %s", e.Who, strings.ReplaceAll(strings.TrimSpace(e.Text), "\n", "\n        "))
}

// Entries is what a person would want to read of an event.
func Entries(e *stream.Event) (entries []Entry) {
	switch {
	case e.Type == stream.TypeSystem && e.Subtype == stream.SubtypeInit:
		return []Entry{{"start", fmt.Sprintf("%s in %s mode", e.Model, e.PermissionMode)}}
	case e.Type == stream.TypeResult:
		summary := fmt.Sprintf("%s after %d turns, $%.4f", cmp.Or(e.TerminalReason, e.Subtype, "ended"), e.Turns, *cmp.Or(e.CostUSD, new(0.0)))
		for _, d := range e.Denials {
			entries = append(entries, Entry{"denied", d.Tool + " " + subject(d.Input)})
		}
		return append(entries, Entry{"result", strings.Join(append([]string{summary}, e.Errors...), "\n")})
	case e.Type != stream.TypeAssistant && e.Type != stream.TypeUser:
		return nil
	}
	for _, block := range e.Message.Content {
		switch {
		case block.Type == stream.BlockToolUse:
			entries = append(entries, Entry{"tool", block.Name + " " + subject(block.Input)})
		case block.Type == stream.BlockToolResult && block.IsError:
			entries = append(entries, Entry{"error", text.Line(block.Content.Text(), maxToolLine)})
		case block.Type == stream.BlockToolResult:
			entries = append(entries, Entry{"output", text.Line(block.Content.Text(), maxToolLine)})
		case block.Type == stream.BlockText && e.Type == stream.TypeUser:
			entries = append(entries, Entry{"user", block.Text})
		case block.Type == stream.BlockText:
			entries = append(entries, Entry{"claude", block.Text})
		}
	}
	return entries
}

// subject is the part of a tool's input that says most.
func subject(input []byte) string {
	for _, field := range gjson.GetManyBytes(input, "command", "file_path", "pattern", "url", "description") {
		if field.Str != "" {
			return text.Line(field.Str, maxToolLine)
		}
	}
	return text.Line(string(input), maxToolLine)
}

// Tail is the end of a log, or "".
func Tail(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	_, _ = f.Seek(-maxTail, io.SeekEnd) // a shorter file is read from its start
	data, _ := io.ReadAll(f)
	return strings.TrimSpace(string(data))
}
