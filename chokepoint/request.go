package chokepoint

import (
	"io"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// Shape is the kind of session that a request starts.
type Shape = claude.Shape

// The shapes.
const (
	// OneShot is claude -p. It is the default.
	OneShot = claude.Print
	// Background is claude --bg, on the native lane.
	Background = claude.Background
	// Headed is an interactive session on this process's terminal.
	Headed = claude.Headed
)

// Record is a run's row in the registry.
type Record = registry.Row

// Error is why a run was refused or not proven. Its Reason is spelled as in a Record.
type Error = fault.Error

// MCPServer is a stdio or HTTP server for a run.
type MCPServer = claude.MCPServer

// Request describes a run. Each field is the claude-headless or claude-worker
// flag of that name, and its zero value is that flag's default. A relative
// path is relative to this process's directory.
type Request struct {
	Shape              Shape
	Name, Role, Ticket string
	// Task labels the run as a batch's task, by which it can be found later.
	Task string
	// Resume is the name or id of an ended run to continue. That run's lane,
	// folder, mode, model and tool limits replace those given here, and its
	// Verify applies unless another is given.
	Resume string

	// The prompt is the first of these that is set.
	PromptFile string
	Prompt     string
	PromptFrom io.Reader `json:"-"`
	// PromptSources are files that Prompt was taken from, for the egress gate.
	PromptSources []string

	Lane, Profile           string
	Worktree, Cwd, Reviewed string
	AddDirs                 []string

	PermissionMode               string
	Model, FallbackModel, Effort string
	MaxTurns                     int
	MaxBudgetUSD                 float64
	// Tools is nil for every tool, and empty for none.
	Tools                         *string
	AllowedTools, DisallowedTools []string

	Settings               string
	SchemaFile             string
	SystemPromptFile       string
	AppendSystemPromptFile string
	Isolated               bool
	Autocompact            string
	Skills                 []string
	// MCPServers, if not nil, are the run's only servers, in place of MCPConfig's.
	MCPConfig  string
	MCPServers map[string]MCPServer
	Env        map[string]string

	Artifacts    []string
	ExpectReply  bool
	KeepArtifact bool
	Verify       string
	// FailOn is nil for the configured default, and empty for nothing.
	FailOn []string

	Timeout, IdleTimeout, VerifyTimeout, Wait time.Duration
}

// AlreadyRunning reports whether err, which may be nil, says that the worker
// which req asks for is there already. That is a no-op and no failure.
func (req Request) AlreadyRunning(err *Error) bool {
	return (req.Shape == Background || req.Shape == Headed) && err != nil && err.Reason == fault.Duplicate && err.Flag == "name"
}

// Launch announces a session that has started.
type Launch struct {
	Record Record
	Argv   []string
	// Settings is a background session's settings file.
	Settings string
}

// Progress is the state of a one-shot run.
type Progress struct {
	Elapsed time.Duration
	Turn    int
	Tool    string
	// CostUSD is known from the first result on.
	CostUSD float64
}

// Plan is what a dry run found.
type Plan struct {
	Gates []GateVerdict `json:"gates"`
	// Argv is empty unless every gate passed.
	Argv []string `json:"argv"`
	// Stripped names the variables that the CLI would not get.
	Stripped []string `json:"stripped"`
}

// GateVerdict is one gate's answer.
type GateVerdict struct {
	Gate   string `json:"gate"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail"`
}
