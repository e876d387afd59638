package stub

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// emit prints an event with this session's id.
func (s *stub) emit(e stream.Event) {
	if e.Type != stream.TypeControl {
		e.SessionID = s.session
	}
	s.print(e)
}

func (s *stub) print(event any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = json.NewEncoder(s.stdout).Encode(event) // the reader may be gone
}

func (s *stub) emitInit(mode string) {
	s.emit(stream.Event{
		Type:           stream.TypeSystem,
		Subtype:        stream.SubtypeInit,
		PermissionMode: mode,
		APIKeySource:   "none",
		Model:          cmp.Or(s.flagValue("--model"), "claude-stub"),
		Version:        claudecli.TestedVersion,
	})
}

// emitMessage prints a message of the model's. apiError is empty unless the message reports an API error.
func (s *stub) emitMessage(block stream.Block, apiError string) {
	s.emit(stream.Event{
		Type:  stream.TypeAssistant,
		Error: apiError,
		Message: stream.Message{
			ID:      "msg_" + uuid.NewString(),
			Role:    stream.TypeAssistant,
			Content: stream.Content{block},
			Usage:   registry.Usage{Input: 1000, Output: 50},
		},
	})
}

func (s *stub) emitToolResult(output string) {
	result := stream.Block{
		Type:    stream.BlockToolResult,
		Content: stream.Content{textBlock(output)},
	}
	s.emit(stream.Event{
		Type:    stream.TypeUser,
		Message: stream.Message{Role: stream.TypeUser, Content: stream.Content{result}},
	})
}

func textBlock(text string) stream.Block { return stream.Block{Type: stream.BlockText, Text: text} }

// permissionDenied is an event that stream.Event can decode but not encode.
type permissionDenied struct {
	Type    string `json:"type"`
	Subtype string `json:"subtype"`
	Call    string `json:"tool_use_id"`
	Message string `json:"message"`
}

// emitWriteDenied says why a write was denied, in Claude Code's words.
func (s *stub) emitWriteDenied(call, mode, path string) {
	path, _ = filepath.Abs(path)
	message := "Claude requested permissions to write to " + path + ", but you haven't granted it yet."
	switch mode {
	case "dontAsk":
		message = "Permission to use Write has been denied because Claude Code is running in don't ask mode."
	case "plan":
		message = "Cannot write to " + path + " while in plan mode."
	}

	s.print(permissionDenied{
		Type:    stream.TypeSystem,
		Subtype: "permission_denied",
		Call:    call,
		Message: message,
	})
}

// emitUsage gives the usage windows, as a subscription's first response does.
func (s *stub) emitUsage(steps script) {
	// A request that the API fails gets no windows, unless it hit the limit.
	kind, _ := steps.last("error")
	if failures[kind].says != "" && !steps.has("limit") {
		return
	}

	fiveHour := 0.10
	sevenDay := 0.05
	if usage, given := steps.last("usage"); given {
		if _, err := fmt.Sscanf(usage, "%g,%g", &fiveHour, &sevenDay); err != nil {
			return // as for STUB:usage=none
		}
	}

	reset := time.Now().Truncate(time.Hour).Add(2 * time.Hour)
	given, _ := steps.last("limit")
	if soon, err := time.ParseDuration(given); err == nil {
		reset = time.Now().Add(soon)
	}

	limit := &stream.RateLimit{
		Status:   "allowed",
		Window:   "five_hour",
		ResetsAt: reset.Unix(),
		Overage:  steps.has("overage"),
	}
	if steps.has("limit") {
		limit.Status = "rejected"
		fiveHour = 1
	}

	limit.Windows.FiveHour = &stream.Window{Utilization: &fiveHour, ResetsAt: reset.Unix()}
	limit.Windows.SevenDay = &stream.Window{Utilization: &sevenDay, ResetsAt: reset.Add(72 * time.Hour).Unix()}
	s.emit(stream.Event{Type: stream.TypeRateLimit, RateLimit: limit})
}
