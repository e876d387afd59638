package stream

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/claude/callsite"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// EditTools are the tools that change a file.
var EditTools = []string{"Write", "Edit", "MultiEdit", "NotebookEdit"}

// readOnlyTools are known to change no file. The last two are the built-in backend's.
var readOnlyTools = []string{
	"Read", "Glob", "Grep", "LSP", "WebFetch", "WebSearch", "ListMcpResourcesTool", "ReadMcpResourceTool", "ToolSearch",
	"TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "CronList", "ListAgents", "ScheduleWakeup",
	"AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "ReportFindings", "StructuredOutput", FinishTool,
	"finish", "email",
}

// maxJudgedCommand is the longest command that can be known to only read.
const maxJudgedCommand = text.KiB

// Calls counts the model's calls that may have changed a file. Each counts until it is known to have failed.
type Calls struct {
	// Actions includes Edits.
	Actions, Edits int
	// open has the latest calls by their ids.
	open map[string]openCall
}

type openCall struct {
	tool string
	// command is "" if it is too long to keep.
	command string
}

func (c *Calls) add(e *Event) {
	for _, block := range e.Message.Content {
		if block.Type != BlockToolUse || slices.Contains(readOnlyTools, block.Name) {
			continue
		}

		c.count(block.Name, 1)
		if c.open == nil || len(c.open) >= maxExplained {
			c.open = map[string]openCall{}
		}
		call := openCall{tool: block.Name}
		if len(block.Input) <= maxJudgedCommand {
			call.command = gjson.GetBytes(block.Input, "command").Str
		}
		c.open[block.ID] = call
	}
}

// fail takes back a call, unless it was a command that ran: one that exits 1 may still have written its report.
func (c *Calls) fail(id, said string) {
	call, isOpen := c.open[id]
	delete(c.open, id)
	ran := strings.HasPrefix(said, "Exit code ") || strings.Contains(said, "Error: the command ")
	if isOpen && (!ran || callsite.OnlyReads(call.command)) {
		c.count(call.tool, -1)
	}
}

func (c *Calls) count(tool string, n int) {
	c.Actions += n
	if slices.Contains(EditTools, tool) {
		c.Edits += n
	}
}
