package claudecli

import (
	"context"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/argv"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// agent is the [backend.Agent]: the CLI, with all that one job's start needs.
type agent struct {
	job     job.Job
	route   *Route
	overlay *overlay
	// literal is true if the prompt must reach the model as it is.
	literal bool
}

func (a *agent) Preview(budgetUSD float64) ([]string, error) {
	if err := a.route.Lane.CheckProfile(); err != nil {
		return nil, err
	}
	if a.job.Shape == claude.Background {
		if _, err := a.daemonEnvironment(); err != nil {
			return nil, err
		}
	}

	options := a.options(budgetUSD)
	options.Settings = "<pinned settings>"
	if a.job.Inputs.Servers != nil {
		options.MCPConfig = "<MCP servers>"
	}
	return a.commandLine(options), nil
}

func (a *agent) Open(ctx context.Context, run backend.Run) (backend.Session, error) {
	if err := a.route.Lane.Seed(ctx); err != nil {
		return nil, err
	}

	switch a.job.Shape {
	case claude.Background:
		return openBackground(ctx, a, run)
	case claude.Headed:
		return openHeaded(a, run)
	default:
		return openOneShot(a, run)
	}
}

// options is the CLI's command line, less the files that a session supplies.
func (a *agent) options(budgetUSD float64) argv.Options {
	j := &a.job
	o := argv.Options{
		Shape:                  j.Shape,
		PermissionMode:         j.PermissionMode,
		Model:                  j.Model,
		FallbackModel:          j.FallbackModel,
		Effort:                 j.Effort,
		MaxTurns:               j.MaxTurns,
		MaxBudgetUSD:           budgetUSD,
		Tools:                  j.Tools,
		AllowedTools:           j.AllowedTools,
		DisallowedTools:        j.DisallowedTools,
		AddDirs:                j.AddDirs,
		Schema:                 j.Inputs.Schema,
		SystemPromptFile:       j.SystemPromptFile,
		AppendSystemPromptFile: j.AppendSystemPromptFile,
		Isolated:               j.Isolated,
		Autocompact:            j.Autocompact,
	}

	if j.IsWorker() {
		o.Name = j.Name
	} else {
		o.StreamInput = j.Name != "" || a.literal
	}
	if j.Resumed != nil {
		o.Resume = j.Resumed.Session()
	}
	return o
}

func (a *agent) commandLine(options argv.Options) []string {
	return append([]string{a.route.build.Program}, options.Args()...)
}

func (a *agent) sessions() Sessions {
	return Sessions{Program: a.route.build.Program, Env: a.route.Env}
}

// document is something that the CLI reads from a file of our making.
type document struct {
	// name is the file's in the run's folder, where a background session needs it.
	name    string
	content []byte
	// path is the option that must name the file.
	path *string
}

func (a *agent) documents(options *argv.Options) []document {
	inputs := a.job.Inputs
	documents := []document{{registry.SettingsFile, a.overlay.JSON(), &options.Settings}}
	if inputs.Servers != nil {
		documents = append(documents, document{registry.MCPFile, inputs.Servers.JSON(), &options.MCPConfig})
	}
	if inputs.SystemPrompt != nil {
		documents = append(documents, document{registry.SystemPromptFile, inputs.SystemPrompt, &options.SystemPromptFile})
	}
	if inputs.AppendedPrompt != nil {
		documents = append(documents, document{registry.AppendedPromptFile, inputs.AppendedPrompt, &options.AppendSystemPromptFile})
	}
	return documents
}
