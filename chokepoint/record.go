package chokepoint

import (
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// Record is a run's row in the registry. Its JSON is what --json prints.
//
// How the run ended:
//
//	Status        Status
//	Reason        Reason         empty if nothing went wrong
//	Hint          string         the cause and the fix
//	ExitCode      int            as with --detailed-exit-codes
//	RetryAt       Stamp          when a spent bank resets
//	Answer        Answer         the model's reply; only on a Record that Dispatch returns
//	Outcome       *Outcome       what the session reported
//	ArtifactCheck *EvidenceCheck
//	Finish        *Finish        the model's last call of the finish tool
//	Changes       *Changes       nil unless the run had an option that needs git
//	Attempts      int            0 unless the run could have several
//	Proof         Proof          what the check and the review consisted of
//	RecheckOf     string         the run whose saved change this one judged again
//	RerunOf       string         the run whose job this one repeated
//	ProvenBy      string         the later run that has proven this one's work
//	Summary       string         one line on what it has changed in a git checkout
//	MaxRounds     int            0 unless the run has rounds
//	Rounds        []Round        those that have begun
//	VerifyOutput  []string       the last lines of a Verify that failed
//	Notes         []string       warnings
//	Attention     string         why a live run needs a person
//	Undelivered   []Message
//
// Dismissed and BranchDismissed are true once the user has taken the run's question, or its branch, off the report.
//
// Which run it is:
//
//	Version                          int, of this format
//	ID, Name, Task, Role, Ticket     string
//	Mode                             Shape
//	Backend, Lane                    string
//	Worktree, Artifact               string
//	Repository                       string, the main checkout if Worktree is a linked one
//	Artifacts                        []string
//	Requested                        Requested
//	Door, Bypass                     bool and string, for a call of the claude door
//	Confinement                      *Confinement, nil unless it was confined
//	Model, PermissionMode            string, as Claude Code reported them
//	ClaudeVersion                    string
//	SessionID, ShortID, ResumedFrom  string
//	Transcript, Socket, Host         string
//	PID, WorkerPID                   int, of the supervisor and of Claude Code
//	PIDStart, WorkerStart            string, when those processes began
//
// What it took:
//
//	DispatchedAt                       Stamp
//	TerminalAt                         *Stamp, nil until it has ended
//	WaitMS, DurationMS, APIDurationMS  int64
//	Tokens                             Usage
//	CostUSD                            float64
//	CostEstimated                      bool
//	CostBasis                          CostBasis, for an estimate
//	SessionCostUSD                     float64, with the earlier runs of its session
//
// Its method Verdict returns the verdict on the evidence, Exit the detailed exit code, and
// Session the id of the conversation. End and SetCost are for a program that writes records.
type Record = registry.Row

// Status is where a run stands. Its method Ended reports whether it is final, and Failed
// whether it is final and not [StatusCompleted].
type Status = registry.Status

// The statuses.
const (
	// StatusQueued appears in listings only: a waiting run has no record yet.
	StatusQueued     = registry.Queued
	StatusDispatched = registry.Dispatched
	StatusRunning    = registry.Running
	// StatusCompleted is the only success.
	StatusCompleted = registry.Completed
	// StatusArtifactMissing means that the declared evidence did not hold.
	StatusArtifactMissing = registry.ArtifactMissing
	// StatusIncomplete means that the evidence held, and something else went wrong.
	StatusIncomplete   = registry.Incomplete
	StatusVerifyFailed = registry.VerifyFailed
	StatusTimeout      = registry.Timeout
	StatusInterrupted  = registry.Interrupted
)

// Answer is what the model replied. Text is its structured output if Structured is
// true, and otherwise its reply. Credentials in it are masked.
type Answer = registry.Answer

// Outcome is what the session reported. It never decides the status alone.
//
//	RC         int              Claude Code's exit code
//	IsError    *bool            nil if it gave no result
//	Denials    []Denial
//	Turns      int
//	SessionID  string
//	Structured json.RawMessage
//	ParseError bool             true if it gave no result
//	StderrTail string           the end of its stderr, in that case
type Outcome = registry.Outcome

// Denial is a tool call that was refused.
//
//	Tool, ID           string
//	Input              json.RawMessage, nil if it was long
//	Reason, ReasonType string, as Claude Code gave them
//	Subject            string, the command, path or URL; never stored
type Denial = registry.Denial

// EvidenceCheck is the Verdict on the declared evidence, with the Path of the first
// artifact, and the time CheckedAt.
type EvidenceCheck = registry.Check

// The verdicts on evidence.
const (
	VerdictPass = registry.Pass
	VerdictFail = registry.Fail
	// VerdictNone is for a worker that declared no evidence.
	VerdictNone = registry.Undeclared
)

// Proof has a [Finding] for each part of a run's proof, which is zero if the run did not get there. Before and After are
// the check on the base and on the change. OwnTests is the check with only the base's tests, Canary the check with a
// planted test that fails, and Review the second session's verdict.
type Proof = registry.Proof

// Finding is how one part of a [Proof] came out. Its Result is "green" or "red" for the check itself, and otherwise
// a verdict, as on evidence. Detail says what that rests on. A review also has its Model and CostUSD.
type Finding = registry.Finding

// Round is the record of one round. Its Status, Reason, Hint, Summary, Proof and Changes are as in a [Record].
type Round = registry.Round

// Usage counts tokens: Input, Output, CacheRead and CacheWrite.
type Usage = registry.Usage

// CostBasis says what an estimated cost rests on.
type CostBasis = registry.CostBasis

// The bases.
const (
	// CostFromTokens is the tokens that were seen, at list prices.
	CostFromTokens = registry.FromTokens
	// CostFromBudget is the whole budget, as a daily ceiling counts a run without a result.
	CostFromBudget = registry.FromBudget
	// CostUnknownPrice is for a model that has no price. Under a limit that the user has set, a high price is
	// assumed. Otherwise Claude Code guesses, and the built-in backend counts 0.
	CostUnknownPrice = registry.UnknownPrice
)

// Message is a callback: its ID, the time At which it was accepted, its Label and its Text.
type Message = registry.Message

// Requested is what a follow-up to the run keeps. These are as in a [Request]: Cwd,
// Reviewed, Profile, Preset, PermissionMode, Model, FallbackModel, Effort, MaxTurns, MaxBudgetUSD,
// Tools, AllowedTools, DisallowedTools, AddDirs, Isolated and FailOn.
//
//	Settings  string        a path, or the permissions of inline settings
//	StrictMCP bool          true if the run had MCP servers of its own
//	Options   KeptOptions   the other options
//	Commands  bool          true if the run's folder holds more options, which may be secret
//	Unkept    []string      the flags that were given and not stored
type Requested = registry.Requested

// KeptOptions is a map from an option's key in a task file to its value as JSON.
type KeptOptions = registry.Options

// Stamp is a time in RFC 3339 form. Its method Time parses it.
type Stamp = state.Stamp

// Finish is the model's last call of the finish tool:
//
//	Status           string    done, failed or incomplete
//	Summary, Reason  string
//	Artifacts        []string  as the model named them, unchecked
type Finish = registry.Finish

// Confinement is what a confined run could reach:
//
//	Read, Write  []string  paths
//	Hosts        []string
//	Blocked      []string  the hosts that the run asked for, and was refused
type Confinement = registry.Confinement

// Changes is what a run has changed in a git checkout:
//
//	Base                          string  the commit that the run began on
//	Branch, Commit                string  Commit is empty unless the run was proven
//	Files, Insertions, Deletions  int
//
// Its method Size describes the three counts, as in "2 files, +10 -3".
type Changes = registry.Changes
