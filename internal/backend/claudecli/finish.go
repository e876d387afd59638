package claudecli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// FinishCommand is the first argument of the MCP server that has the finish tool.
const FinishCommand = "mcp-finish"

// finishServer is the name of that MCP server, and so a part of the tool's name.
const finishServer = "chokepoint"

// reviewFinish refuses what would keep the finish tool from a model that must call it.
func (c *CLI) reviewFinish(j job.Job, r *job.Remarks) {
	flag := "expect-finish"
	switch {
	case j.IsApart:
		flag = "review"
	case j.EndsOnItsWord() && !j.ExpectFinish:
		flag = "rounds"
	}

	switch {
	case !j.ExpectFinish && flag != "rounds":
	case j.Isolated && flag == "rounds":
		r.Refuse(fault.Usage, flag, "under --isolated the model has no finish tool with which to end the rounds; add --done-when")
	case j.Isolated:
		r.Refuse(fault.Usage, flag, "--isolated turns MCP servers off, and --%s needs one; drop one of the two", flag)
	case j.Inputs.Servers[finishServer] != nil:
		r.Refuse(fault.Usage, flag, "--%s needs the name %s for its MCP server; rename yours", flag, finishServer)
	case !files.IsRegular(c.self):
		r.Refuse(fault.Usage, flag, "--%s runs the chokepoint binary; a Go program must set Dispatcher.Self", flag)
	case files.IsRegular(settings.ManagedServers()):
		r.Refuse(fault.Usage, flag, "--%s needs an MCP server, and with %s claude takes no other; drop it, or use --backend builtin",
			flag, settings.ManagedServers())
	}
}

// offersFinish reports whether a session of the job could have the finish tool.
func (c *CLI) offersFinish(j job.Job) bool {
	var remarks job.Remarks
	j.ExpectFinish = true
	c.reviewFinish(j, &remarks)
	return len(remarks.Faults) == 0
}

func (a *agent) hasFinish() bool {
	return a.job.ExpectFinish || a.job.MayGiveUp() && a.route.cli.offersFinish(a.job)
}

// finishRequest returns what follows the prompt, to tell the model of the tool. A model that succeeds need not call it
// unless the job asks, since that would take a turn.
func (a *agent) finishRequest() (request string) {
	if a.job.ExpectFinish {
		request = "\n\nBefore your final answer, call the tool " + stream.FinishTool + " to say how the task ended."
	}

	isCommand := !a.literal && settings.IsCommand(a.job.Inputs.Message) // which would take the words for its arguments
	if a.job.MayGiveUp() && a.hasFinish() && !isCommand {
		request += "\n\n" + fmt.Sprintf(registry.MayGiveUp, stream.FinishTool)
	}
	if a.job.WantsSummary() && !isCommand {
		request += "\n\n" + job.AskForSummary
	}
	return request
}

// finishConfig returns the MCP config that adds the finish server to the run's other servers. Without alwaysLoad the
// CLI could start before the server is up, or hide the tool behind a search.
func (c *CLI) finishConfig() string {
	server, _ := json.Marshal(struct { // strings always encode
		claude.MCPServer
		AlwaysLoad bool `json:"alwaysLoad"`
	}{claude.MCPServer{Command: c.self, Args: []string{FinishCommand}}, true})
	return string(claude.MCPServers{finishServer: server}.JSON())
}

// ServeFinish runs the finish server. It only acknowledges a call: the supervisor reads the call from the run's events.
func ServeFinish(ctx context.Context, version string) error {
	statuses, _ := json.Marshal(registry.FinishStatuses) // strings always encode
	schema := `{"type":"object","required":["status"],"properties":{
		"status":{"type":"string","enum":` + string(statuses) + `},
		"summary":{"type":"string","description":"` + registry.SummaryHelp + `"},
		"reason":{"type":"string","description":"Why it is not done; required unless it is"},
		"artifacts":{"type":"array","items":{"type":"string"},"description":"Files that you made"}}}`

	tool := &mcp.Tool{
		Name:        "finish",
		Description: registry.FinishHelp + " " + fmt.Sprintf(registry.MayGiveUp, "this"),
		InputSchema: json.RawMessage(schema),
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}, // or plan mode would deny the tool
	}
	server := mcp.NewServer(&mcp.Implementation{Name: finishServer, Version: version}, nil)
	server.AddTool(tool, answerFinish)
	return server.Run(ctx, &mcp.StdioTransport{})
}

func answerFinish(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	var f registry.Finish
	if json.Unmarshal(call.Params.Arguments, &f) != nil || !slices.Contains(registry.FinishStatuses, f.Status) {
		wrong := fmt.Sprintf("status must be one of %v, and the rest text", registry.FinishStatuses)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: wrong}}, IsError: true}, nil
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: registry.FinishNoted}}}, nil
}
