// Package job says what a run is asked to do: the request, the table of its
// options, and the forms in which it is stored and recognized.
package job

import (
	"io"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// Request describes a run. Each option's field has an entry in [Options], and its
// zero value is that option's default.
type Request struct {
	Shape registry.Shape
	// Task labels the run as a batch's task, by which it can be found later.
	Task string
	// Resume is the name or id of an ended run to continue.
	Resume string

	// The prompt is the first of these that is set.
	PromptFile string
	Prompt     string
	PromptFrom io.Reader `json:"-"`
	// PromptSources are files that Prompt was taken from, for the egress gate.
	PromptSources []string
	// Brief is the task, for the built-in backend's system prompt.
	Brief string
	// Defaults names the table of the config or the task file that has given an option, by the option's flag.
	Defaults map[string]string
	// OnlyRehearses is true of a request whose check alone is to run.
	OnlyRehearses bool
	// MergeBranch, with its commit MergeTip, is merged into Base before that check. It is "" for any other request.
	MergeBranch string
	MergeTip    string
	// RecheckOf is the id of an ended run whose saved change takes the place of a session.
	RecheckOf string
	// RerunOf is the id of an ended run whose job this one repeats.
	RerunOf string

	Name   string
	Role   string
	Ticket string

	Backend  string
	Preset   string
	Lane     string
	Profile  string
	Worktree string
	Cwd      string
	Reviewed string
	AddDirs  []string

	PermissionMode string
	Model          string
	FallbackModel  string
	Effort         string
	MaxTurns       int
	MaxBudgetUSD   float64

	MaxTotalTokens    int
	ContextTokenLimit int

	// Tools is nil for every tool, and empty for none.
	Tools           *string
	AllowedTools    []string
	DisallowedTools []string

	Settings               string
	SchemaFile             string
	SystemPromptFile       string
	AppendSystemPromptFile string
	Isolated               bool
	Autocompact            string
	Skills                 []string
	MCPConfig              string
	// MCPServers, if not nil, are the run's only servers, in place of MCPConfig's.
	MCPServers map[string]claude.MCPServer
	Env        map[string]string

	// Confine is nil to let the config and the backend decide.
	Confine    *bool
	AllowHosts []string
	AllowRead  []string
	AllowWrite []string

	Branch       string
	Base         string
	Setup        string
	OnlyPaths    []string
	ProtectPaths []string

	Rounds   int
	DoneWhen string

	Artifacts    []string
	ExpectReply  bool
	ExpectChange bool
	ExpectFinish bool
	Attempts     int
	KeepArtifact bool
	Verify       string
	VerifyOnce   bool
	IfFailing    bool

	AllowTestEdits bool
	// Review is the reviewer's instruction. Vet reads ReviewFile into it.
	Review      string
	ReviewFile  string
	ReviewModel string

	// FailOn is nil for the configured default, and empty for nothing.
	FailOn []string

	Timeout       time.Duration
	IdleTimeout   time.Duration
	VerifyTimeout time.Duration
	Wait          time.Duration
	Until         time.Duration
}
