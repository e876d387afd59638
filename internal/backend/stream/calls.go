package stream

import (
	"cmp"
	"maps"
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

// maxCalls is how many calls are remembered. The ones after count for good.
const maxCalls = 10_000

// Calls counts the model's calls that may have changed a file. Each counts until it is known to have failed.
type Calls struct {
	Actions int
	// known has the file of each such call by its id, or "" if the call is no edit.
	known map[string]string
}

func (c *Calls) add(e *Event) {
	for _, block := range e.Message.Content {
		if block.Type != BlockToolUse || onlyReads(block) {
			continue
		}

		c.Actions++
		if c.known == nil {
			c.known = map[string]string{}
		}
		if len(c.known) < maxCalls {
			c.known[block.ID] = editedBy(block)
		}
	}
}

func onlyReads(call Block) bool {
	isShortCommand := call.Name == "Bash" && len(call.Input) <= maxJudgedCommand
	return slices.Contains(readOnlyTools, call.Name) || (isShortCommand && callsite.OnlyReads(gjson.GetBytes(call.Input, "command").Str))
}

func editedBy(call Block) string {
	const maxPath = 4 * text.KiB
	if !slices.Contains(EditTools, call.Name) {
		return ""
	}
	paths := gjson.GetManyBytes(call.Input, "file_path", "notebook_path")
	return text.Cut(cmp.Or(paths[0].Str, paths[1].Str, "."), maxPath)
}

// fail takes back a call, unless it was a command that ran: one that exits 1 may still have written its report.
func (c *Calls) fail(id, said string) {
	_, isKnown := c.known[id]
	delete(c.known, id)
	ran := strings.HasPrefix(said, "Exit code ") || strings.Contains(said, "Error: the command ")
	if isKnown && !ran {
		c.Actions--
	}
}

// Edited returns the files of the edits that have not failed.
func (c *Calls) Edited() []string {
	paths := slices.Compact(slices.Sorted(maps.Values(c.known)))
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}
