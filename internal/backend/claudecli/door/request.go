package door

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/argv"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Request returns what the gates need to know of a call. env is the caller's environment.
func (c *Call) Request(env envvar.Env) (job.Request, error) {
	req := job.Request{
		Backend:                job.ClaudeCLI,
		Prompt:                 strings.Join(c.Words, "\n"),
		PermissionMode:         c.PermissionMode,
		Model:                  c.Value("--model"),
		Settings:               c.Value("--settings"),
		SystemPromptFile:       c.Value("--system-prompt-file"),
		AppendSystemPromptFile: c.Value("--append-system-prompt-file"),
		AllowedTools:           c.AllowedTools,
		DisallowedTools:        c.Values("--disallowedTools"),
	}
	req.MaxTurns, _ = strconv.Atoi(c.Value("--max-turns")) // the CLI gets the flag too, and validates it
	if slices.Contains(claude.Efforts, c.Effort) {
		req.Effort = c.Effort
	}
	if c.Has("--tools") {
		req.Tools = new(strings.Join(c.Values("--tools"), ","))
	}

	for _, dir := range c.AddDirs {
		if files.IsFolder(env.Expand(dir)) { // the CLI ignores any other path
			req.AddDirs = append(req.AddDirs, dir)
		}
	}

	for _, arg := range c.args {
		if err := setOption(&req, arg, env); err != nil {
			return req, err
		}
	}
	return req, nil
}

// setOption applies an argument to req if it is one of chokepoint's options, or --max-budget-usd.
func setOption(req *job.Request, arg argv.Arg, env envvar.Env) error {
	o := optionFor(arg.Flag)
	switch {
	case arg.Flag == "--max-budget-usd":
		o = job.Lookup("max-budget-usd")
	case o == nil:
		return nil
	case !o.AtDoor:
		return fault.New(fault.Usage, "%s is no flag of claude's", arg.Flag).Try("use chokepoint run").On(o.Flag)
	}

	value := arg.Last()
	switch {
	case len(arg.Values) == 0:
		value = "true"
	case value == "" || strings.HasPrefix(value, "--"):
		return fault.New(fault.Usage, "%s needs a value", arg.Flag).On(o.Flag)
	}

	if err := o.Set(req, value, env); err != nil {
		return fault.New(fault.Usage, "%s: %v", arg.Flag, err).On(o.Flag)
	}
	return nil
}

// unvetted are the CLI's flags for which we cannot tell beforehand what data they read or send.
var unvetted = []string{
	"--channels", "--chrome", "--cloud", "--environment", "--file", "--from-pr", "--ide",
	"--managed-settings", "--project-config-root", "--remote-control", "--teleport",
}

// Demand returns what the call's flags ask for, beyond the Request. servers are the --mcp-config documents.
func (c *Call) Demand(ctx context.Context, servers [][]byte) Demand {
	var d Demand
	for _, document := range servers {
		d.addServers(objectOf(document).object("mcpServers"))
	}

	for _, arg := range c.args {
		value := arg.Last()
		isKnown := arg.Flag == "" || arg.Flag == argv.EndOfFlags || arityOf(arg.Flag) != argv.Unknown
		switch {
		case !isKnown || slices.Contains(unvetted, arg.Flag):
			d.Unvetted = cmp.Or(d.Unvetted, text.Line(arg.Flag, job.MaxLabel))
		case arg.Flag == "--plugin-url":
			d.Endpoints = append(d.Endpoints, value)
		case arg.Flag == "--plugin-dir":
			d.addServersOf(value)
		case arg.Flag == "--resume":
			d.Files = append(d.Files, files.Regular(value)...)
		case arg.Flag == "--agents" && (job.IsInline(value) || files.IsRegular(value)):
			document, _ := job.ReadDocument(ctx, value) // the CLI will say what is wrong with it
			d.addAgents(objectOf(document))
		}
	}

	d.Files = append(d.Files, slices.DeleteFunc(slices.Concat(c.Files, c.Values("--mcp-config")), job.IsInline)...)
	return d
}
