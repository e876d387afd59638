package chokepoint

import (
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// Request describes a run. A field's zero value is its default, and a relative path
// is relative to this process's directory.
//
// These say what kind of run it is:
//
//	Shape         Shape      by default OneShot
//	Prompt        string     the prompt, unless PromptFile is set
//	PromptFrom    io.Reader  where to read the prompt, if neither is set
//	Brief         string     the task, for the built-in backend's system prompt
//	PromptSources []string   files that Prompt was taken from, for the egress gate
//	Task          string     a label by which the run can be found later
//	Resume        string     the name or id of an ended run to continue
//
// With Resume, that run's lane, folder, mode, model and tool limits replace those given
// here, and its Verify applies unless another is given.
//
// Each of these is a flag of claude-headless or claude-worker:
//
//	PermissionMode          string             --permission-mode
//	PromptFile              string             --prompt-file
//	Artifacts               []string           --artifact
//	ExpectReply             bool               --expect-reply
//	Verify                  string             --verify
//	Branch                  string             --branch
//	Confine                 *bool              --confine
//	AllowedTools            []string           --allowed-tools
//	Model                   string             --model
//	Timeout                 time.Duration      --timeout
//	Wait                    time.Duration      --wait
//	ExpectChange            bool               --expect-change
//	ExpectFinish            bool               --expect-finish
//	VerifyTimeout           time.Duration      --verify-timeout
//	VerifyOnce              bool               --verify-once
//	AllowTestEdits          bool               --allow-test-edits
//	Review                  string             --review
//	ReviewFile              string             --review-file
//	ReviewModel             string             --review-model
//	IfFailing               bool               --if-failing
//	Attempts                int                --attempts
//	FailOn                  []string           --fail-on
//	KeepArtifact            bool               --keep-artifact
//	Rounds                  int                --rounds
//	DoneWhen                string             --done-when
//	Base                    string             --base
//	Setup                   string             --setup
//	OnlyPaths               []string           --only-path
//	ProtectPaths            []string           --protect-path
//	AllowHosts              []string           --allow-host
//	AllowRead               []string           --allow-read
//	AllowWrite              []string           --allow-write
//	Cwd                     string             --cwd
//	Worktree                string             --worktree
//	AddDirs                 []string           --add-dir
//	Reviewed                string             --reviewed
//	Effort                  string             --effort
//	FallbackModel           string             --fallback-model
//	Tools                   *string            --tools
//	DisallowedTools         []string           --disallowed-tools
//	Settings                string             --settings
//	MCPConfig               string             --mcp-config
//	Skills                  []string           --skill
//	SystemPromptFile        string             --system-prompt-file
//	AppendSystemPromptFile  string             --append-system-prompt-file
//	SchemaFile              string             --json-schema-file
//	Env                     map[string]string  --env
//	Isolated                bool               --isolated
//	Autocompact             string             --autocompact
//	Lane                    string             --lane
//	Profile                 string             --profile
//	Backend                 string             --backend
//	Preset                  string             --preset
//	MaxTurns                int                --max-turns
//	MaxBudgetUSD            float64            --max-budget-usd
//	MaxTotalTokens          int                --max-total-tokens
//	ContextTokenLimit       int                --context-token-limit
//	IdleTimeout             time.Duration      --idle-timeout
//	Until                   time.Duration      --until
//	Name                    string             --name
//	Role                    string             --role
//	Ticket                  string             --ticket
//
// A nil Confine or FailOn is the default. A nil Tools is all of them, and "" is none.
// MCPServers, a map from names to [MCPServer], takes the place of MCPConfig unless it is nil.
// Defaults, OnlyRehearses, MergeBranch, MergeTip, RecheckOf and RerunOf are for chokepoint's own commands, so leave them zero.
type Request = job.Request

// Shape is the kind of session that a request starts.
type Shape = registry.Shape

// The shapes.
const (
	// OneShot is claude -p. It is the default.
	OneShot = registry.Print
	// Background is claude --bg, on the native lane.
	Background = registry.Background
	// Headed is an interactive session on this process's terminal.
	Headed = registry.Headed
)

// What a request's FailOn may hold: the things that fail a run whose artifacts are fresh.
const (
	FailOnError  = job.FailOnError
	FailOnDenial = job.FailOnDenial
)

// MCPServer is a server for a run.
//
//	Type    string             "stdio", the default, or "http"
//	Command string             for stdio, with Args and Env
//	Args    []string
//	Env     map[string]string
//	URL     string             for http, with Headers
//	Headers map[string]string
//
// Its method Validate checks that it can be started or reached.
type MCPServer = claude.MCPServer

// The values of a Request's Backend. The built-in backend needs [Dispatcher.Self].
const (
	BackendClaude  = job.ClaudeCLI
	BackendBuiltin = job.Builtin
)
