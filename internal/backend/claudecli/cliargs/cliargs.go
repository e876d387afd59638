// Package cliargs writes the command line with which we start the CLI.
package cliargs

import (
	"strconv"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// Options are everything that can reach the CLI's command line.
type Options struct {
	// Request has the options that are passed on unchanged. Its prompt, settings and variables may hold secrets, and
	// never reach the command line.
	job.Request

	// Schema is the content of the request's schema file.
	Schema string
	// Prices are managed settings, as JSON without secrets.
	Prices string
	// Unsaved keeps the CLI from saving the session.
	Unsaved bool
	// IgnoresProject keeps it from loading the project's settings.
	IgnoresProject bool
	// HookEvents has the CLI report how each hook ended.
	HookEvents bool
	// StreamInput makes stdin a stream of JSON lines.
	StreamInput bool
	// SettingsFile and MCPFile are private files of our making.
	SettingsFile string
	MCPFile      string
	// AddedServers are private files too, or JSON without secrets, for MCP servers that add to the project's.
	AddedServers []string

	// NewSession is the id for a new session, and OldSession is the id of a session to continue.
	NewSession string
	OldSession string
	// HeadedPrompt is for a headed session; other sessions read their prompt from stdin.
	HeadedPrompt string
}

// Args builds the command line. Each flag here that the CLI's --help lists belongs in ListedFlags too.
func (o Options) Args() []string {
	var args builder
	switch o.Shape {
	case registry.Background:
		args.add("--bg")
	case registry.Print:
		args.add("-p", "--output-format", "stream-json", "--verbose")
		args.value("--max-turns", strconv.Itoa(o.MaxTurns))
	}
	if o.HookEvents {
		args.add("--include-hook-events")
	}
	if o.StreamInput {
		args.add("--input-format", "stream-json")
	}

	args.value("--permission-mode", o.PermissionMode)
	args.value("--model", o.Model)
	args.value("--fallback-model", o.FallbackModel)
	args.value("--effort", o.Effort)
	args.value("--managed-settings", o.Prices)
	args.budget(o.MaxBudgetUSD)

	if o.Tools != nil {
		args.variadic("--tools", *o.Tools)
	}
	args.variadic("--allowedTools", o.AllowedTools...)
	args.variadic("--disallowedTools", o.DisallowedTools...)
	args.variadic("--add-dir", o.AddDirs...)

	args.value("--json-schema", o.Schema)
	args.value("--system-prompt-file", o.SystemPromptFile)
	args.value("--append-system-prompt-file", o.AppendSystemPromptFile)

	if o.Isolated {
		args.add("--safe-mode", "--strict-mcp-config")
	}
	if o.Unsaved {
		args.add("--no-session-persistence")
	}
	if o.IgnoresProject {
		args.add("--setting-sources=user")
	}
	args.variadic("--mcp-config", o.AddedServers...)
	if o.MCPFile != "" {
		args.variadic("--mcp-config", o.MCPFile)
		args.add("--strict-mcp-config")
	}

	if o.IsWorker() {
		args.value("--name", o.Name)
	}
	args.value("--autocompact", o.Autocompact)
	args.value("--session-id", o.NewSession)
	args.value("--resume", o.OldSession)
	args.value("--settings", o.SettingsFile)

	if o.HeadedPrompt != "" {
		args.add("--", o.HeadedPrompt)
	}
	return args
}

// Decided returns the flags that the pipeline has decided. They go before a door caller's own flags.
func (o Options) Decided() []string {
	var args builder
	args.value("--settings", o.SettingsFile)
	args.value("--permission-mode", o.PermissionMode)
	args.value("--managed-settings", o.Prices)
	args.budget(o.MaxBudgetUSD)
	if o.MaxTurns > 0 {
		args.value("--max-turns", strconv.Itoa(o.MaxTurns))
	}

	args.value("--system-prompt-file", o.SystemPromptFile)
	args.value("--append-system-prompt-file", o.AppendSystemPromptFile)
	args.variadic("--mcp-config", o.AddedServers...)
	return args
}

// builder is a command line in the making.
type builder []string

func (b *builder) add(args ...string) { *b = append(*b, args...) }

// value adds a flag that takes one value, unless the value is empty.
func (b *builder) value(flag, value string) {
	switch {
	case strings.HasPrefix(value, "-"): // as a separate word the value could be taken for a flag
		b.add(flag + "=" + value)
	case value != "":
		b.add(flag, value)
	}
}

func (b *builder) budget(usd float64) {
	if usd > 0 {
		b.value("--max-budget-usd", strconv.FormatFloat(usd, 'f', -1, 64))
	}
}

// variadic adds flag=value for each value. Only this joined form keeps a variadic flag from
// swallowing the next argument.
func (b *builder) variadic(flag string, values ...string) {
	for _, value := range values {
		b.add(flag + "=" + value)
	}
}

// ProbePrompt is the whole of the turn that reads the usage windows.
const ProbePrompt = "Reply with: ok"

// brief returns the options for an internal run: one isolated turn, with no permissions granted.
func brief(settingsFile string) Options {
	return Options{
		Request:      job.Request{Shape: registry.Print, PermissionMode: "dontAsk", MaxTurns: 1, Isolated: true},
		SettingsFile: settingsFile,
		Unsaved:      true,
	}
}

// ProbeArgs returns a function that builds the arguments of a probe: the cheapest turn of the model that
// yields the usage windows.
func ProbeArgs(model string) func(settingsFile string) []string {
	return func(settingsFile string) []string {
		options := brief(settingsFile)
		options.Model = model
		options.Tools = new("")
		return append(options.Args(), "--system-prompt=ok", "--setting-sources=")
	}
}

// InspectArgs start a CLI that answers control requests. That CLI loads its settings files, and runs none
// of their hooks or servers.
func InspectArgs(settingsFile string) []string {
	options := brief(settingsFile)
	options.StreamInput = true
	return options.Args()
}

// ValidateArgs are InspectArgs with no settings but those given.
func ValidateArgs(settings string) []string {
	return append(InspectArgs(settings), "--setting-sources=")
}

// ListedFlags are the flags that this package writes and that the CLI's --help lists.
var ListedFlags = []string{
	"--print", "--bg", "--output-format", "--input-format", "--verbose", "--permission-mode", "--model",
	"--fallback-model", "--effort", "--max-budget-usd", "--tools", "--allowedTools", "--disallowedTools", "--add-dir",
	"--json-schema", "--safe-mode", "--strict-mcp-config", "--no-session-persistence", "--mcp-config", "--name",
	"--autocompact", "--session-id", "--resume", "--settings", "--setting-sources", "--system-prompt", "--include-hook-events",
}
