package claudecli

import (
	"context"
	"os"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/cliargs"
	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// agent is the [backend.Agent]: the CLI, with all that one job's start needs.
type agent struct {
	job     job.Job
	route   *Route
	overlay *overlay
	project claude.Project
	// literal is true if the prompt must reach the model unexpanded.
	literal bool
	// inside are the variables that differ in a sandbox. The map is nil for a run that is not confined.
	inside envvar.Env

	// tariff prices the run. prices are the managed settings that tell the CLI of it, or "".
	tariff meter.Tariff
	prices string
	// args writes the command line.
	args func(cliargs.Options) []string
	// addedServers are MCP configs that add to the project's servers.
	addedServers [][]byte
	// inherited are descriptors from 3 on, and namedFiles the files that the command line names.
	inherited  []*os.File
	namedFiles []string
}

func (a *agent) Preview(budgetUSD float64) ([]string, error) {
	if err := a.route.Lane.CheckProfile(); err != nil {
		return nil, err
	}
	if a.job.Shape == registry.Background {
		if _, err := a.daemonEnvironment(); err != nil {
			return nil, err
		}
	}

	options := a.options(budgetUSD)
	options.SettingsFile = "<pinned settings>"
	if a.job.Inputs.Servers != nil {
		options.MCPFile = "<MCP servers>"
	}
	for range a.addedServers {
		options.AddedServers = append(options.AddedServers, "<MCP servers>")
	}
	return a.commandLine(options), nil
}

func (a *agent) Open(ctx context.Context, run backend.Run) (backend.Session, error) {
	if err := a.seed(ctx, run); err != nil {
		return nil, err
	}

	switch a.job.Shape {
	case registry.Background:
		return openBackground(ctx, a, run)
	case registry.Headed:
		return openHeaded(ctx, a, run)
	}
	if a.inside != nil {
		return openConfined(ctx, a, run)
	}
	return openOneShot(ctx, a, run, a.options(run.Budget.USD))
}

func (a *agent) seed(ctx context.Context, run backend.Run) error {
	err := a.route.seed(ctx)
	warnEach(run.Note, a.route.seedWarnings)
	return err
}

// options returns the options for the CLI's command line, without the files that a session supplies.
func (a *agent) options(budgetUSD float64) cliargs.Options {
	o := cliargs.Options{Request: a.job.Request, Schema: a.job.Inputs.Schema, Prices: a.prices}
	job.Lookup("add-dir").Rewrite(&o.Request, a.job.Seen)
	o.MaxBudgetUSD = budgetUSD
	o.HookEvents = a.inside != nil
	o.StreamInput = !a.job.IsWorker() && (a.job.Name != "" || a.literal)
	o.Unsaved = !a.job.KeepsSession()
	o.IgnoresProject = a.job.IsApart
	if a.hasFinish() {
		o.AddedServers = []string{a.route.cli.finishConfig()}
		o.AllowedTools = slices.Concat(o.AllowedTools, []string{stream.FinishTool})
	}
	o.OldSession = a.job.Conversation.SessionID
	return o
}

func (a *agent) commandLine(options cliargs.Options) []string {
	return append([]string{a.route.build.Program}, a.args(options)...)
}

func (a *agent) sessions() Sessions {
	return Sessions{Program: a.route.build.Program, Env: a.route.Env}
}

// document is something that the CLI reads from a file of our making.
type document struct {
	// name is the file's name in the run's folder. Only a background session keeps the file there.
	name    string
	content []byte
	// path is the option that must name the file.
	path *string
}

func (a *agent) documents(options *cliargs.Options) []document {
	inputs := a.job.Inputs
	documents := []document{{registry.SettingsFile, a.overlay.JSON(), &options.SettingsFile}}
	if inputs.Servers != nil {
		documents = append(documents, document{registry.MCPFile, inputs.Servers.JSON(), &options.MCPFile})
	}
	first := len(options.AddedServers)
	options.AddedServers = append(options.AddedServers, make([]string, len(a.addedServers))...)
	for i, content := range a.addedServers {
		documents = append(documents, document{registry.MCPFile, content, &options.AddedServers[first+i]})
	}
	if inputs.SystemPrompt != nil {
		documents = append(documents, document{
			registry.SystemPromptFile, inputs.SystemPrompt, &options.SystemPromptFile,
		})
	}
	if inputs.AppendedPrompt != nil {
		documents = append(documents, document{
			registry.AppendedPromptFile, inputs.AppendedPrompt, &options.AppendSystemPromptFile,
		})
	}
	return documents
}
