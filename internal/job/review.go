package job

import (
	"cmp"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
)

// ReviewHeading precedes the user's instruction, at the end of a reviewer's prompt.
const ReviewHeading = "Review it as follows:\n\n"

// readingTools are all that a reviewer has, besides finish.
const readingTools = "Read,Grep,Glob"

// Reviewer returns the job of the session that reviews this job's change. It keeps the lane, the folders, the sandbox and
// the limits. denied are rules that the project had before the change.
func (j Job) Reviewer(prompt string, denied []string) Job {
	j.IsApart = true
	j.Name = ""
	j.Brief = ""
	j.Prompt = prompt
	j.FollowUpOf = nil
	j.Conversation = Conversation{}
	j.Inputs = Inputs{Message: prompt, Settings: j.Inputs.Settings, Servers: claude.MCPServers{}}

	j.Model = cmp.Or(j.ReviewModel, j.Model)
	j.PermissionMode = "dontAsk"
	j.Tools = new(readingTools)
	j.AllowedTools = nil
	j.DisallowedTools = slices.Concat(j.DisallowedTools, denied)

	j.Isolated = false // which would take the finish tool away
	j.ExpectFinish = true
	j.Artifacts = nil
	j.Skills = nil
	j.SchemaFile = ""
	j.SystemPromptFile = ""
	j.AppendSystemPromptFile = ""
	return j
}
