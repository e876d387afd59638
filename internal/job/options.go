// Package job says what a run is asked to do: the request, the table of its
// options, and the forms in which it is stored and recognized.
package job

import (
	"io"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
)

// Request describes a run. Each option's field has an entry in [Options], and its
// zero value is that option's default.
type Request struct {
	Shape claude.Shape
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

	// Confine is nil to leave that to the config and the backend.
	Confine    *bool
	AllowHosts []string
	AllowRead  []string
	AllowWrite []string

	Branch       string
	Base         string
	Setup        string
	OnlyPaths    []string
	ProtectPaths []string

	Artifacts    []string
	ExpectReply  bool
	ExpectChange bool
	ExpectFinish bool
	Attempts     int
	KeepArtifact bool
	Verify       string
	// FailOn is nil for the configured default, and empty for nothing.
	FailOn []string

	Timeout       time.Duration
	IdleTimeout   time.Duration
	VerifyTimeout time.Duration
	Wait          time.Duration
	Until         time.Duration
}

// MinTurns allows a tool call and the turn that sees its result.
const MinTurns = 2

// Options is every option of a run, in the order of --help. Its flag, its task
// key, its checks, its stored form and its part in a task's identity all follow
// from its entry.
var Options = []Option{
	{
		Flag:     "permission-mode",
		Field:    "PermissionMode",
		Kind:     Text,
		Value:    "MODE",
		Help:     "required: default, manual, plan, dontAsk, acceptEdits or auto",
		FollowUp: Fixed,
	},
	{
		Flag:  "prompt-file",
		Field: "PromptFile",
		Kind:  Text,
		Value: "FILE",
		Help:  "read the prompt from a file, not stdin",
		Path:  File,
	},
	{
		Flag:       "artifact",
		Field:      "Artifacts",
		Kind:       List,
		Value:      "PATH",
		Help:       "a file or folder that the run must make or change",
		Path:       Anything,
		Requirable: true,
		AtDoor:     true,
	},
	{
		Flag:   "expect-reply",
		Field:  "ExpectReply",
		Kind:   Switch,
		Help:   "the run must end with a reply, and no error or denial",
		AtDoor: true,
	},
	{
		Flag:   "expect-change",
		Field:  "ExpectChange",
		Kind:   Switch,
		Help:   "the run must change the content of its git checkout",
		For:    OneShots,
		AtDoor: true,
	},
	{
		Flag:  "expect-finish",
		Field: "ExpectFinish",
		Kind:  Switch,
		Help:  "the model must call a finish tool, and say that it is done",
		For:   OneShots,
	},
	{
		Flag:       "verify",
		Field:      "Verify",
		Kind:       Text,
		Value:      "COMMAND",
		Help:       "a shell command that must pass afterwards",
		FollowUp:   Kept,
		Secret:     true,
		Requirable: true,
		AtDoor:     true,
	},
	{
		Flag:     "verify-timeout",
		Field:    "VerifyTimeout",
		Kind:     Deadline,
		Help:     "deadline for --verify (default 10m)",
		FollowUp: Kept,
		Secret:   true,
		Limit:    true,
		AtDoor:   true,
	},
	{
		Flag:     "attempts",
		Field:    "Attempts",
		Kind:     Count,
		Help:     "give a failed check or missing evidence back to the model, for this many tries in all",
		For:      OneShots,
		Least:    1,
		FollowUp: Kept,
		Limit:    true,
	},
	{
		Flag:     "fail-on",
		Field:    "FailOn",
		Kind:     Choices,
		Value:    "LIST",
		Help:     "what fails a run whose artifact is fresh: error (default), error,denial or none",
		FollowUp: Kept,
		AtDoor:   true,
	},
	{
		Flag:   "keep-artifact",
		Field:  "KeepArtifact",
		Kind:   Switch,
		Help:   "copy the artifacts into the run's folder",
		AtDoor: true,
	},
	{
		Flag:       "branch",
		Field:      "Branch",
		Kind:       Label,
		Value:      "NAME",
		Help:       "work in a fresh worktree, and commit to this branch if proven",
		For:        OneShots,
		FollowUp:   Fixed,
		Requirable: true,
	},
	{
		Flag:     "base",
		Field:    "Base",
		Kind:     Label,
		Value:    "REF",
		Help:     "where a new --branch starts (default HEAD)",
		For:      OneShots,
		FollowUp: Fixed,
	},
	{
		Flag:     "setup",
		Field:    "Setup",
		Kind:     Text,
		Value:    "COMMAND",
		Help:     "a shell command that prepares the worktree; what it makes is not committed",
		For:      OneShots,
		FollowUp: Kept,
		Secret:   true,
	},
	{
		Flag:     "only-path",
		Field:    "OnlyPaths",
		Kind:     List,
		Value:    "GLOB",
		Help:     "the run may change only what matches",
		For:      OneShots,
		FollowUp: Fixed,
		AtDoor:   true,
	},
	{
		Flag:     "protect-path",
		Field:    "ProtectPaths",
		Kind:     List,
		Value:    "GLOB",
		Help:     "the run may change nothing that matches",
		For:      OneShots,
		FollowUp: Fixed,
		AtDoor:   true,
	},
	{
		Flag:       "name",
		Field:      "Name",
		Kind:       Text,
		Value:      "NICK",
		Help:       "name the run, and open a socket for callbacks",
		FollowUp:   Fixed,
		Requirable: true,
	},
	{
		Flag:       "role",
		Field:      "Role",
		Kind:       Label,
		Value:      "ROLE",
		Help:       "label the run, and apply [roles.ROLE]",
		FollowUp:   Fixed,
		Requirable: true,
		AtDoor:     true,
	},
	{
		Flag:       "ticket",
		Field:      "Ticket",
		Kind:       Label,
		Value:      "KEY",
		Help:       "label the run",
		FollowUp:   Fixed,
		Requirable: true,
		AtDoor:     true,
	},
	{
		Flag:       "worktree",
		Field:      "Worktree",
		Kind:       Text,
		Value:      "DIR",
		Help:       "the tree that the run works on",
		Path:       Folder,
		FollowUp:   Fixed,
		Requirable: true,
	},
	{
		Flag:       "cwd",
		Field:      "Cwd",
		Kind:       Text,
		Value:      "DIR",
		Help:       "where the run starts (default --worktree, else here)",
		Path:       Folder,
		FollowUp:   Fixed,
		Requirable: true,
	},
	{
		Flag:     "add-dir",
		Field:    "AddDirs",
		Kind:     List,
		Value:    "DIR",
		Help:     "another folder that the run may use",
		Path:     Folder,
		FollowUp: Fixed,
	},
	{
		Flag:     "backend",
		Field:    "Backend",
		Kind:     Label,
		Value:    "NAME",
		Help:     "claude-p (default) runs Claude Code; builtin talks to a model's API itself",
		For:      OneShots,
		FollowUp: Fixed,
	},
	{
		Flag:     "preset",
		Field:    "Preset",
		Kind:     Text,
		Value:    "NAME",
		Help:     "the built-in backend's model; see claude-lane presets",
		For:      OneShots,
		OnlyOn:   Builtin,
		FollowUp: Fixed,
	},
	{
		Flag:       "lane",
		Field:      "Lane",
		Kind:       Text,
		Value:      "LANE",
		Help:       "the provider (default HIMMEL_CLAUDE_LANE, else native)",
		FollowUp:   Fixed,
		Requirable: true,
		AtDoor:     true,
	},
	{
		Flag:     "reviewed",
		Field:    "Reviewed",
		Kind:     Text,
		Value:    "PATH",
		Help:     "the real source of a worktree that is a temporary snapshot",
		Path:     Anything,
		FollowUp: Fixed,
		AtDoor:   true,
	},
	{
		Flag:     "profile",
		Field:    "Profile",
		Kind:     Text,
		Value:    "DIR",
		Help:     "use the login in this CLAUDE_CONFIG_DIR",
		OnlyOn:   ClaudeCLI,
		FollowUp: Fixed,
		AtDoor:   true,
	},
	{
		Flag:       "model",
		Field:      "Model",
		Kind:       Label,
		Value:      "MODEL",
		Help:       "the model",
		FollowUp:   Fixed,
		Requirable: true,
	},
	{
		Flag:     "fallback-model",
		Field:    "FallbackModel",
		Kind:     Label,
		Value:    "MODEL",
		Help:     "the model to use when that one is overloaded",
		OnlyOn:   ClaudeCLI,
		FollowUp: Fixed,
	},
	{
		Flag:       "effort",
		Field:      "Effort",
		Kind:       Text,
		Value:      "LEVEL",
		Help:       "low, medium, high, xhigh or max",
		FollowUp:   Fixed,
		Requirable: true,
	},
	{
		Flag:     "tools",
		Field:    "Tools",
		Kind:     ToolSet,
		Value:    "LIST",
		Help:     "the only built-in tools; empty for none",
		FollowUp: Fixed,
	},
	{
		Flag:     "allowed-tools",
		Field:    "AllowedTools",
		Kind:     Rules,
		Value:    "LIST",
		Help:     "tools that need no permission",
		FollowUp: Fixed,
	},
	{
		Flag:     "disallowed-tools",
		Field:    "DisallowedTools",
		Kind:     Rules,
		Value:    "LIST",
		Help:     "tools that are denied",
		FollowUp: Fixed,
	},
	{
		Flag:     "settings",
		Field:    "Settings",
		Kind:     Text,
		Value:    "FILE|JSON",
		Help:     "Claude Code settings for the run",
		OnlyOn:   ClaudeCLI,
		Path:     Document,
		FollowUp: Fixed,
	},
	{
		Flag:   "json-schema-file",
		Field:  "SchemaFile",
		Kind:   Text,
		Value:  "FILE",
		Help:   "ask for structured output",
		OnlyOn: ClaudeCLI,
		Path:   File,
		For:    OneShots,
	},
	{
		Flag:     "system-prompt-file",
		Field:    "SystemPromptFile",
		Kind:     Text,
		Value:    "FILE",
		Help:     "replace the system prompt",
		Path:     File,
		FollowUp: AskedFor,
	},
	{
		Flag:     "append-system-prompt-file",
		Field:    "AppendSystemPromptFile",
		Kind:     Text,
		Value:    "FILE",
		Help:     "add to the system prompt",
		Path:     File,
		FollowUp: AskedFor,
	},
	{
		Flag:  "skill",
		Field: "Skills",
		Kind:  List,
		Value: "PATH",
		Help:  "list a SKILL.md in the prompt",
		Key:   "skills",
		Path:  File,
	},
	{
		Flag:     "mcp-config",
		Field:    "MCPConfig",
		Kind:     Text,
		Value:    "FILE|JSON",
		Help:     "the run's only MCP servers",
		Path:     Document,
		FollowUp: AskedFor,
	},
	{
		Flag:     "env",
		Field:    "Env",
		Kind:     Variables,
		Value:    "NAME=VALUE",
		Help:     "set a variable for the run, or with NAME alone pass ours",
		FollowUp: AskedFor,
	},
	{
		Flag:     "isolated",
		Field:    "Isolated",
		Kind:     Switch,
		Help:     "no CLAUDE.md, hooks, skills, MCP servers or saved session",
		For:      OneShots,
		FollowUp: Kept,
	},
	{
		Flag:     "confine",
		Field:    "Confine",
		Kind:     Toggle,
		Help:     "have the kernel hold the run to its folders and its provider",
		FollowUp: Fixed,
		AtDoor:   true,
	},
	{
		Flag:     "allow-host",
		Field:    "AllowHosts",
		Kind:     List,
		Value:    "HOST[:PORT]",
		Help:     "a host that a confined run may reach, such as *.example.com",
		FollowUp: Kept,
		AtDoor:   true,
	},
	{
		Flag:     "allow-read",
		Field:    "AllowRead",
		Kind:     List,
		Value:    "PATH",
		Help:     "a path that a confined run may read",
		Path:     Anything,
		FollowUp: Kept,
		AtDoor:   true,
	},
	{
		Flag:     "allow-write",
		Field:    "AllowWrite",
		Kind:     List,
		Value:    "PATH",
		Help:     "a path that a confined run may change",
		Path:     Anything,
		FollowUp: Kept,
		AtDoor:   true,
	},
	{
		Flag:  "autocompact",
		Field: "Autocompact",
		Kind:  Text,
		Value: "TOKENS",
		Help:  "the auto-compact window, or auto (default 200000)",
		For:   Workers,
	},
	{
		Flag:       "max-turns",
		Field:      "MaxTurns",
		Kind:       Count,
		Help:       "the most turns (default 30)",
		Least:      MinTurns,
		For:        OneShots,
		FollowUp:   Kept,
		Limit:      true,
		Requirable: true,
	},
	{
		Flag:       "max-budget-usd",
		Field:      "MaxBudgetUSD",
		Kind:       Dollars,
		Help:       "the most that the run may cost",
		For:        OneShots,
		FollowUp:   Kept,
		Limit:      true,
		Requirable: true,
	},
	{
		Flag:     "max-total-tokens",
		Field:    "MaxTotalTokens",
		Kind:     Count,
		Help:     "the most tokens for the built-in backend (default 10000000, unless a budget binds)",
		Least:    1,
		For:      OneShots,
		OnlyOn:   Builtin,
		FollowUp: Kept,
		Limit:    true,
	},
	{
		Flag:     "context-token-limit",
		Field:    "ContextTokenLimit",
		Kind:     Count,
		Help:     "where the built-in backend compacts its conversation (default near the model's limit)",
		Least:    1,
		For:      OneShots,
		OnlyOn:   Builtin,
		FollowUp: Kept,
		Limit:    true,
	},
	{
		Flag:       "timeout",
		Field:      "Timeout",
		Kind:       Deadline,
		Help:       "deadline for the run (default 1h; none for a worker)",
		Limit:      true,
		Requirable: true,
		AtDoor:     true,
	},
	{
		Flag:   "idle-timeout",
		Field:  "IdleTimeout",
		Kind:   Deadline,
		Help:   "deadline for silence (default 15m)",
		For:    OneShots,
		Limit:  true,
		AtDoor: true,
	},
	{
		Flag:   "wait",
		Field:  "Wait",
		Kind:   Delay,
		Help:   "queue this long for a slot",
		Limit:  true,
		AtDoor: true,
	},
	{
		Flag:  "until",
		Field: "Until",
		Kind:  Delay,
		Help:  "when the bank is spent, sleep to a reset that comes within this long",
		For:   OneShots,
		Limit: true,
	},
}
