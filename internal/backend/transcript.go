package backend

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxToolLine is how much of a tool's input or output an entry shows.
const maxToolLine = 300

// Transcribe returns a writer that takes a run's event log, and shows what a person
// would want to read of it.
func Transcribe(show func(Entry)) io.Writer {
	return &stream.Splitter{Handle: func(e *stream.Event) {
		for _, entry := range entries(e) {
			show(entry)
		}
	}}
}

func entries(e *stream.Event) []Entry {
	switch {
	case e.Type == stream.TypeSystem && e.Subtype == stream.SubtypeInit:
		return []Entry{{Who: "start", Text: fmt.Sprintf("%s in %s mode", e.Model, e.PermissionMode)}}
	case e.Type == stream.TypeSystem && e.Account != nil && e.Notice.Content != "":
		return []Entry{{Who: "note", Text: e.Notice.Content}}
	case e.Type == stream.TypeResult:
		return resultEntries(e)
	case e.Type == stream.TypeAssistant && e.Account != nil:
		return messageEntries("model", e.Message.Content)
	case e.Type == stream.TypeAssistant:
		return messageEntries("claude", e.Message.Content)
	case e.Type == stream.TypeUser:
		return messageEntries("user", e.Message.Content)
	}
	return nil
}

func resultEntries(e *stream.Event) []Entry {
	var all []Entry
	for _, d := range e.Denials {
		all = append(all, Entry{Who: "denied", Text: d.Tool + " " + subject(d.Input)})
	}

	ending := cmp.Or(e.TerminalReason, e.Subtype, "ended")
	cost := fmt.Sprintf("$%.4f", *cmp.Or(e.CostUSD, new(0.0)))
	if e.Account != nil && e.Account.Unpriced {
		cost = "cost unknown"
	}
	summary := fmt.Sprintf("%s after %d turns, %s", ending, e.Turns, cost)
	lines := append([]string{summary}, e.Errors...)
	return append(all, Entry{Who: "result", Text: strings.Join(lines, "\n")})
}

func messageEntries(speaker string, content stream.Content) []Entry {
	var all []Entry
	for _, block := range content {
		switch {
		case block.Type == stream.BlockText:
			all = append(all, Entry{Who: speaker, Text: block.Text})
		case block.Type == stream.BlockToolUse:
			all = append(all, Entry{Who: "tool", Text: block.Name + " " + subject(block.Input)})
		case block.Type == stream.BlockToolResult && block.IsError:
			all = append(all, Entry{Who: "error", Text: text.Line(block.Content.Text(), maxToolLine)})
		case block.Type == stream.BlockToolResult:
			all = append(all, Entry{Who: "output", Text: text.Line(block.Content.Text(), maxToolLine)})
		}
	}
	return all
}

// subject returns the most informative field of a tool's input, as one line.
func subject(input []byte) string {
	for _, field := range gjson.GetManyBytes(input, "command", "file_path", "pattern", "url", "description") {
		if field.Str != "" {
			return text.Line(field.Str, maxToolLine)
		}
	}
	return text.Line(string(input), maxToolLine)
}
