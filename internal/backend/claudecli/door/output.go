package door

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/outlet"
)

// headSize is how many bytes of a line are enough to find the event's type. Only a result names its type later.
const headSize = 256

// The events that the CLI leaves out of the list that it prints for --output-format json with --verbose.
var (
	unlistedTypes = []string{
		stream.TypeControl, stream.TypeRequest, stream.TypeCancel, stream.TypeLifecycle, "stream_event", "keep_alive",
		"prompt_suggestion", "conversation_reset", "transcript_mirror", "active_goal", "autocompact_state",
	}
	unlistedSubtypes = []string{
		"session_state_changed", "permission_denied", "notification", "post_turn_summary", stream.SubtypeBackground,
		"task_notification", "task_started", "task_updated", "task_progress", "task_summary", "hook_started",
		"hook_progress", "hook_response", "commands_changed", "elicitation_complete", "files_persisted", "mirror_error",
		"feedback_draft_queued", "control_request_progress", "code_change_published", "tool_host_result",
		"vcs_state_changed",
	}
)

// Output is the caller's stdout. It converts the CLI's event stream into what the CLI would have
// printed in the caller's format.
type Output struct {
	*outlet.Outlet
	// format is the caller's --output-format, and isRendered true if that is not the stream itself.
	format     string
	isRendered bool

	// These are set before the first write. Verbose makes JSON a list of all events.
	Verbose   bool
	MaxTurns  string
	BudgetUSD float64

	mu sync.Mutex
	// began is true once a turn has begun. result is the last turn's result, or nil while a later turn is under way.
	began  bool
	result *stream.Event
	// midLine is true while a line is partly written. waiting holds our own lines until that line ends.
	midLine bool
	waiting []byte
	line    lineFilter
}

// lineFilter decides by the head of each line whether it is passed on.
type lineFilter struct {
	head    []byte
	decided bool
	passes  bool
	// isItem is true if the line goes into the JSON list, and inList once the list has been opened.
	isItem bool
	inList bool
	item   []byte
}

// NewOutput returns the writer for the format that the caller asked for.
func NewOutput(call *Call, to io.Writer) *Output {
	return &Output{
		Outlet:     outlet.New(to),
		format:     call.format(),
		isRendered: call.isRendered(),
		Verbose:    call.Has("--verbose"),
	}
}

// Observe keeps the latest result for End. Call it with each event that the CLI prints.
func (o *Output) Observe(e *stream.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()

	switch {
	case e.Type == stream.TypeSystem && e.Subtype == stream.SubtypeInit:
		o.began = true
		o.result = nil
	case e.Type == stream.TypeResult && o.format == formatJSON:
		o.result = &stream.Event{Subtype: e.Subtype, Raw: asJSON(bytes.Clone(e.Raw))}
	case e.Type == stream.TypeResult:
		o.result = &stream.Event{Subtype: e.Subtype, Result: e.Result}
	}
}

// Write takes the CLI's stdout.
func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()

	for piece := range bytes.Lines(p) {
		ends := piece[len(piece)-1] == '\n'
		if o.isRendered {
			o.filter(piece, ends)
			continue
		}

		o.put(piece)
		o.midLine = !ends
		o.putWaiting()
	}
	return len(p), nil
}

func (o *Output) put(p []byte) { _, _ = o.Outlet.Write(p) }

// Insert adds a line of ours to the stream, between two of the CLI's lines.
func (o *Output) Insert(line []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.waiting = append(o.waiting, line...)
	o.putWaiting()
}

func (o *Output) putWaiting() {
	if !o.midLine && len(o.waiting) > 0 {
		o.put(o.waiting)
		o.waiting = nil
	}
}

// filter passes on the lines that are not events, and the events that belong in a list.
func (o *Output) filter(piece []byte, ends bool) {
	f := &o.line
	if !f.decided {
		f.head = append(f.head, piece...)
		if !ends && len(f.head) < headSize {
			return
		}
		piece = f.head
		o.decide()
	}

	if f.passes {
		o.put(piece)
	}
	if f.isItem {
		f.item = append(f.item, piece...)
	}
	if !ends {
		return
	}

	if f.isItem {
		o.beginItem()
		o.put(asJSON(bytes.TrimSpace(f.item)))
	}
	*f = lineFilter{head: f.head[:0], inList: f.inList}
}

// asJSON takes out of an event what the CLI adds only in a stream.
func asJSON(event []byte) []byte {
	for _, key := range []string{"written_at", "model_usage_since_last_result"} {
		event, _ = sjson.DeleteBytes(event, key) // the path is a plain one
	}
	return event
}

func (o *Output) decide() {
	f := &o.line
	f.decided = true
	f.passes = f.head[0] != '{'
	if f.passes || !o.isList() {
		return
	}

	head := f.head[:min(len(f.head), headSize)]
	kind := gjson.GetBytes(head, "type").Str
	subtype := gjson.GetBytes(head, "subtype").Str
	isNotice := kind == stream.TypeSystem && slices.Contains(unlistedSubtypes, subtype)
	isUnlisted := isNotice || slices.Contains(unlistedTypes, kind)
	f.isItem = !isUnlisted && (f.inList || subtype == stream.SubtypeInit)
}

func (o *Output) isList() bool { return o.Verbose && o.format == formatJSON }

func (o *Output) beginItem() {
	separator := ","
	if !o.line.inList {
		separator = "["
	}
	o.put([]byte(separator))
	o.line.inList = true
}

// End finishes the output, after the CLI has ended or the run was refused. If we overruled the CLI before it gave a
// result, End prints an error result that says why, except in the text format.
func (o *Output) End(overruled *fault.Error) {
	o.Release()
	o.mu.Lock()
	defer o.mu.Unlock()

	o.endUnfinishedLine()
	switch {
	case o.result == nil && overruled != nil && o.format != formatText:
		o.putRefusal(overruled)
	case o.line.inList:
		o.endDocument()
	case o.result != nil:
		o.putResult()
	}
}

// endUnfinishedLine completes the last line of a CLI that was cut off.
func (o *Output) endUnfinishedLine() {
	f := o.line
	isHeldBack := !f.decided && len(f.head) > 0
	switch {
	case o.midLine:
		o.put([]byte("\n"))
	case isHeldBack && f.head[0] != '{':
		o.put(f.head)
	}
}

func (o *Output) putRefusal(problem *fault.Error) {
	if o.isList() {
		o.beginItem()
	}
	o.put(errorResult(problem))
	o.endDocument()
}

// putResult prints the result in the text or JSON format. In those, a failure before the first
// turn goes to stderr alone.
func (o *Output) putResult() {
	if !o.began && strings.HasPrefix(o.result.Subtype, "error") {
		return
	}

	switch o.format {
	case formatJSON:
		o.put(o.result.Raw)
		o.endDocument()
	case formatText:
		o.put([]byte(o.asText()))
	}
}

func (o *Output) endDocument() {
	if o.line.inList {
		o.put([]byte("]"))
	}
	o.put([]byte("\n"))
}

// asText returns the result as text, in the CLI's own words, which scripts may look for.
func (o *Output) asText() string {
	switch o.result.Subtype {
	case "error_during_execution":
		return "Execution error"
	case "error_max_turns":
		return fmt.Sprintf("Error: Reached max turns (%s)", o.MaxTurns)
	case "error_max_budget_usd":
		return fmt.Sprintf("Error: Exceeded USD budget (%s)", strconv.FormatFloat(o.BudgetUSD, 'f', -1, 64))
	case "error_max_structured_output_retries":
		return "Error: Failed to provide valid structured output after maximum retries"
	}
	return strings.TrimSuffix(o.result.Result, "\n") + "\n"
}

// errorResult returns a result event for a problem, with every field that the SDKs require.
func errorResult(problem *fault.Error) []byte {
	const format = `{"type":"result","subtype":"error_during_execution","is_error":true,"errors":[%s],` +
		`"chokepoint_reason":%q,"duration_ms":0,"duration_api_ms":0,"num_turns":0,"stop_reason":null,` +
		`"total_cost_usd":0,"usage":{"input_tokens":0,"output_tokens":0,"cache_creation_input_tokens":0,` +
		`"cache_read_input_tokens":0},"modelUsage":{},"permission_denials":[],"session_id":%q,"uuid":%q}`

	cause, _ := json.Marshal("chokepoint: " + problem.Message) // a string always encodes
	return fmt.Appendf(nil, format, cause, problem.Reason, uuid.Nil, uuid.NewString())
}
