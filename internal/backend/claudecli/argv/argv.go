// Package argv writes and reads the CLI's command line.
package argv

import (
	"strconv"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
)

// Options are everything that can reach the CLI's command line.
type Options struct {
	Shape                  claude.Shape
	PermissionMode         string
	Model, FallbackModel   string
	Effort                 string
	MaxTurns               int
	MaxBudgetUSD           float64
	Tools                  *string
	AllowedTools           []string
	DisallowedTools        []string
	AddDirs                []string
	Schema                 string
	SystemPromptFile       string
	AppendSystemPromptFile string
	Isolated               bool
	StreamInput            bool
	Settings, MCPConfig    string
	Name, Autocompact      string
	SessionID, Resume      string
	// Prompt is for a headed session; the others read theirs from stdin.
	Prompt string
}

var (
	printArgs    = []string{"-p", "--output-format", "stream-json", "--verbose"}
	streamArgs   = []string{"--input-format", "stream-json"}
	isolatedArgs = []string{"--safe-mode", "--strict-mcp-config", "--no-session-persistence"}
)

// Args builds the command line. No value may begin with a dash.
func (o Options) Args() []string {
	var args []string
	value := func(flag, v string) {
		if v != "" {
			args = append(args, flag, v)
		}
	}
	// Only the joined form keeps a variadic flag from taking what follows.
	variadic := func(flag string, values ...string) {
		for _, v := range values {
			args = append(args, flag+"="+v)
		}
	}
	switch o.Shape {
	case claude.Background:
		args = append(args, "--bg")
	case claude.Print:
		args = append(args, printArgs...)
		value("--max-turns", strconv.Itoa(o.MaxTurns))
	}
	if o.StreamInput {
		args = append(args, streamArgs...)
	}
	value("--permission-mode", o.PermissionMode)
	value("--model", o.Model)
	value("--fallback-model", o.FallbackModel)
	value("--effort", o.Effort)
	if o.MaxBudgetUSD > 0 {
		value("--max-budget-usd", strconv.FormatFloat(o.MaxBudgetUSD, 'f', -1, 64))
	}
	if o.Tools != nil {
		variadic("--tools", *o.Tools)
	}
	variadic("--allowedTools", o.AllowedTools...)
	variadic("--disallowedTools", o.DisallowedTools...)
	variadic("--add-dir", o.AddDirs...)
	value("--json-schema", o.Schema)
	value("--system-prompt-file", o.SystemPromptFile)
	value("--append-system-prompt-file", o.AppendSystemPromptFile)
	if o.Isolated {
		args = append(args, isolatedArgs...)
	}
	if o.MCPConfig != "" {
		variadic("--mcp-config", o.MCPConfig)
		args = append(args, "--strict-mcp-config")
	}
	value("--name", o.Name)
	value("--autocompact", o.Autocompact)
	value("--session-id", o.SessionID)
	value("--resume", o.Resume)
	value("--settings", o.Settings)
	if o.Prompt != "" {
		args = append(args, "--", o.Prompt)
	}
	return args
}

// ProbePrompt is the whole of the turn that reads the usage windows.
const ProbePrompt = "Reply with: ok"

// ProbeArgs is the cheapest turn of a model that yields the usage windows.
func ProbeArgs(model string) func(settings string) []string {
	return func(settings string) []string {
		args := Options{Shape: claude.Print, PermissionMode: "dontAsk", Model: model, MaxTurns: 1, Tools: new(""), Isolated: true, Settings: settings}.Args()
		return append(args, "--system-prompt=ok", "--setting-sources=")
	}
}

// InspectArgs start a CLI that answers control requests. It loads its settings
// files, and runs none of their hooks or servers.
func InspectArgs(settings string) []string {
	return Options{Shape: claude.Print, PermissionMode: "dontAsk", MaxTurns: 1, StreamInput: true, Isolated: true, Settings: settings}.Args()
}

// ValidateArgs are InspectArgs with no settings but those given.
func ValidateArgs(settings string) []string {
	return append(InspectArgs(settings), "--setting-sources=")
}

// ListedFlags are those of Args that the CLI's --help lists.
var ListedFlags = []string{
	"--print", "--bg", "--output-format", "--input-format", "--verbose", "--permission-mode", "--model",
	"--fallback-model", "--effort", "--max-budget-usd", "--tools", "--allowedTools", "--disallowedTools", "--add-dir",
	"--json-schema", "--safe-mode", "--strict-mcp-config", "--no-session-persistence", "--mcp-config", "--name",
	"--autocompact", "--session-id", "--resume", "--settings", "--setting-sources", "--system-prompt",
}
